"""Chooses the reader for a dataset, and says why when there is none."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.json_files import read_json
from boxsift.formats.readers import FORMATS
from boxsift.formats.source import Source, by_folder, stem_of, suffix_of
from boxsift.formats.texts import legible, not_text, read_bytes, read_text
from boxsift.formats.xml_files import read_xml

_OTHER_NAMES = {
    "bdd100k": "bdd",
    "scalabel": "bdd",
    "pascal": "voc",
    "pascalvoc": "voc",
    "darknet": "yolo",
    "ultralytics": "yolo",
    "uadetrac": "detrac",
    "huggingface": "hf",
    "imagefolder": "hf",
}
_TEXT_SUFFIXES = ("json", "jsonl", "xml", "txt", "csv", "tsv")
_LABEL_SUFFIXES = (*_TEXT_SUFFIXES, "tfrecord", "parquet")
_LABEL_PATH = re.compile(r"(?i)annot|instances|label|ground.?truth|coco|(^|[/_])(det|gt)[/_.]")
_BOX_WORDS = re.compile(r"(?i)b(nd)?box|polygon|annotation|regions|x_?min")
_FOUR_NUMBERS = re.compile(r"(\d[ \t,;]+-?[\d.]{0,30}){3}\d")
_ARCHIVES = ("zip", "tar", "gz", "tgz", "7z", "rar", "xz", "bz2")
_MOST_CHECKED = 50


def read_as(source: Source, format: str) -> Dataset:
    names = {name.replace("_", ""): name for name in FORMATS} | _OTHER_NAMES
    if not (name := names.get(re.sub(r"[\W_]", "", format.lower()))):
        raise BoxsiftError(f"Unknown format {format!r}. The formats are {', '.join(FORMATS)}.")
    reader = _reader(name)
    files = reader.recognise(source) or source.in_scope(source.files(*reader.SUFFIXES))
    if name != FORMATS[-1]:
        _refuse_other_encodings(source, set(files), reader.SUFFIXES)
    if not files:
        raise BoxsiftError(f"{source.path} holds no labels in the format {name}.")
    return reader.read(source, files)


def read_recognised(source: Source) -> Dataset:
    """Of several formats the first is read, unless it lacks most images and another has them."""
    found: dict[str, list[str]] = {}
    claimed: set[str] = set()
    for name in FORMATS[:-1]:
        files = _reader(name).recognise(source)
        if files and claimed.isdisjoint(files):
            found[name] = files
            claimed.update(files)
    _refuse_other_encodings(source, claimed)
    _refuse_broken_json(source, claimed)
    if not found:
        _refuse_unknown(source)
        return read_as(source, FORMATS[-1])
    best: Dataset | None = None
    for name, files in found.items():
        attempt = copy.copy(source)
        attempt.problems = list(source.problems)
        try:
            dataset = _reader(name).read(attempt, files)
        except BoxsiftError:
            if best is None:
                raise
            continue
        best = dataset if best is None or len(dataset) > len(best) else best
        if 2 * len(best) >= len(source.images):
            break
    assert best is not None
    others = [
        Problem(files[0], f"labels in the format {name} too: not read, unless with --format {name}")
        for name, files in found.items()
        if name != best.format and len(found) > 1
    ]
    return replace(best, problems=(*others, *best.problems))


def _reader(format: str) -> ModuleType:
    return import_module(f"boxsift.formats.readers.{format}")


def _is_named_like_labels(file: str) -> bool:
    return bool(_LABEL_PATH.search(file)) or stem_of(file) in ("train", "val", "test")


def _refuse_other_encodings(
    source: Source, claimed: set[str], suffixes: Sequence[str] = _TEXT_SUFFIXES
) -> None:
    """No reader knows labels in UTF-16, whose images would then pass for having no objects."""
    files = [f for s in suffixes if s in _TEXT_SUFFIXES for f in source.in_scope(source.files(s))]
    folders = by_folder(file for file in files if file not in claimed).values()
    odd = [file for some in folders for file in some[:_MOST_CHECKED] if "\0" in source.sample(file)]
    stems = set(map(stem_of, source.images)) if odd else set()
    for file in odd:
        is_suspect = _is_named_like_labels(file)
        if suffix_of(file) == "txt":  # PowerShell saves logs and requirements in UTF-16
            is_suspect &= bool(_FOUR_NUMBERS.search(legible(source.sample(file))))
        else:
            is_suspect |= not claimed
        if is_suspect or stem_of(file) in stems:
            read_bytes(source.root / file)  # which knows a file that is too large, or all zeros
            raise not_text(source.root / file)


def _refuse_broken_json(source: Source, claimed: set[str]) -> None:
    """A label file that is too damaged to recognise must not pass for an unrelated file."""
    files = [f for f in source.in_scope(source.files("json")) if f not in claimed]
    for file in files[:_MOST_CHECKED]:
        named_like_labels = _is_named_like_labels(file)
        sample = source.sample(file).strip()
        if named_like_labels and claimed and not sample:
            source.report(file, "the file is empty: not read")
        elif named_like_labels and sample[:1] + sample[-1:] not in ("{}", "[]"):
            read_json(source.root / file, object)


def _refuse_unknown(source: Source) -> None:
    """Images whose labels were not understood must not pass for images without labels."""
    images = source.in_scope(source.images)
    stems = set(map(stem_of, images))
    files = source.in_scope(source.files(*_LABEL_SUFFIXES))

    def may_be_labels(file: str) -> bool:
        sample, is_text = source.sample(file).strip(), suffix_of(file) == "txt"
        if not sample:  # Only a file for one image is empty on purpose.
            return bool(images) and not is_text and stem_of(file) not in stems
        if not images or stem_of(file) in stems or _LABEL_PATH.search(file):
            return True
        return not is_text and bool(_BOX_WORDS.search(sample))

    suspect = next(filter(may_be_labels, files), None)
    if images and suspect is None:
        return
    if suspect is None and (archives := source.in_scope(source.files(*_ARCHIVES))):
        raise BoxsiftError(f"{source.root / archives[0]} is an archive. Unpack it first.")
    formats = f"The formats are {', '.join(FORMATS)}."
    if suspect is None:
        raise BoxsiftError(f"{source.path} holds no images and no labels. {formats}")
    path, suffix = source.root / suspect, suffix_of(suspect)
    cure = " To read the images without it, give --format images." if images else ""
    if not source.sample(suspect).strip():
        raise BoxsiftError(f"{path} is empty or cannot be read.{cure}")
    if suffix == "xml":
        read_xml(path)
    elif suffix in ("jsonl", "txt", "csv", "tsv"):
        read_text(path)
    content: Any = read_json(path, object) if suffix == "json" else None
    first = content[0] if isinstance(content, list) and content else None
    if isinstance(first, dict) and "score" in first:
        raise BoxsiftError(f"{path} holds a detector's results, not a dataset's labels.")
    raise BoxsiftError(f"{path} is not in a known format of labels. {formats}{cure}")
