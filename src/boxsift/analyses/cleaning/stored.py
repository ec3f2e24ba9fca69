"""`audit.json`: an audit's findings, and how to find its dataset again and know it unchanged."""

import os
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from boxsift import storage
from boxsift.analyses.auditing.findings import AnyFinding, Checked, images_of
from boxsift.analyses.auditing.results import CHECKS, Audit
from boxsift.analyses.cleaning.ledger import Ledger
from boxsift.analyses.suggesting import command_line
from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file, atomic_folder, refuse_inside, require_writable
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers import parquet
from boxsift.formats.writers.job import Job

AUDIT_FILE, FORMAT_VERSION = "audit.json", 1
_LABELS_FOLDER = "audited-labels"


class _Header(msgspec.Struct):
    format_version: int
    boxsift_version: str


class Source(msgspec.Struct):
    """What was audited. Without `reading`, it was made in Python, and its labels are kept here."""

    data: str  # an absolute path
    from_here: str | None  # the same from the audit's folder, in case the two move together
    reading: dict[str, str] | None


class _Check(msgspec.Struct):
    findings: list[AnyFinding]
    ran: dict[str, str]
    skipped: dict[str, str]


class StoredAudit(_Header):
    source: Source
    labels: str  # a digest of the images' names, splits, groups, attributes and boxes
    files: dict[str, str]  # a digest of each image that is in a finding
    checks: dict[str, _Check]

    def checked(self) -> dict[str, Checked]:
        return {name: Checked(c.findings, c.ran, c.skipped) for name, c in self.checks.items()}


def claim_audit_folder(folder: Path, root: Path, also: tuple[str, ...] = ()) -> None:
    """Fail now, not after the checks, if the audit and the files `also` cannot go there."""
    refuse_inside(folder, root)
    if not _header(folder / AUDIT_FILE):
        for name in (AUDIT_FILE, *also):
            if (folder / name).exists():
                raise BoxsiftError(
                    f"{folder / name} exists, and is damaged or not boxsift's. Move it away, or "
                    "choose another --out."
                )
    require_writable(folder)
    Ledger(folder, [])


def store_audit(
    found: Audit,
    dataset: Dataset,
    folder: Path,
    data: Dataset | str | PathLike[str] | None = None,
    reading: ReadOptions | None = None,
) -> Audit:
    """Store it for `review`, and give it back with the state of each finding in that folder.

    `dataset` is `load(data, **reading)`. If this audit left checks out and the dataset is as it
    was, the folder keeps their earlier findings. Decisions are never touched.
    """
    claim_audit_folder(folder, dataset.root)
    labels = labels_digest(dataset)
    checks = {name: _Check(c.findings, c.ran, c.skipped) for name, c in found.checks.items()}
    with suppress(BoxsiftError):
        earlier = read_audit(folder)
        if earlier.labels == labels and earlier.files.items() <= found.digests.items():
            checks = earlier.checks | checks
    checks = {name: checks[name] for name in CHECKS if name in checks}
    shown = {image for c in checks.values() for each in c.findings for image in images_of(each)}
    files = {image: digest for image, digest in found.digests.items() if image in shown}
    source = _source(dataset, labels, folder, data, reading or {})
    _write(folder, StoredAudit(FORMAT_VERSION, version("boxsift"), source, labels, files, checks))
    return with_states(found, folder)


def with_states(found: Audit, folder: Path) -> Audit:
    states = [decision.state for decision in Ledger(folder, found.findings).decisions]
    return replace(found, folder=folder, states=states)


def read_audit(folder: Path) -> StoredAudit:
    path = folder / AUDIT_FILE
    if not path.is_file():
        raise BoxsiftError(
            f"{folder} holds no audit. Run `boxsift audit DATA`; it names the folder to review."
        )
    _header(path)
    try:
        return msgspec.json.decode(path.read_bytes(), type=StoredAudit)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise BoxsiftError(
            f"{path} is damaged ({error}). Delete it and run the audit again; your decisions are "
            "in a file of their own."
        ) from error


