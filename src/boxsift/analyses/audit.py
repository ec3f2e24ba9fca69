"""Runs an audit's checks, each on whatever the dataset has. Writes nothing but the cache."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields, replace
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Unpack

from boxsift import storage
from boxsift.analyses.auditing.duplicates import Thresholds, check_duplicates
from boxsift.analyses.auditing.findings import Checked, Relabel
from boxsift.analyses.auditing.results import CHECKS, Audit
from boxsift.analyses.splitting.grouping import has_images
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.experiments.answers import remembered
from boxsift.experiments.lab import LabOptions
from boxsift.experiments.trainers import trainer_named
from boxsift.formats.loading import ReadOptions
from boxsift.vision.settings import DEFAULT_BACKBONE, weights_key

_OTHER_NAMES = {"timeofday": ["time-of-day"], "all": list(CHECKS)} | {
    kind: [check for check, kinds in CHECKS.items() if kind in kinds]
    for kind in ("leaks", "relabels", "problems")  # every audit lists the problems in the files
}


class AuditOptions(LabOptions, total=False):
    osm: str | PathLike[str] | None
    predictions: str | PathLike[str] | None
    checks: str | Collection[str] | None
    thresholds: Mapping[str, float] | None
    seed: int


class AuditAndReadOptions(AuditOptions, ReadOptions, total=False):
    pass


def run_audit(
    dataset: Dataset,
    *,
    osm: str | PathLike[str] | None = None,
    predictions: str | PathLike[str] | None = None,
    checks: str | Collection[str] | None = None,
    thresholds: Mapping[str, float] | None = None,
    seed: int = 0,
    **options: Unpack[LabOptions],
) -> Audit:
    """The options are those of `boxsift.audit`."""
    if unknown := options.keys() - LabOptions.__annotations__.keys():
        raise TypeError(f"audit() got an unexpected keyword argument {min(unknown)!r}")
    wanted, limits = checks_named(checks), _thresholds(thresholds or {})
    extract = _file(osm, "--osm", "scene", wanted)
    detections = _file(predictions, "--predictions", "boxes", wanted)
    if not len(dataset):
        raise BoxsiftError(f"{dataset.root} has no images to audit.")
    labelled = tuple(name for name in dataset.attributes if name not in dataset.measured)
    dataset = replace(dataset, attributes=labelled)  # what boxsift measured needs no checking
    if not has_images(dataset):
        from boxsift.analyses.auditing.labels_only import check_labels_only

        found = check_labels_only(dataset, wanted, extract, detections, seed)
        return Audit(len(dataset), found, dataset.problems)

    album, found = Album(dataset), {}
    backbone = options.get("backbone")
    model = {"backbone": backbone, "device": options.get("device"), "ray": options.get("ray")}

    def boxes() -> Checked:
        from boxsift.analyses.auditing.boxes import check_boxes

        return check_boxes(album, predictions=detections, options=options, seed=seed)

    def time_of_day() -> Checked:
        from boxsift.analyses.auditing.time_of_day import check_time_of_day

        return check_time_of_day(album, seed=seed, **model)

    def attributes() -> Checked:
        from boxsift.analyses.auditing.attributes import check_attributes

        return check_attributes(album, skip=flagged, seed=seed, **model)

    inputs = cache(lambda: (_contents(album), _means(options), seed))

    def once(check: Callable[[], Checked], *deciding: object) -> Checked:
        return remembered(storage.digest(check.__name__, *inputs(), *deciding), Checked, check)

    # The checks that read the user's own files come first, so that a bad file is found early.
    if "scene" in wanted:
        from boxsift.analyses.auditing.scene import check_scene

        found["scene"] = check_scene(album.dataset, extract)
    if "boxes" in wanted and detections:
        found["boxes"] = boxes()
    elif "boxes" in wanted:
        trainer = trainer_named(options.get("trainer")).key_on(album.dataset)
        found["boxes"] = once(boxes, trainer, options.get("size"))
    if "duplicates" in wanted:
        found["duplicates"] = check_duplicates(album, limits, **model)
    if "time-of-day" in wanted:
        found["time-of-day"] = once(time_of_day)
    if "attributes" in wanted:
        flagged = _flagged(found.values())
        found["attributes"] = once(attributes, sorted(flagged))
    digests = dict(zip(album.dataset.images["image"], album.keys, strict=True))
    in_order = {name: found[name] for name in wanted}
    return Audit(len(dataset), in_order, album.dataset.problems, digests)


def words_in(names: str | Collection[str] | None) -> list[str]:
    """Of an option that may be repeated or hold commas, in one spelling."""
    text = names if isinstance(names, str) else ",".join(names or ())
    words = (re.sub(r"[\s_]+", "-", word.strip().lower()) for word in text.split(","))
    return [word for word in words if word]


def checks_named(names: str | Collection[str] | None) -> list[str]:
    """All of them, if none is named. A kind of finding stands for the checks that give it."""
    words, wanted = words_in(names), set()
    for word in words:
        if word not in CHECKS and word not in _OTHER_NAMES:
            raise BoxsiftError(f"There is no check {word!r}. The checks are {', '.join(CHECKS)}.")
        wanted.update(_OTHER_NAMES.get(word, [word]))
    return [check for check in CHECKS if check in wanted or not words]


def _thresholds(given: Mapping[str, float]) -> Thresholds:
    defaults = {each.name: each.default for each in fields(Thresholds)}
    values = {name.strip().lower().replace("-", "_"): value for name, value in given.items()}
    for name in values:
        if name not in defaults:
            known = ", ".join(f"{each}={default:g}" for each, default in defaults.items())
            raise BoxsiftError(f"There is no threshold {name!r}. The thresholds are {known}.")
    return Thresholds(**values)


def _file(
    path: str | PathLike[str] | None, option: str, check: str, wanted: Collection[str]
) -> Path | None:
    if path is None:
        return None
    if check not in wanted:
        raise BoxsiftError(f"{option} is for the check {check}. Add that to --checks.")
    if not (found := Path(path).expanduser()).exists():
        raise BoxsiftError(f"{option}: there is no file {str(path)!r}.")
    return found


def _contents(album: Album) -> str:
    """A digest of all that a check can see of the dataset, and of the code."""
    dataset = album.dataset
    boxes = (table for table in (dataset.boxes, dataset.mended) if table is not None)
    return storage.digest(
        album.keys, dataset.images.write_json(), *(table.hash_rows().to_numpy() for table in boxes),
        dataset.classes, dataset.attributes, dataset.label_map, storage.code_digest("**/*.py"),
    )  # fmt: skip


def _means(options: LabOptions) -> str:
    """A digest of what the checks compute with, as a lab's trials are known by."""
    weights = weights_key(options.get("backbone") or DEFAULT_BACKBONE)
    device = (options.get("device") or "").lower().partition(":")[0]
    return storage.digest(weights, device, storage.versions(), version("scikit-learn"))


def _flagged(checks: Iterable[Checked]) -> set[tuple[str, str]]:
    findings = (finding for checked in checks for finding in checked.findings)
    return {(each.image, each.attribute) for each in findings if isinstance(each, Relabel)}
