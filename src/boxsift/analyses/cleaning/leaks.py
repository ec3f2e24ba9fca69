"""Mends accepted leaks, by bringing the images of each into one split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from boxsift.analyses.auditing.findings import Duplicate, Leak, images_of
from boxsift.analyses.cleaning.decisions import Decision
from boxsift.analyses.cleaning.homes import choose_homes
from boxsift.wording import counted


@dataclass
class Mending:
    """`fates` has the split that each affected image moves to, or None if it is removed."""

    fates: dict[str, tuple[str | None, Decision]] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)  # of every image in a mended set
    unmended: int = 0  # accepted leaks that remain
    notes: list[str] = field(default_factory=list)


def mend_leaks(
    decisions: Sequence[Decision], splits: Mapping[str, str], groups: Iterable[Sequence[str]]
) -> Mending:
    """`splits` has that of every image that is still in the dataset."""
    accepted = [d for d in decisions if d.state == "accepted" and isinstance(d.finding, Leak)]
    if not accepted:
        return Mending()
    sets, reasons = _leaking_sets(accepted, decisions, splits, groups)
    counts = [Counter(splits[image] for image in images) for images in sets]
    chosen = [
        next((each.choice for each in reversed(own) if count[each.choice or ""]), None)
        for own, count in zip(reasons, counts, strict=True)
    ]
    plan = choose_homes(counts, chosen, Counter(splits.values()))
    mending = Mending()
    for images, own, home in zip(sets, reasons, plan.homes, strict=True):
        if home is None:
            mending.unmended += len(own)
            continue
        mending.homes |= dict.fromkeys(images, home)
        direct = {image: decision for decision in own for image in images_of(decision.finding)}
        for image in images:
            if splits[image] != home:
                goes = splits[image] == "test" or (home == "test" and plan.test_is_fixed)
                mending.fates[image] = None if goes else home, direct.get(image, own[0])
    if mending.unmended:
        mending.notes.append(
            f"{counted(mending.unmended, 'accepted leak')} could not be mended without emptying a "
            "split. Add images from other clips or places, or let `boxsift split` cut one long "
            "recording by time."
        )
    return mending


def _leaking_sets(
    accepted: Sequence[Decision],
    decisions: Sequence[Decision],
    splits: Mapping[str, str],
    groups: Iterable[Sequence[str]],
) -> tuple[list[list[str]], list[list[Decision]]]:
    """The images that must share a split, and the accepted leaks of each such set."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet()

    def join(images: Sequence[str]) -> None:
        for image in images:
            joined.add(image)
            joined.merge(images[0], image)

    related = list(groups)
    for decision in decisions:
        if isinstance(decision.finding, Duplicate | Leak) and decision.state != "rejected":
            (join if decision.state == "accepted" else related.append)(decision.finding.images)
    # An image takes along its relatives in its own split, or the move would make a new leak.
    for images in related:
        for split in {splits[image] for image in images if image in splits}:
            join([image for image in images if splits.get(image) == split])

    by_root = defaultdict(list)
    for decision in accepted:
        by_root[joined[images_of(decision.finding)[0]]].append(decision)
    sets, reasons = [], []
    for root, own in by_root.items():
        images = sorted(image for image in joined.subset(root) if image in splits)
        if len({splits[image] for image in images}) > 1:
            sets.append(images)
            reasons.append(own)
    return sets, reasons
