"""YOLO in the Ultralytics, Roboflow and Darknet layouts: a text file of rows for each image.

A row is `class cx cy w h` in fractions of the upright image, or a class and a polygon.
"""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import add_splits, add_unlisted_images, assemble, keep_images
from boxsift.formats.claims import locate
from boxsift.formats.columns import images_named_like
from boxsift.formats.copies import without_copies
from boxsift.formats.locating import Locator
from boxsift.formats.readers.yolo_config import (
    NAME_FILES,
    Config,
    config_above,
    find_configs,
    read_config,
)
from boxsift.formats.readers.yolo_rows import EXPECTED, parse_rows
from boxsift.formats.source import Source, by_folder, folder_of, suffix_of
from boxsift.formats.split_lists import PRECEDENCE, listed_splits, read_list
from boxsift.formats.text_rows import find_label_texts, parse_lines

SUFFIXES = ("txt",)

_ROW = (
    r"(?m)^(?!(-?[\d.]+,){6})"  # not the rows that VisDrone and MOT list
    r"[ \t]*\d+(\.0*)?([ \t,;]+-?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?){4}"
)
_IMAGES = re.compile(r"(?i)(.*[/\\])images([/\\].*|$)")


def recognise(source: Source) -> list[str]:
    if files := _label_files(source):
        return files
    configs = source.in_scope(find_configs(source))
    return [file for file in configs if suffix_of(file) in ("yaml", "yml", "data")]


def _label_files(source: Source) -> list[str]:
    return find_label_texts(source, _ROW, NAME_FILES)


def read(source: Source, files: Sequence[str]) -> Dataset:
    configs = [read_config(source, file) for file in find_configs(source)] or [config_above(source)]
    if source.is_file and suffix_of(source.scope) != "txt":
        source.scope, source.is_file = "", False
    elsewhere = _follow(source, configs[0])
    if elsewhere or suffix_of(files[0]) != "txt":
        source = elsewhere or source
        files = _label_files(source)
    lists = {_relative(source, path) for config in configs for _, path in config.parts}
    files = without_copies(source, [file for file in files if file not in lists], "labels")
    images = _images(source, files, configs)
    if images.is_empty():
        raise BoxsiftError(
            f"{source.path}: found no images or labels where {configs[0].file} says."
        )

    parse = partial(parse_rows, keypoints=configs[0].extra.get("kpt_shape"))
    boxes = parse_lines(source, files, parse, EXPECTED).rename({"file": "image_id"})
    _refuse_pixels(source, files, boxes)
    boxes, classes = _name_classes(source, files, boxes, configs)
    images, boxes = _without_notes(source, images, boxes)
    extra = configs[0].extra
    return assemble(source, "yolo", images, boxes, fractions=True, classes=classes, extra=extra)


def _relative(source: Source, path: Path) -> str:
    return source.relative(path) if path.is_relative_to(source.root) else path.as_posix()


def _follow(source: Source, config: Config) -> Source | None:
    """The folders that the configuration names, if any of them is outside the root."""
    folders = set()
    for _, path in config.parts:
        if path.is_dir():
            folders.add(path)
        elif not path.is_relative_to(source.root) or not source.images:
            listed = {folder_of(name) for name in read_list(source, str(path))}
            folders |= {Path(os.path.normpath(path.parent / folder)) for folder in listed}
    folders = {folder for folder in folders if os.path.isdir(folder)}  # noqa: PTH112
    if all(folder.is_relative_to(source.root) for folder in folders):
        return None
    labels = {Path(_IMAGES.sub(r"\1labels\2", str(folder))) for folder in folders}
    folders |= {folder for folder in labels if folder.is_dir()}
    if len({folder.anchor for folder in folders}) > 1:
        raise BoxsiftError(f"{source.root / config.file} names folders on several drives.")
    elsewhere = Source(Path(os.path.commonpath(folders)), only=folders)
    elsewhere.problems[:0] = source.problems
    return elsewhere


