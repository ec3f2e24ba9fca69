"""Splits that are given as lists of images: `train.txt`, `ImageSets/Main/val.txt`."""

import posixpath
import re
from collections.abc import Sequence

import polars as pl

from boxsift.formats.locating import Locator, clean_path
from boxsift.formats.source import Source, folder_of, stem_of
from boxsift.formats.splits import split_of
from boxsift.formats.texts import read_text

LIST_NAME = r"(autosplit_)?(train(ing|val)?|val(id|idation)?|test(ing)?)(_?list|\d*)\.txt"
HELD_OUT_LIST = "train-held-out.txt"  # training images that stand in for a YOLO export's `val`
_OTHER_TASKS = re.compile(r"(?i)(^|/)ImageSets/(Layout|Segmentation|Action)/")
_LABEL_ROW = re.compile(r"(?m)^[ \t]*[\w.-]+([ \t,;]+-?[\d.]+([eE][-+]?\d+)?){4}")
_AMONG_LABELS = re.compile(r"(?i)(^|/)labels/[^/]+/|(^|/)(train|val|valid|test)/labels/")
_LIST_FOLDER = re.compile(r"(?i)(^|/)(ImageSets(/Main)?|splits?|lists?)$")
# An image that is listed twice stays in the split that is safest from training.
PRECEDENCE = {"test": 0, "val": 1, "train": 2, None: 3}


def labels_an_image(source: Source, file: str) -> bool:
    """Whether a file named like a list of images or classes is the labels of, say, `test.jpg`."""
    sample = source.sample(file).strip()
    return bool(_LABEL_ROW.search(sample) if sample else _AMONG_LABELS.search(file))


def read_list(source: Source, file: str) -> list[str]:
    lines = read_text(source.root / file).split("\n")
    return [name for line in lines if (name := clean_path(line.strip().strip('"')))]


def listed_splits(
    source: Source, images: Sequence[str], lists: Sequence[tuple[str, str]] | None = None
) -> dict[str, str]:
    """The split of each image that is in one of `lists`, pairs of a split and a file.

    By default these are the files that are named like splits.
    """
    if lists is None:
        files = [f for f in source.named(LIST_NAME, "txt") if not _OTHER_TASKS.search(f)]
        files = [file for file in files if not labels_an_image(source, file)]
        lists = [(split_of(stem_of(file).lower()) or "train", file) for file in files]
    locator = Locator(images)
    splits: dict[str, str] = {}
    for split, file in sorted(lists, key=lambda pair: (_is_trainval(pair[1]), PRECEDENCE[pair[0]])):
        origin = posixpath.join(_LIST_FOLDER.sub("", folder_of(file)), file.rpartition("/")[2])
        unknown, twice = [], []
        for name in read_list(source, file):
            # KITTI's test images have the same names as the training images.
            found = locator.candidates(name, origin) or locator.candidates(name.split()[0], origin)
            if not found or (split == "test" and _is_elsewhere(found[0], name)):
                unknown.append(name)
            elif splits.setdefault(found[0], split) != split and not _is_trainval(file):
                twice.append(name)
        for names, outcome in (
            ([] if source.scope else unknown, "listed here but not among the labelled images"),
            (twice, "also listed in a held-out split: kept there only"),
        ):
            source.report_rows(
                pl.DataFrame({"place": names}).with_columns(file=pl.lit(file)), "image", outcome
            )
    return splits


def _is_trainval(file: str) -> bool:
    return "trainval" in stem_of(file).lower()


def _is_elsewhere(image: str, name: str) -> bool:
    return "/" not in name and "/training/image_2/" in f"/{image}"
