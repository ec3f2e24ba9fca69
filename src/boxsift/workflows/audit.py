"""`audit`: find what is wrong with a dataset, and store that for `review`."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from boxsift.analyses.audit import AuditAndReadOptions, checks_named, run_audit, words_in
from boxsift.analyses.auditing.findings import KINDS
from boxsift.analyses.auditing.results import CHECKS, NOUNS, Audit
from boxsift.analyses.cleaning.stored import (
    claim_audit_folder,
    read_audit,
    store_audit,
    with_states,
)
from boxsift.analyses.result import Table
from boxsift.analyses.saving import default_folder, save_page
from boxsift.analyses.suggesting import command_line
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.loading import load, reading_and_rest
from boxsift.wording import counted

PAGE_FILE = "audit.html"
_FILES = {"scene": "osm", "boxes": "predictions"}
_FAILING_KINDS = (*KINDS, "problems")


@dataclass(frozen=True)
class Audited(Audit):
    """`failed` counts what was found, and not rejected, of each kind that `fail_on` names."""

    fail_on: tuple[str, ...] = ()
    report: Path | None = None
    unstored: str = ""  # why there is no `folder`

    @property
    def failed(self) -> dict[str, int]:
        found = {k: self.problems if k == "problems" else self.standing(k) for k in self.fail_on}
        return {kind: len(each) for kind, each in found.items() if each}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "report": self.report and str(self.report),
            "failed": self.failed,
        }

    def tables(self) -> list[Table]:
        lines = [f"Report: {self.report}"] if self.report else []
        if self.folder and self.findings:
            lines.append(f"Accept or reject each finding: {command_line('review', self.folder)}")
            if kinds := [kind for kind in ("leaks", "duplicates") if self.standing(kind)]:
                words = "--accept", ",".join(kinds), "--export", "DIR"
                mend = command_line("review", self.folder, *words)
                lines.append(f"Or write a copy without the {' and '.join(kinds)}: {mend}")
        if self.unstored:
            lines.append(f"Nothing was stored for review; give --out DIR. {self.unstored}")
        tables = [*super().tables(), *([Table("Next", [], [], "\n".join(lines))] if lines else [])]
        if self.fail_on:
            found = ", ".join(counted(n, NOUNS.get(k, "problem")) for k, n in self.failed.items())
            passed = f"Passed: no {' or '.join(self.fail_on)}"
            tables.append(Table(f"Failed: {found}" if found else passed, [], []))
        return tables


def audit(
    data: Dataset | str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    fail_on: str | Collection[str] | None = None,
    **options: Unpack[AuditAndReadOptions],
) -> Audited:
    """Find duplicates, leaks between splits, and wrong labels and boxes.

    The findings go to the folder `out`, where `review` opens them and keeps its decisions. By
    default that is `boxsift-NAME` in the working directory, as for `study`.

    `checks` limits the work to some of duplicates, time-of-day, scene, attributes and boxes. `osm`
    is an OpenStreetMap extract for the scene, and `predictions` a detector's own for the boxes.
    `thresholds` changes the rules for duplicates. `fail_on` names kinds of finding for the result's
    `failed`; without `checks`, only the checks that find those are run.

    >>> audit("traffic", fail_on="leaks").failed  # doctest: +SKIP
    {'leaks': 18}
    """
    reading: Any
    reading, given = reading_and_rest(options)
    failing = _failing_kinds(fail_on)
    given["checks"] = _checks(failing, given)
    dataset = load(data, **reading)
    folder = default_folder(dataset.root) if out is None else Path(out).expanduser().absolute()
    unstored = ""
    try:
        claim_audit_folder(folder, dataset.root, also=(PAGE_FILE,))
    except BoxsiftError as error:
        if out is not None or folder.exists():
            raise
        unstored = str(error)  # a job in a read-only checkout still gets its answer

    found, report = run_audit(dataset, **given), None
    for kind in failing:
        if kind != "problems" and not found.was_checked(kind):
            whys = (why for each in found.checks.values() for why in each.skipped.values())
            causes = "; ".join(dict.fromkeys(whys))
            raise BoxsiftError(f"--fail-on {kind}: no check for {kind} could run ({causes}).")
    if not unstored:
        found = store_audit(found, dataset, folder, data, reading)
        report = _write_page(found, dataset, folder)
    values = {each.name: getattr(found, each.name) for each in fields(found)}
    return Audited(**values, fail_on=failing, report=report, unstored=unstored)


def _failing_kinds(names: str | Collection[str] | None) -> tuple[str, ...]:
    kinds: list[str] = []
    for word in words_in(names):
        named = [kind for kind in _FAILING_KINDS if kind in (word, f"{word}s", f"{word}es")]
        if not named:
            raise BoxsiftError(f"Cannot fail on {word!r}. Choose from {', '.join(_FAILING_KINDS)}.")
        kinds += named
    return tuple(dict.fromkeys(kinds))


def _checks(failing: Collection[str], given: dict[str, Any]) -> list[str]:
    """A gate runs no more than it needs, and never passes because its check was left out."""
    if named := words_in(given.get("checks")):
        for kind in set(failing) - {"problems"}:
            if not any(kind in CHECKS[check] for check in checks_named(named)):
                raise BoxsiftError(f"--fail-on {kind} needs a check that --checks leaves out.")
        return named
    with_files = [check for check, file in _FILES.items() if given.get(file)]
    return [*failing, *with_files] if failing else []


def _write_page(found: Audit, dataset: Dataset, folder: Path) -> Path:
    """Of all that `review` will show, with the findings of earlier checks that the folder kept."""
    from boxsift.report.audit import audit_page

    whole = with_states(replace(found, checks=read_audit(folder).checked()), folder)
    save_page(folder / PAGE_FILE, audit_page(whole, dataset))
    return folder / PAGE_FILE
