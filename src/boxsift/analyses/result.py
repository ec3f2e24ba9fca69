"""What every public function returns: data that can show itself as JSON and as tables."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

from boxsift.errors import BoxsiftError

if TYPE_CHECKING:
    import polars as pl

_FIGURES = re.compile(r"(?:[-+−±<>≤≥\d.,%*()\s]|\bto\b)*")
# Hebrew, Arabic and their neighbours, and the words of a name in them.
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+"
_RIGHT_TO_LEFT_NAME = re.compile(rf"{_RIGHT_TO_LEFT}(?:[\u200c\u200d\d _-]+{_RIGHT_TO_LEFT})*")
# Colours come from the notebook's theme, which may be dark.
_NOTEBOOK_STYLE = """<style>
.boxsift p { margin: 0.4em 0; max-width: 60em; white-space: pre-line; overflow-wrap: anywhere; }
.boxsift .title { margin-top: 1.1em; font-weight: 600; }
.boxsift .rows { overflow-x: auto; }
.boxsift .rows table { margin: 0; border-collapse: collapse; table-layout: auto; }
.boxsift .rows :is(th, td) {
  max-width: 26em; padding: 0.25em 0.6em; text-align: left; vertical-align: top;
  overflow-wrap: break-word;
}
.boxsift .rows .number { text-align: right; font-variant-numeric: tabular-nums; }
.boxsift .rows td.number { white-space: nowrap; }
</style>"""


@dataclass(frozen=True)
class Table:
    """Rows as people read them: already rounded, in points and percent."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def holds_figures(self, column: int) -> bool:
        """Such a column is aligned to the right."""
        return all(_FIGURES.fullmatch(row[column]) for row in self.rows)


class Result(ABC):
    """The command line prints `to_dict` for `--json` and `tables` otherwise."""

    main_rows: ClassVar[str] = "results"  # the key of `to_dict` that `to_frame` prefers

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values under the documented keys."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """A short view for a terminal or a notebook."""

    def to_frame(self, rows: str | None = None) -> "pl.DataFrame":
        """The main rows of `to_dict`, or those under the key `rows`, with unrounded numbers.

        Fields that hold a list or a mapping are left out.
        """
        import polars as pl

        tables = {
            key: value
            for key, value in self.to_dict().items()
            if isinstance(value, list) and all(isinstance(row, dict) for row in value)
        }
        filled = [key for key, value in tables.items() if value]
        if rows is None:
            others = (key for key in filled if key != "problems")
            rows = self.main_rows if self.main_rows in tables else next(others, None)
        if rows not in tables:
            wanted = f"rows under {rows!r}" if rows else "main rows"
            choices = f"Choose from {', '.join(filled)}, or see" if filled else "See"
            raise BoxsiftError(f"{type(self).__name__} has no {wanted}. {choices} to_dict().")
        fields = [field for row in tables[rows] for field in row.items()]
        nested = {key for key, value in fields if isinstance(value, list | tuple | dict)}
        flat = [{key: row[key] for key in row if key not in nested} for row in tables[rows]]
        return pl.DataFrame(flat, infer_schema_length=None)

    def _repr_html_(self) -> str:
        tables = "".join(map(_table_html, self.tables()))
        # The last two classes keep a notebook from setting `$x$` as mathematics.
        return f'<div class="boxsift tex2jax_ignore mathjax_ignore">{_NOTEBOOK_STYLE}{tables}</div>'


def as_html(text: str) -> str:
    """Escaped, with each right-to-left name set apart: `old → new` would otherwise turn round."""
    return _RIGHT_TO_LEFT_NAME.sub(r"<bdi>\g<0></bdi>", escape(text, quote=False))


def _table_html(table: Table) -> str:
    kinds = [' class="number"' * table.holds_figures(at) for at in range(len(table.columns))]

    def row(cells: Sequence[str], tag: str) -> str:
        pairs = zip(cells, kinds, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{kind}>{as_html(cell)}</{tag}>' for cell, kind in pairs)}</tr>"
        )

    html = f'<p class="title">{as_html(table.title)}</p>'
    if table.rows:
        head = f"<thead>{row(table.columns, 'th')}</thead>" if any(table.columns) else ""
        body = "".join(row(cells, "td") for cells in table.rows)
        html += f'<div class="rows"><table>{head}<tbody>{body}</tbody></table></div>'
    return html + (f"<p>{as_html(table.note)}</p>" if table.note else "")
