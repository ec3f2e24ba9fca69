"""What an audit found, with one finding for a label on which several checks agree."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from boxsift.analyses.auditing.findings import (
    KINDS,
    AnyFinding,
    Checked,
    Duplicate,
    Leak,
    Relabel,
    WrongBox,
    images_of,
    is_guess,
    kind_of,
)
from boxsift.analyses.result import Result, Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Problem
from boxsift.wording import counted

# Each check that can be asked for, and the kinds of finding that it gives.
CHECKS = {
    "duplicates": ("leaks", "duplicates"),
    "time-of-day": ("relabels",),
    "scene": ("relabels",),
    "attributes": ("relabels",),
    "boxes": ("boxes",),
}
NOUNS = {
    "leaks": "leak",
    "duplicates": "duplicate set",
    "relabels": "doubtful label",
    "boxes": "doubtful box",
}
NOT_ASKED = "it was not asked for"
_RULES_SHOWN, _EXAMPLES_SHOWN = 30, 3


@dataclass(frozen=True)
class Audit(Result):
    """`checks` has what each check gave, and `findings` all of that, merged and in order.

    Once the audit is stored in a `folder`, `states` says of each finding whether a person has
    accepted or rejected it.
    """

    images: int
    checks: Mapping[str, Checked] = field(repr=False)
    problems: tuple[Problem, ...] = field(default=(), repr=False)
    digests: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the readable images
    folder: Path | None = None
    states: Sequence[str] = field(default=(), repr=False)

    @cached_property
    def findings(self) -> list[AnyFinding]:
        return merged(self.checks.values())

    @property
    def leaks(self) -> list[Leak]:
        return [each for each in self.findings if isinstance(each, Leak)]

    @property
    def duplicates(self) -> list[Duplicate]:
        return [each for each in self.findings if isinstance(each, Duplicate)]

    @property
    def relabels(self) -> list[Relabel]:
        return [each for each in self.findings if isinstance(each, Relabel)]

    @property
    def boxes(self) -> list[WrongBox]:
        return [each for each in self.findings if isinstance(each, WrongBox)]

    @property
    def ran(self) -> dict[str, str]:
        """What each check looked at."""
        return {name: text for each in self.checks.values() for name, text in each.ran.items()}

    @property
    def skipped(self) -> dict[str, str]:
        """Why each of the others did not run."""
        found = {name: why for each in self.checks.values() for name, why in each.skipped.items()}
        return found | {name: NOT_ASKED for name in CHECKS if name not in self.checks}

    def standing(self, kind: str) -> list[AnyFinding]:
        """The findings of a kind that nobody has rejected."""
        return [f for f, state in self._stated() if state != "rejected" and kind_of(f) == kind]

    def was_checked(self, kind: str) -> bool:
        if kind == "duplicates" and not self.digests:
            return False  # without images, that check can find only leaks
        return any(each.ran for name, each in self.checks.items() if kind in CHECKS[name])

    def advice(self) -> list[str]:
        advice = []
        if leaks := self.standing("leaks"):
            held_out = Counter(split for _, split in _held_out(leaks))
            exposed = " and ".join(counted(n, f"{split} image") for split, n in held_out.items())
            advice.append(
                f"Mend {counted(len(leaks), 'leak')} between the splits before trusting a score: "
                f"another split holds a copy or a close relative of {exposed}."
            )
        if duplicates := self.standing("duplicates"):
            spare = {image for each in duplicates for image in images_of(each)[1:]}
            advice.append(
                f"Review {counted(len(duplicates), 'set')} of duplicates: keeping one image of "
                f"each would remove {len(spare):,} of {counted(self.images, 'image')}."
            )
        doubts = [
            counted(len(found), NOUNS[kind])
            for kind in ("relabels", "boxes")
            if (found := self.standing(kind))
        ]
        if doubts:
            advice.append(f"Look at {' and '.join(doubts)}, the most confident first.")
            if any(map(is_guess, self.standing("relabels") + self.standing("boxes"))):
                advice[-1] += " Often the check is wrong and not the label, so accept none unseen."
        return advice

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, list[Any]] = {kind: [] for kind in KINDS}
        for finding, state in self._stated():
            values = msgspec.structs.asdict(finding) | {"state": state}
            found[kind_of(finding)].append(
                {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}
            )
        return {
            "images": self.images,
            **found,
            "problems": [asdict(problem) for problem in self.problems],
            "checks": {"ran": self.ran, "skipped": self.skipped},
            "out": self.folder and str(self.folder),
        }

    def tables(self) -> list[Table]:
        tables = [self._summary(), *self._examples()]
        tables.append(Table("Checked", ["", ""], list(self.ran.items())))
        if skipped := self.skipped:
            tables.append(Table("Not checked", ["", ""], list(skipped.items())))
        return tables + problem_tables(self.problems)

    def _stated(self) -> Iterable[tuple[AnyFinding, str]]:
        return zip(self.findings, self.states or ["open"] * len(self.findings), strict=True)

    def _summary(self) -> Table:
        rules: dict[tuple[str, str], Counter[str]] = {}
        for finding, state in self._stated():
            rules.setdefault((kind_of(finding), finding.rule), Counter())[state] += 1
        decided = ["accepted", "rejected"] if set(self.states) - {"open"} else []
        rows = [
            [kind, rule, f"{states.total():,}", *(f"{states[state]:,}" for state in decided)]
            for (kind, rule), states in list(rules.items())[:_RULES_SHOWN]
        ]
        title = f"{counted(len(self.findings), 'finding')} in {counted(self.images, 'image')}"
        return Table(title, ["kind", "rule", "findings", *decided], rows, "\n".join(self.advice()))

    def _examples(self) -> list[Table]:
        rows = [
            [NOUNS[kind], images_of(finding)[0], finding.reason]
            for kind in KINDS
            for finding in self.standing(kind)[:_EXAMPLES_SHOWN]
        ]
        return [Table("The first of each kind", ["", "image", "reason"], rows)] if rows else []


def merged(checks: Iterable[Checked]) -> list[AnyFinding]:
    """By kind, the most confident first."""
    findings: list[AnyFinding] = []
    labels: dict[tuple[str, str], list[Relabel]] = {}
    for finding in (each for checked in checks for each in checked.findings):
        if isinstance(finding, Relabel):
            labels.setdefault((finding.image, finding.attribute), []).append(finding)
        else:
            findings.append(finding)
    findings += map(_one_relabel, labels.values())
    order = list(KINDS)
    return sorted(findings, key=lambda each: (order.index(kind_of(each)), -each.confidence))


def _one_relabel(findings: list[Relabel]) -> Relabel:
    """The most confident suggestion, with the evidence of all."""
    first, *others = sorted(findings, key=lambda each: (each.new is None, -each.confidence))
    agreeing = [first, *(each for each in others if each.new in (first.new, None))]
    reasons = [each.reason for each in agreeing]
    reasons += [
        f"Another check suggests {each.new}: {each.reason}"
        for each in others
        if each not in agreeing
    ]
    return msgspec.structs.replace(
        first,
        reason=" ".join(dict.fromkeys(reasons)),
        confidence=max(each.confidence for each in agreeing),
    )


def _held_out(leaks: Sequence[AnyFinding]) -> list[tuple[str, str]]:
    pairs = {
        pair
        for leak in leaks
        if isinstance(leak, Leak)
        for pair in zip(leak.images, leak.splits, strict=True)
    }
    return sorted((pair for pair in pairs if pair[1] != "train"), key=lambda pair: pair[1] != "val")
