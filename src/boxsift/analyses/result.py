"""What every public function returns: data that can show itself as JSON and as tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any


@dataclass(frozen=True)
class Table:
    """Rows as people read them: already rounded, in points and percent."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Result(ABC):
    """The command line prints `to_dict` for `--json` and `tables` otherwise."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values under the documented keys."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """A short view for a terminal or a notebook."""

    def _repr_html_(self) -> str:
        return "".join(_table_html(table) for table in self.tables())


def _table_html(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = row(table.columns, "th") + "".join(row(cells, "td") for cells in table.rows)
    return (
        f"<table><caption>{escape(table.title)}</caption>{body}</table><p>{escape(table.note)}</p>"
    )
