"""Gives each set of images that must stay together one split, its home.

A test image never moves: it is removed if its set's home is elsewhere. No split is emptied.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_TIES = ("train", "val", "test")


@dataclass(frozen=True)
class Homes:
    homes: list[str | None]  # None for a set that cannot be mended without emptying a split
    test_is_fixed: bool  # if so, the other images of a set at home in test are removed, not moved


def choose_homes(
    sets: Sequence[Counter[str]], chosen: Sequence[str | None], sizes: Counter[str]
) -> Homes:
    """`sets` count each set's images by split, `sizes` the whole dataset's.

    `chosen` are the homes that a person asked for. The test split stays exactly as it is, so that
    earlier scores on it still compare, unless that would cost another split half of its images.
    """
    cost: Counter[str] = Counter()
    for images, choice in zip(sets, chosen, strict=True):
        if images["test"] and choice in (None, "test"):
            cost.update(images)
    test_is_fixed = all(2 * cost[split] <= size for split, size in sizes.items() if split != "test")
    plan = _Plan(sets, sizes, test_is_fixed)
    free = []
    for number, (images, choice) in enumerate(zip(sets, chosen, strict=True)):
        fixed = choice or ("test" if test_is_fixed and images["test"] else None)
        plan.put(number, fixed or max(_TIES, key=images.__getitem__))
        free += [] if fixed else [number]
    for split in sorted(sizes, key=lambda split: (sizes[split], split)):
        plan.fill(split, free)
    plan.spare_empty_splits()
    return Homes(plan.homes, test_is_fixed)


class _Plan:
    def __init__(
        self, sets: Sequence[Counter[str]], before: Counter[str], test_is_fixed: bool
    ) -> None:
        self.sets, self.before, self.test_is_fixed = sets, before, test_is_fixed
        self.homes: list[str | None] = [None] * len(sets)
        self.sizes = before.copy()

    def put(self, number: int, home: str | None) -> None:
        self.sizes.subtract(self._outcome(number, self.homes[number]))
        self.sizes.update(self._outcome(number, home))
        self.homes[number] = home

    def fill(self, split: str, free: Sequence[int]) -> None:
        """Bring sets to the split until it has its old share, from splits that have too many.

        Those with most of their images already there come first, so that few images move.
        """
        near = [number for number in free if self.sets[number][split]]
        near.sort(key=lambda number: -self.sets[number][split] / self.sets[number].total())
        for number in near:
            if self.sizes[split] >= self._share(split):
                return
            home = self.homes[number] or split
            self.put(number, split)
            if self.sizes[split] > self._share(split) or self.sizes[home] < self._share(home):
                self.put(number, home)
        # No set that is left fits exactly, so take the best ones while they are an improvement.
        for number in sorted(near, key=lambda number: self._misfit_with(number, split)):
            is_short = self.sizes[split] < self._share(split)
            if is_short and self._misfit_with(number, split) < self._misfit():
                self.put(number, split)

    def spare_empty_splits(self) -> None:
        """Leave a set as it is where a split has nothing else."""
        while empty := [split for split in self.before if not self.sizes[split]]:
            held = [n for n, images in enumerate(self.sets) if images[empty[0]] and self.homes[n]]
            self.put(max(held, key=lambda number: self.sets[number][empty[0]]), None)

    def _outcome(self, number: int, home: str | None) -> dict[str, int]:
        images = self.sets[number]
        if home is None:
            return images
        if home == "test":
            return {home: images["test"] if self.test_is_fixed else images.total()}
        return {home: images.total() - images["test"]}

    def _share(self, split: str) -> float:
        """A fixed test split loses nothing, so the others share what is left between them."""
        peers = [
            other
            for other in self.before
            if not self.test_is_fixed or (other == "test") == (split == "test")
        ]
        now, before = (sum(sizes[each] for each in peers) for sizes in (self.sizes, self.before))
        return self.before[split] * now / before

    def _misfit(self) -> tuple[int, float]:
        empty = sum(not self.sizes[split] for split in self.before)
        off = sum(abs(self.sizes[split] - self._share(split)) for split in self.before)
        return empty, round(off, 6)

    def _misfit_with(self, number: int, split: str) -> tuple[int, float]:
        home = self.homes[number]
        self.put(number, split)
        misfit = self._misfit()
        self.put(number, home)
        return misfit