def _images(source: Source, files: Sequence[str], configs: Sequence[Config]) -> pl.DataFrame:
    """A row for each label file, then one for each image that has none and so is background."""
    table = locate(source, images_named_like(files, "labels", "images"))
    parts = _distinct_parts(source, configs)
    folders = [
        (split, source.relative(path))
        for split, path in parts
        if path.is_dir() and path.is_relative_to(source.root)
    ]
    lists = [(split, _relative(source, path)) for split, path in parts if path.is_file()]
    declared = [folder for _, folder in folders] + _unlabelled_folders(source, table, lists)
    table = add_unlisted_images(source, table, True, [] if source.scope else declared)

    image = pl.col("image")
    splits: list[pl.Expr] = [
        pl.when(image.str.starts_with(folder + "/" if folder else "")).then(pl.lit(split))
        for split, folder in sorted(folders, key=lambda pair: (-len(pair[1]), PRECEDENCE[pair[0]]))
    ]
    if lists:
        listed = listed_splits(source, table["image"].to_list(), lists)
        splits.insert(0, image.replace_strict(listed, default=None, return_dtype=pl.String))
    table = table.with_columns(split=pl.coalesce(*splits, pl.lit(None, pl.String)))
    return add_splits(source, table, use_lists=not lists)


def _unlabelled_folders(
    source: Source, labelled: pl.DataFrame, lists: Sequence[tuple[str, str]]
) -> list[str]:
    """The folders of listed images that hold nothing but background."""
    if not lists:
        return []
    examples = {(folder_of(n), file): n for _, file in lists for n in read_list(source, file)}
    locator = Locator(source.images)
    found = (locator.candidates(name, file) for (_, file), name in examples.items())
    folders = {folder_of(paths[0]) for paths in found if paths}
    return sorted(folders - {"", *by_folder(labelled["image"])})


def _distinct_parts(source: Source, configs: Sequence[Config]) -> list[tuple[str, Path]]:
    """Small sets name one folder for every split, to satisfy the trainer."""
    first: dict[Path, str] = {}
    for config in configs:
        for split, path in config.parts:
            if first.setdefault(path, split) != split:
                message = f"{split} names the same images as {first[path]}: they stay {first[path]}"
                source.report(config.file, message)
    return [(split, path) for path, split in first.items()]


def _without_notes(
    source: Source, images: pl.DataFrame, boxes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A stray text file among the labels has words in it, but neither an image nor a row."""
    if images["found"].all():
        return images, boxes
    has_rows = pl.int_range(pl.len()).is_in(boxes["image_id"].unique().implode())
    bare = images.filter(~pl.col("found"), ~has_rows)["label_file"]
    notes = [file for file in bare if source.sample(file).strip()]
    return keep_images(images, boxes, ~images["label_file"].is_in(notes))


def _refuse_pixels(source: Source, files: Sequence[str], boxes: pl.DataFrame) -> None:
    too_large = boxes.select(pl.max_horizontal("x2", "y2") > 2).to_series()
    if too_large.sum() > boxes.height / 2:
        file, line = boxes.filter(too_large).select("image_id", "line").row(0)
        raise BoxsiftError(
            f"{source.root / files[file]}, line {line}: the numbers are above 1, but YOLO rows are "
            "fractions of the image. Divide them by the image's width and height."
        )


def _name_classes(
    source: Source, files: Sequence[str], boxes: pl.DataFrame, configs: Sequence[Config]
) -> tuple[pl.DataFrame, list[str]]:
    """Each label file takes its names from the nearest configuration above it."""
    chosen = {}
    for folder in by_folder(files):
        above = [
            i
            for i, c in enumerate(configs)
            if f"{folder}/".startswith(c.file[: c.file.rfind("/") + 1])
        ]
        chosen[folder] = above[-1] if above else 0
    of_file = pl.Series([chosen[folder_of(file)] for file in files], dtype=pl.Int64)
    key = of_file.gather(boxes["image_id"]) * 2**32 + boxes["index"]
    in_use = sorted(set(chosen.values())) or [0]
    names = {i * 2**32 + index: name for i in in_use for index, name in configs[i].names.items()}
    unnamed = sorted(set(key.unique()) - names.keys())
    if unnamed and names:
        faults = boxes.filter(key.is_in(unnamed)).select(
            file=pl.lit(pl.Series(files)).gather("image_id"),
            place=pl.format("class {} on line {}", "index", "line"),
        )
        source.report_rows(faults, "box", "of a class that has no name: named by its number")
    elif unnamed:
        source.report(".", "no data.yaml or .names file gives the classes: named by their numbers")
        # Unused numbers keep their places, so that an export keeps the rest.
        if unnamed[-1] < 1000:
            unnamed = list(range(unnamed[-1] + 1))
    names |= {code: str(code % 2**32) for code in unnamed}
    named = key.replace_strict(names, default=None, return_dtype=pl.String)
    classes = [names[code] for code in sorted(names)]
    return boxes.drop("index").with_columns(named.alias("class")), classes
