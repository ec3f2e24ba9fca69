"""What a YOLO dataset says of itself: Ultralytics' YAML, or Darknet's `.data` and `.names`."""

import copy
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boxsift import limits
from boxsift.errors import BoxsiftError
from boxsift.formats.json_files import to_text
from boxsift.formats.locating import clean_path, inside_path
from boxsift.formats.source import Source, folder_of, suffix_of
from boxsift.formats.split_lists import HELD_OUT_LIST, labels_an_image
from boxsift.formats.splits import split_of
from boxsift.formats.texts import legible, read_text
from boxsift.formats.yaml_files import parse_yaml

NAME_FILES = r"[^/]*\.names|_darknet\.labels|(predefined_)?(classes|labels|names)\.txt"
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_YAML_KEYS = r"(?m)(^|[{,])[ \t]*[\"']?(names|nc)[\"']?\s*:"


@dataclass
class Config:
    file: str
    names: dict[int, str] = field(default_factory=dict)
    parts: list[tuple[str, Path]] = field(default_factory=list)  # a split, and a folder or list
    extra: dict[str, Any] = field(default_factory=dict)


def find_configs(source: Source) -> list[str]:
    """The best file of each folder, shallowest first."""
    if source.is_file and suffix_of(source.scope) in ("yaml", "yml", "data"):
        return [source.scope]
    # One in UTF-16 is taken too, so that reading it says so.
    yamls = source.find(("yaml", "yml"), _YAML_KEYS + r"|\x00", anywhere=True)
    yamls = [file for file in yamls if re.search(_YAML_KEYS, legible(source.sample(file)))]
    yamls = [file for file in yamls if not re.search(r"(?m)^backbone\s*:", source.sample(file))]
    yamls.sort(key=lambda file: not re.search(r"(?i)(^|/)data(set)?\.ya?ml$", file))
    darknet = source.find(("data",), r"(?m)^[ \t]*classes\s*=", anywhere=True)
    best: dict[str, str] = {}
    for file in (*yamls, *darknet, *([] if yamls else _name_files(source))):
        best.setdefault(folder_of(file), file)
    return sorted(best.values(), key=lambda file: file.count("/"))


def _name_files(source: Source) -> list[str]:
    files = source.named(NAME_FILES, "names", "labels", "txt")
    return [file for file in files if not labels_an_image(source, file)]


def config_above(source: Source) -> Config:
    """The configuration of the dataset that the root is one split of, or an empty one."""
    for above in ("..", "../.."):
        if os.path.isfile(os.path.normpath(source.root / above / "data.yaml")):  # noqa: PTH113
            quiet = copy.copy(source)
            quiet.problems = []
            with suppress(BoxsiftError):
                config = read_config(quiet, f"{above}/data.yaml")
                config.parts = [p for p in config.parts if p[1].is_relative_to(source.root)]
                if config.parts:
                    return config
    return Config("")


def read_config(source: Source, file: str) -> Config:
    path = Path(os.path.normpath(source.root / file))
    if suffix_of(file) not in ("yaml", "yml", "data"):
        return Config(file, _read_names(path))
    text = read_text(path, limits.SETTINGS_BYTES)
    if suffix_of(file) == "data":
        settings: dict[str, Any] = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", text))
    else:
        settings = _parse_yaml(path, text)
    config = Config(file, _names(source, path, settings))
    base = to_text(settings.get("path")) or ""
    for key, split in _SPLIT_KEYS.items():
        value = settings.get(key)
        for entry in filter(None, map(to_text, value if isinstance(value, list) else [value])):
            if found := _resolve(path.parent, base, entry):
                config.parts.append(("train" if found.name == HELD_OUT_LIST else split, found))
            else:
                source.report(file, f"the {key} images, {entry}, are not there")
    for key in ("kpt_shape", "flip_idx"):
        if isinstance(value := settings.get(key), list):
            config.extra[key] = [int(each) for each in value if _is_count(each)]
    if len(shape := config.extra.get("kpt_shape", ())) == 2:
        limits.KEYPOINTS.check(shape[0] * shape[1], path)
    else:
        config.extra.pop("kpt_shape", None)
    return config


def _parse_yaml(path: Path, text: str) -> dict[str, Any]:
    try:
        settings = parse_yaml(path, text.replace("\t", "  "), last_key_wins=True)  # as trainers do
    except BoxsiftError:
        if "\\" not in text:
            raise
        # A Windows path in double quotes is full of escapes that YAML does not have.
        return _parse_yaml(path, text.replace("\\", "/"))
    if not isinstance(settings, dict):
        raise BoxsiftError(f"{path}: expected the keys `names`, `train` and `val`.")
    nothing = ("", "null", "~", "None")
    # CVAT names the keys after its subsets, such as `Train`.
    return {key.lower(): value for key, value in settings.items() if value not in nothing}


def _is_count(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9]{1,9}", value))


def _read_names(path: Path) -> dict[int, str]:
    """A name on each line, or on every line its number and then the name."""
    lines = list(filter(None, map(str.strip, read_text(path, limits.SETTINGS_BYTES).split("\n"))))
    numbered = [re.fullmatch(rf"{i}[\s:,]+(\S.*)", line) for i, line in enumerate(lines)]
    return dict(enumerate([found[1] for found in numbered if found] if all(numbered) else lines))


def _names(source: Source, path: Path, settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names")
    if isinstance(names, str):
        found = _resolve(path.parent, "", names)
        names = _read_names(found) if found and found.is_file() else None
    if names is None:
        if files := _name_files(source):
            return _read_names(source.root / files[0])
        stated = settings.get("nc", settings.get("classes"))
        count = int(str(stated)) if _is_count(stated) else 0
        limits.CLASSES.check(count, path)
        return {index: str(index) for index in range(count)}
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    for index, name in pairs:
        if not _is_count(str(index)) or not isinstance(name, str):
            raise BoxsiftError(f"{path}: `names` must be a list of names, or map numbers to names.")
    return dict(sorted((int(index), name.strip() or str(index)) for index, name in pairs))


def _resolve(folder: Path, base: str, entry: str) -> Path | None:
    """Where a path leads now. It was often written on another machine, so its end counts first."""
    entry, base = clean_path(entry), clean_path(base)
    whole = (
        entry if inside_path(entry) != entry.replace("../", "") or not base else f"{base}/{entry}"
    )
    parts = inside_path(whole).split("/")
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    nearby = [folder / end for end in ends if split_of(end) or not split_of(entry)]
    for path in (*nearby, folder / whole, folder.parent / whole):
        if "\0" not in str(path) and os.path.exists(path):  # noqa: PTH110 (which never raises)
            return Path(os.path.normpath(path))
    return None
