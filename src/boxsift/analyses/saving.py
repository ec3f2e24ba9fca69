"""A folder of results. Running again replaces the results in it, and nothing else."""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec

from boxsift.analyses.result import Result
from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file, contains, refuse_inside, require_writable

RESULTS_FILE, REPORT_FILE, FORMAT_VERSION = "results.json", "report.html", 1


class _Header(msgspec.Struct):
    format_version: int
    boxsift_version: str


def default_folder(root: Path) -> Path:
    """`boxsift-NAME` in the working directory, or beside the dataset if that is inside it."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 (a link keeps its own name)
    return (root.parent if contains(root, Path.cwd()) else Path.cwd()) / f"boxsift-{root.name}"


def claim_folder(out: Path, root: Path, also: Sequence[str] = ()) -> None:
    """Fail now, not after minutes of work, if the results and the files `also` cannot go there."""
    refuse_inside(out, root)
    header = None
    with suppress(OSError, msgspec.DecodeError):
        header = msgspec.json.decode((out / RESULTS_FILE).read_bytes(), type=_Header)
    if header and header.format_version > FORMAT_VERSION:
        raise BoxsiftError(f"{out} holds the results of a newer boxsift. Choose another --out.")
    for name in () if header else (RESULTS_FILE, *also):
        if (out / name).exists():
            raise BoxsiftError(
                f"{out / name} exists, and boxsift did not write it. Choose another --out."
            )
    require_writable(out)


def claim_file(out: Path, root: Path, overwrite: bool) -> None:
    """The same for a single file."""
    refuse_inside(out, root)
    if out.is_dir():
        raise BoxsiftError(f"--out {out} is a folder. Give the name of a file to write.")
    if out.exists() and not overwrite:
        raise BoxsiftError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    require_writable(out.parent)


def save_results(out: Path, result: Result) -> None:
    """What `--json` prints, under a format version."""
    header = msgspec.structs.asdict(_Header(FORMAT_VERSION, version("boxsift")))
    with atomic_file(out / RESULTS_FILE) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(header | result.to_dict())))


def save_page(path: Path, html: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
