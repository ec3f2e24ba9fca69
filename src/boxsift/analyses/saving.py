"""A folder of results. Running again replaces the results in it, and nothing else."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec

from boxsift.analyses.result import Result
from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file, refuse_inside, require_writable

RESULTS_FILE, FORMAT_VERSION = "results.json", 1


class _Header(msgspec.Struct):
    format_version: int
    boxsift_version: str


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


def save_results(out: Path, result: Result) -> None:
    """What `--json` prints, under a format version."""
    header = msgspec.structs.asdict(_Header(FORMAT_VERSION, version("boxsift")))
    with atomic_file(out / RESULTS_FILE) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(header | result.to_dict())))