def audited_dataset(folder: Path, stored: StoredAudit, data: Path | None = None) -> Dataset:
    """The dataset as it was audited. `data` says where it has moved, and is remembered."""
    source = stored.source
    places = [data] if data else [Path(source.data), folder / (source.from_here or source.data)]
    places = list(dict.fromkeys(_absolute(place) for place in places if place.exists()))
    if not places:
        raise BoxsiftError(
            f"The audited dataset is not at {data or source.data}. Say where it is now: "
            f"{command_line('review', folder, '--data')} PATH"
        )
    errors = []
    for place in places:
        try:
            dataset = _unchanged(folder, stored, place)
        except BoxsiftError as error:
            errors.append(error)
            continue
        if data:
            stored.source = _located(place, folder, source.reading)
            _write(folder, stored)
        return dataset
    again = "Run the audit again"
    if source.reading is not None:
        flags = [(f"--{name.replace('_', '-')}", value) for name, value in source.reading.items()]
        words = [word for flag in flags for word in flag]
        again = f"Run `{command_line('audit', places[0], *words, '--out', folder)}`"
    raise BoxsiftError(f"{errors[0]} {again}; your decisions are kept.") from errors[0]


def labels_digest(dataset: Dataset) -> str:
    images = dataset.images.select("image", "width", "height", "split", "group")
    labelled = dataset.images.select(sorted({*dataset.attributes} - {*dataset.measured}))
    texts = [*images, *labelled.cast(pl.String), dataset.boxes["class"]]
    rows = dataset.images["image_id"].search_sorted(dataset.boxes["image_id"])
    numbers = dataset.boxes.select(rows, *CORNERS, "ignore").cast(pl.Float64).to_numpy(order="c")
    return storage.digest(*(msgspec.json.encode(text.to_list()) for text in texts), numbers)


def _unchanged(folder: Path, stored: StoredAudit, place: Path) -> Dataset:
    if stored.source.reading is None:
        kept = load(folder / _LABELS_FOLDER, format="parquet")
        dataset = replace(kept, root=place, format=kept.extra["format"], extra=kept.extra["extra"])
    else:
        reading: dict[str, Any] = stored.source.reading
        dataset = load(place, **reading)
        if labels_digest(dataset) != stored.labels:
            raise BoxsiftError(f"The images or labels of {place} have changed since the audit.")
    for image, digest in stored.files.items():
        with suppress(OSError):
            if storage.file_digest(dataset.root / image) == digest:
                continue
        raise BoxsiftError(f"{dataset.root / image} has changed or gone since the audit.")
    return dataset


def _source(
    dataset: Dataset,
    labels: str,
    folder: Path,
    data: Dataset | str | PathLike[str] | None,
    reading: ReadOptions,
) -> Source:
    if not (data is None or isinstance(data, Dataset)):
        given = {name: str(value) for name, value in reading.items() if value is not None}
        if table := reading.get("attributes"):
            given["attributes"] = str(_absolute(table))
        return _located(_absolute(data), folder, given)
    root = _absolute(dataset.root)
    with suppress(BoxsiftError):
        if labels_digest(load(root)) == labels:
            return _located(root, folder, {})
    with atomic_folder(folder / _LABELS_FOLDER, sources=[root], overwrite=True) as scratch:
        parquet.write(Job(replace(dataset, root=scratch), "parquet"))
    return _located(root, folder, None)


def _located(data: Path, folder: Path, reading: dict[str, str] | None) -> Source:
    with suppress(ValueError):  # on Windows, no path leads from one drive to another
        return Source(str(data), Path(os.path.relpath(data, folder)).as_posix(), reading)
    return Source(str(data), None, reading)


def _absolute(path: str | PathLike[str]) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (a link keeps its name)


def _header(path: Path) -> _Header | None:
    try:
        header = msgspec.json.decode(path.read_bytes(), type=_Header)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None
    if header.format_version > FORMAT_VERSION:
        raise BoxsiftError(
            f"{path} has format version {header.format_version}, and this boxsift reads up to "
            f"{FORMAT_VERSION}. Upgrade boxsift."
        )
    return header


def _write(folder: Path, stored: StoredAudit) -> None:
    with atomic_file(folder / AUDIT_FILE) as scratch:
        scratch.write_bytes(msgspec.json.encode(stored, enc_hook=float))  # NumPy's numbers
