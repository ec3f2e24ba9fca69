"""`review`: let a person settle an audit's findings, and write the cleaned dataset."""

import sys
import webbrowser
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any

from boxsift.analyses.cleaning.exporting import CleanedCopy
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.analyses.cleaning.stored import command_line
from boxsift.analyses.result import Result, Table
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.errors import BoxsiftError
from boxsift.files import require_writable
from boxsift.formats.writers.exporting import check_format


@dataclass(frozen=True)
class Review(Result):
    """`decisions` counts the findings by kind and state."""

    decisions: dict[str, dict[str, int]]
    export: CleanedCopy | None = field(repr=False)
    _opened: OpenAudit = field(repr=False)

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
        hint = (
            f"Write a cleaned copy: {command_line('review', self._opened.folder, '--export')} OUT"
        )
        note = "The audit found nothing." if not rows else "" if self.export else hint
        table = Table("Decisions", ["kind", "open", "accepted", "rejected"], rows, note)
        return [table, *(self.export.tables() if self.export else ())]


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
    are all accepted. `export` is a folder for a cleaned copy, in the format `to` (by default the
    dataset's own), with `changes.csv`. `data` says where the dataset is, if it has moved.

    >>> review("boxsift-traffic", accept="leaks", export="traffic-clean")  # doctest: +SKIP
    """
    if export is None and (to or overwrite or not images):
        raise BoxsiftError("--to, --no-images and --overwrite are for an export. Add --export OUT.")
    to = to and check_format(to)
    place = Path(folder).expanduser().absolute()
    place = place.parent if place.is_file() else place
    opened = OpenAudit(place, None if data is None else Path(data).expanduser())
    written = None
    if accept is not None:
        opened.accept_all([accept] if isinstance(accept, str) else accept)
    if export is not None:
        out = Path(export).expanduser()
        written = opened.export(out, to=to, images=images, overwrite=overwrite)
    if accept is None and export is None:
        opened = _show(opened, port, browser)
    return Review(opened.tally(), written, opened)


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
