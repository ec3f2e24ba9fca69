"""What a check finds. Images are named by their path in the dataset, and boxes are pixel `xyxy`.

These are stored with an audit's results, so a change to a field needs a new format version.
"""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

Xyxy = tuple[float, float, float, float]
BoxFault = Literal["empty", "repeated", "out of frame", "missing", "misplaced", "wrong class"]
ABSENT = "the images are absent"  # why a check could not run
TWO_CLASSES, BY_CLASSIFIER = "one box in two classes", "pixels contradict the label"  # rules


class Finding(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    rule: str  # a short, fixed name for the rule that fired, such as "identical file"
    reason: str  # one sentence for a person, with the figures behind it
    confidence: float  # from 0 to 1; it orders the findings of one kind


class Duplicate(Finding, frozen=True, kw_only=True, tag="duplicate"):
    """Copies of one picture, or frames that depend on each other. The first is the one to keep."""

    images: tuple[str, ...]


class Leak(Finding, frozen=True, kw_only=True, tag="leak"):
    """Images that belong together, and are in several splits. `splits` has one for each image."""

    images: tuple[str, ...]
    splits: tuple[str, ...]


class Relabel(Finding, frozen=True, kw_only=True, tag="relabel"):
    image: str
    attribute: str
    old: str | None
    new: str | None  # None where the old value is wrong and the right one is not known


class WrongBox(Finding, frozen=True, kw_only=True, tag="box"):
    """`old` is None for a box to add, and `new` for a box to remove."""

    image: str
    fault: BoxFault
    old: Xyxy | None
    old_class: str | None
    new: Xyxy | None
    new_class: str | None


AnyFinding = Duplicate | Leak | Relabel | WrongBox
# The gravest first, under the names that they have in JSON and in options.
KINDS = {"leaks": Leak, "duplicates": Duplicate, "relabels": Relabel, "boxes": WrongBox}
_KIND_NAMES = {kind: name for name, kind in KINDS.items()}


def kind_of(finding: AnyFinding) -> str:
    return _KIND_NAMES[type(finding)]


def is_guess(finding: AnyFinding) -> bool:
    """Whether its rule is too often wrong for the finding to be accepted unseen."""
    if isinstance(finding, WrongBox):
        by_detector = finding.fault in ("missing", "misplaced", "wrong class")
        return by_detector or finding.rule == TWO_CLASSES
    return finding.rule == BY_CLASSIFIER or finding.rule.endswith("on the map")


def images_of(finding: AnyFinding) -> tuple[str, ...]:
    return finding.images if isinstance(finding, Duplicate | Leak) else (finding.image,)


@dataclass(frozen=True)
class Checked:
    """What some checks gave. `ran` says what each looked at, and `skipped` why it could not run."""

    findings: list[AnyFinding] = field(default_factory=list)
    ran: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: "Checked") -> "Checked":
        findings = self.findings + other.findings
        return Checked(findings, self.ran | other.ran, self.skipped | other.skipped)
