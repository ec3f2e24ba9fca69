"""The list of what cleaning changed, and its CSV file."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

CHANGES_FILE = "changes.csv"
_COLUMNS = ("image", "change", "old", "new", "rule", "reason", "exported_as")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@dataclass(frozen=True)
class Change:
    image: str  # its path in the original dataset
    change: str  # such as "image removed" or "box moved"
    old: str = ""
    new: str = ""
    rule: str = ""
    reason: str = ""


def write_changes(path: Path, changes: Iterable[Change], exported_as: Mapping[str, str]) -> None:
    """With a byte order mark, without which Excel misreads names that are not ASCII."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_COLUMNS)
        for change in changes:
            cells = (*vars(change).values(), exported_as.get(change.image, ""))
            writer.writerow(map(_as_text, cells))


def _as_text(cell: str) -> str:
    """A spreadsheet runs no formula that follows an apostrophe. Dropping one undoes this."""
    is_active = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(tuple("\t\r\n'"))
    return f"'{cell}" if is_active else cell
