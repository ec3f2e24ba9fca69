"""`review`: let a person settle an audit's findings, and write the cleaned dataset."""

import sys
import webbrowser
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any

from boxsift.analyses.cleaning.exporting import CleanedCopy
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.analyses.result import Result, Table
from boxsift.analyses.suggesting import command_line
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.files import require_writable
from boxsift.formats.writers.exporting import check_format
from boxsift.wording import counted


@dataclass(frozen=True)
class Review(Result):
    """`decisions` counts the findings by kind and state."""

    decisions: dict[str, dict[str, int]]
    export: CleanedCopy | None = field(repr=False)
    _opened: OpenAudit = field(repr=False)
    _left_open: str = field(default="", repr=False)  # what `accept` passed over

    @cached_property
    def dataset(self) -> Dataset:
        """The cleaned dataset, for any other function of boxsift. It reads the original images."""
        return self._opened.cleaned().dataset

    def to_dict(self) -> dict[str, Any]:
        return {"decisions": self.decisions} | (self.export.to_dict() if self.export else {})

    def tables(self) -> list[Table]:
        rows = [
            [kind, *(f"{count:,}" for count in counts.values())]
            for kind, counts in self.decisions.items()
            if any(counts.values())
        ]
        note = self._left_open if rows else "The audit found nothing."
        table = Table("Decisions", ["kind", "open", "accepted", "rejected"], rows, note)
        steps = (
            [Table("Next", [], [], "\n".join(self._next_steps()))] if rows or self.export else []
        )
        return [table, *(self.export.tables() if self.export else ()), *steps]

    def _next_steps(self) -> Iterator[str]:
        folder = self._opened.folder
        if any(counts["open"] for counts in self.decisions.values()):
            yield f"Look at the open findings: {command_line('review', folder)}"
        if not self.export:
            yield f"Write a cleaned copy: {command_line('review', folder, '--export', 'OUT')}"
            return
        out = self.export.out
        yield f"Split it anew: {command_line('split', out, '--ratios', '80/20', '--out', 'DIR')}"
        yield f"Shrink it: {command_line('pick', out, '--budget', '25%', '--out', 'DIR')}"


def review(
    folder: str | PathLike[str],
    *,
    accept: str | Collection[str] | None = None,
    export: str | PathLike[str] | None = None,
    to: str | None = None,
    images: bool = True,
    overwrite: bool = False,
    data: str | PathLike[str] | None = None,
    port: int = 0,
    browser: bool = True,
) -> Review:
    """Show the findings of the audit in `folder` in a local page, until interrupted.

    With `accept` or `export` there is no page. `accept` names kinds or rules whose open findings
    are accepted; a rule that guesses, as a detector's do, counts only if it is named itself.
    `export` is a folder for a cleaned copy, in the format `to` (by default the dataset's own), with
    `changes.csv`. `data` says where the dataset is, if it has moved.

    >>> review("boxsift-traffic", accept="leaks", export="traffic-clean")  # doctest: +SKIP
    """
    if export is None and (to or overwrite or not images):
        raise BoxsiftError("--to, --no-images and --overwrite are for an export. Add --export OUT.")
    to = to and check_format(to)
    place = Path(folder).expanduser().absolute()
    place = place.parent if place.is_file() else place
    opened = OpenAudit(place, None if data is None else Path(data).expanduser())
    written, left_open = None, ""
    if accept is not None:
        left_open = opened.accept_all([accept] if isinstance(accept, str) else accept)
    if export is not None:
        out = Path(export).expanduser()
        written = opened.export(out, to=to, images=images, overwrite=overwrite)
    if accept is None and export is None:
        opened = _show(opened, port, browser)
    return Review(opened.tally(), written, opened, left_open)


def _show(opened: OpenAudit, port: int, browser: bool) -> OpenAudit:
    """Gives the audit that the page showed last."""
    from boxsift.workflows.reviewing.server import ReviewServer

    require_writable(opened.folder)
    with ReviewServer(opened, port) as server, suppress(KeyboardInterrupt):
        print(
            f"Review {counted(len(opened.findings), 'finding')} at {server.address}\n"
            "Each decision is saved at once. Ctrl-C stops the page.",
            file=sys.stderr,
            flush=True,
        )
        if browser:  # a browser in the terminal would not return
            Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.wait()
    return server.opened
