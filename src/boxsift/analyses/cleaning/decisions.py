"""What a person decided about a finding, and which finding of a later audit that applies to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal

import msgspec
import numpy as np

from boxsift.analyses.auditing.findings import AnyFinding, Duplicate, Leak, Relabel, WrongBox, Xyxy
from boxsift.formats.shapes import overlaps

State = Literal["open", "accepted", "rejected"]
SAME_OBJECT = 0.5  # the IoU from which two boxes are taken to be round one object


class Decision(msgspec.Struct, frozen=True):
    """`finding` is as it was shown, so that a later audit cannot alter what was agreed to.

    `choice` takes the place of the suggestion: the image to keep of some duplicates, the split for
    the images of a leak, an attribute's value, or a box's class.
    """

    state: State
    finding: AnyFinding
    choice: str | None = None


def identity(finding: AnyFinding) -> Hashable:
    """What a finding is about, whatever its rule, score, wording, order or suggestion."""
    if isinstance(finding, Duplicate | Leak):
        return type(finding), frozenset(finding.images)
    if isinstance(finding, Relabel):
        return Relabel, finding.image, finding.attribute, finding.old
    corners = tuple(round(corner, 1) for corner in finding.old or finding.new or ())
    return WrongBox, finding.image, finding.fault, finding.old_class, corners


def standing(
    findings: Sequence[AnyFinding], history: Iterable[Decision]
) -> tuple[list[Decision], list[Decision]]:
    """The last decision on each finding, and those on findings that are gone."""
    latest: dict[Hashable, Decision] = {}
    for decision in history:
        key = identity(decision.finding)
        latest.pop(key, None)  # so that the dictionary stays in the order of time
        latest[key] = decision
    keys = [identity(finding) for finding in findings]
    found = [latest.get(key) for key in keys]
    for key in keys:
        latest.pop(key, None)

    # Another model puts a missing box a few pixels away, and it is still the same object.
    undecided: dict[str, dict[int, Xyxy]] = defaultdict(dict)
    for number, finding in enumerate(findings):
        if found[number] is None and (added := _added_box(finding)):
            undecided[added[0]][number] = added[1]
    gone = []
    for decision in reversed(latest.values()):
        if (added := _added_box(decision.finding)) and (near := undecided.get(added[0])):
            ious = overlaps(np.array([added[1]]), np.array(list(near.values())))[0]
            if ious.max() >= SAME_OBJECT:
                number = list(near)[ious.argmax()]
                found[number] = decision
                del near[number]
                continue
        if decision.state != "open":
            gone.append(decision)
    decisions = [
        decision
        if decision and decision.state == "accepted"
        else Decision(decision.state if decision else "open", finding)
        for finding, decision in zip(findings, found, strict=True)
    ]
    return decisions, gone


def _added_box(finding: AnyFinding) -> tuple[str, Xyxy] | None:
    if isinstance(finding, WrongBox) and finding.old is None and finding.new is not None:
        return finding.image, finding.new
    return None
