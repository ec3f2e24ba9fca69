"""An audit's finding, in the report and the review page alike: its words, and what to picture."""

import math
from collections import Counter

from boxsift.analyses.auditing.findings import (
    AnyFinding,
    Duplicate,
    Leak,
    Relabel,
    WrongBox,
    is_guess,
)
from boxsift.report.pictures import Region, Size, in_turn
from boxsift.wording import counted

_CONTEXT, _SMALLEST_VIEW = 3, 96  # a close-up is this many boxes across, and at least these pixels


def title(finding: AnyFinding) -> str:
    if isinstance(finding, Duplicate):
        return f"{counted(len(finding.images), 'image')} alike"
    if isinstance(finding, Leak):
        sizes = Counter(finding.splits)
        return " + ".join(f"{sizes[split]:,} {split}" for split in sorted(sizes, key=_split_order))
    if isinstance(finding, Relabel):
        change = f"{finding.attribute}: {finding.old or 'no value'} → {finding.new or 'unknown'}"
    elif finding.fault == "wrong class":
        change = f"{finding.old_class} → {finding.new_class or 'unknown'}"
    else:
        change = f"{finding.old_class or finding.new_class or 'ignore region'}: {finding.fault}"
    return f"{change}?" if is_guess(finding) else change


def suggestion(finding: AnyFinding) -> str:
    """What accepting it does."""
    if isinstance(finding, Duplicate):
        return f"Keep one image and remove {counted(len(finding.images) - 1, 'other')}."
    if isinstance(finding, Leak):
        if "test" in finding.splits:
            return "Leave these images in one split: test, if the others can spare theirs."
        return "Move these images into one split, chosen on export to keep the splits' shares."
    if isinstance(finding, Relabel):
        name, new = finding.attribute, finding.new
        return f"Set {name} to {new}." if new else f"Leave {name} without a value."
    if finding.fault == "out of frame":
        return f"{'Clip' if finding.new else 'Remove'} the box, as every export does in any case."
    if finding.new is None:
        return "Remove the box."
    if finding.old is None:
        return f"Add the box, as {finding.new_class}."
    is_reclassed = finding.new_class not in (None, finding.old_class)
    return f"Change the class to {finding.new_class}." if is_reclassed else "Move the box."


def pictured(finding: AnyFinding, most: int) -> list[str]:
    """The images to show. A leak's are taken from its splits in turn, so that each is seen."""
    if isinstance(finding, Relabel | WrongBox):
        return [finding.image]
    if isinstance(finding, Duplicate):
        return list(finding.images[:most])
    by_split: dict[str, list[str]] = {}
    for image, split in zip(finding.images, finding.splits, strict=True):
        by_split.setdefault(split, []).append(image)
    return in_turn(by_split[split] for split in sorted(by_split, key=_split_order))[:most]


def zoom_region(finding: WrongBox, size_wh: Size) -> Region | None:
    """A close-up of the old and the suggested box, unless that would be most of the image."""
    boxes = [box for box in (finding.old, finding.new) if box]
    width, height = size_wh
    if not (boxes and width and height):
        return None
    x1, y1 = (min(box[at] for box in boxes) for at in (0, 1))
    x2, y2 = (max(box[at] for box in boxes) for at in (2, 3))
    across = max(_CONTEXT * (x2 - x1), _CONTEXT * (y2 - y1) * 4 / 3, _SMALLEST_VIEW)
    if across > 0.75 * max(width, height):
        return None
    wide, high = min(math.ceil(across), width), min(math.ceil(across * 3 / 4), height)
    left = round(min(max((x1 + x2 - wide) / 2, 0), width - wide))
    top = round(min(max((y1 + y2 - high) / 2, 0), height - high))
    return left, top, left + wide, top + high


def _split_order(split: str) -> tuple[bool, bool]:
    return split != "train", split != "val"
