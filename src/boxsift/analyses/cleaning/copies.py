"""Chooses which images of accepted duplicates go. Each that goes has a copy that stays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from boxsift.analyses.auditing.findings import images_of
from boxsift.analyses.cleaning.decisions import Decision


class Removal(NamedTuple):
    kept: str  # the copy that stays
    decision: Decision


def copies_to_remove(accepted: Sequence[Decision], splits: Mapping[str, str]) -> dict[str, Removal]:
    """`splits` has every image's. An image that one decision keeps, no other removes."""
    kept = {decision.choice for decision in accepted if decision.choice}
    chosen = set(kept)
    removed: dict[str, Removal] = {}
    # A person's own choices go first, and last the sets whose first image another would remove.
    spare = {image for decision in accepted for image in images_of(decision.finding)[1:]}
    for decision in sorted(
        accepted, key=lambda d: (not d.choice, images_of(d.finding)[0] in spare)
    ):
        present = [i for i in images_of(decision.finding) if i in splits and i not in removed]
        if not present:
            continue
        keeper = min(present, key=lambda image: (image != decision.choice, image not in kept))
        kept.add(keeper)
        removed |= {image: Removal(keeper, decision) for image in present if image not in kept}
    _refill_splits(removed, splits, chosen)
    return removed


def _refill_splits(
    removed: dict[str, Removal], splits: Mapping[str, str], chosen: set[str]
) -> None:
    """Where a split would lose half of its share, as when it is a copy of another, keep its copies.

    A test split is not drawn on, unless the other split would otherwise be empty.
    """
    before = Counter(splits.values())
    left = before - Counter(splits[image] for image in removed)
    copies: dict[str, list[str]] = {}
    for image, removal in removed.items():
        copies.setdefault(removal.kept, []).append(image)
    for split, size in sorted(before.items()):
        share = size * left.total() / len(splits)
        if left[split] >= share / 2:
            continue
        spare_test = left[split] > 0
        for keeper, others in list(copies.items()):
            own, heir = splits[keeper], next((i for i in others if splits[i] == split), None)
            if left[split] >= max(round(share), 1):
                break
            if heir is None or own == split or keeper in chosen or left[own] == 1:
                continue
            if own == "test" and spare_test:
                continue
            del copies[keeper]
            removed[keeper] = removed.pop(heir)
            copies[heir] = [keeper, *(image for image in others if image != heir)]
            removed |= {image: removed[image]._replace(kept=heir) for image in copies[heir]}
            left[split] += 1
            left[own] -= 1
        if not left[split]:  # Better a duplicate than no split.
            last = next(image for image in removed if splits[image] == split)
            copies[removed.pop(last).kept].remove(last)
            left[split] += 1
