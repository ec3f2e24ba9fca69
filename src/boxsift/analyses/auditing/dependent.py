"""Finds frames that depend on each other, by the rules of the domain thesis's Table 5."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.footage import Footage
from boxsift.analyses.auditing.keeping import (
    Evidence,
    Neighbours,
    Removals,
    settle,
    settle_until_stable,
)
from boxsift.analyses.auditing.similarity import Similarity
from boxsift.analyses.auditing.thresholds import Thresholds
from boxsift.analyses.auditing.vocabulary import NIGHT, times_of_day
from boxsift.experiments.places import Places, Reach, Rows
from boxsift.statistics.components import members
from boxsift.statistics.neighbours import close_pairs

SPOT, MOMENT, ALIKE = "same spot", "same moment", "near duplicate"
RIDE, RIDE_ALIKE = "same stretch of a ride", "alike within a ride"
_MOST_NEIGHBOURS = 16
_NIGHT_GREY = 50  # the mean grey level below which an image is taken for night


class Rules:
    """Once they are applied, `is_fixed` marks the rows that are of a fixed camera or a video."""

    def __init__(
        self, footage: Footage, places: Places, similarity: Similarity | None, limits: Thresholds
    ) -> None:
        self._footage, self._places, self._limits = footage, places, limits
        self._similarity = similarity
        self._ride = footage.album.dataset.group_codes()
        self._rides = members(self._ride)
        self._reaches = {
            MOMENT: Reach(limits.same_moment_metres, limits.same_moment_seconds),
            SPOT: Reach(limits.same_spot_metres, limits.same_spot_seconds),
            RIDE: Reach(limits.ride_metres, limits.ride_seconds),
        }
        self._is_filmed = self.is_fixed = np.ones(len(footage.album), bool)

    def apply(self, order: Sequence[int]) -> Removals:
        """`order` lists the rows to look at, those most worth keeping first.

        A fixed camera is known by the frames that are kept, so that the rules would say the same
        of the cleaned dataset.
        """
        rows = np.array(order)
        self._find_fixed_cameras(rows)
        while True:
            removals, was_fixed = self._settle(rows), self.is_fixed
            self._find_fixed_cameras(rows[~np.isin(rows, list(removals))])
            if (self.is_fixed == was_fixed)[rows].all():
                return removals

    def _find_fixed_cameras(self, kept: Rows) -> None:
        """They only ever get fewer, so that `apply` ends."""
        limits = self._limits
        is_crowded = self._places.crowded(kept, limits.same_spot_metres, limits.fixed_camera_images)
        self._is_filmed = self._is_filmed & self._footage.filmed_among(kept)
        self.is_fixed = self.is_fixed & (self._is_filmed | is_crowded)

    def _settle(self, rows: Rows) -> Removals:
        # Links join pictures, and any one of a picture's rows may be the one that is left.
        linked = self._row_of_pictures(rows)[self._footage.links.pairs]

        def search(removals: Removals) -> Rows:
            return self._alike_pairs(rows[~np.isin(rows, list(removals))])

        neighbours = Neighbours(np.r_[linked[(linked >= 0).all(1)], search({})])
        return settle_until_stable(
            lambda: settle(rows.tolist(), neighbours, self._judge, self._in_reach),
            neighbours,
            search,
        )

    def _alike_pairs(self, kept: Rows) -> Rows:
        """Pairs of `kept` that the rules on looks may fire on, besides those that are linked."""
        footage, similarity = self._footage, self._similarity
        if not similarity:
            return np.zeros((0, 2), np.int64)
        kept = kept[~footage.is_blank[kept]]
        stills, least = kept[~self._is_filmed[kept]], similarity.threshold(self._limits.similarity)
        pairs = stills[close_pairs(similarity.vectors[stills], least, _MOST_NEIGHBOURS)[0]]
        # A fixed camera's frames are all alike, and its links pair the closest. A frame that has
        # lost a partner has room for another.
        row_of, links = self._row_of_pictures(kept[self._is_filmed[kept]]), footage.links.pairs
        bereft = np.unique(links[(row_of[links] >= 0) & (row_of[links[:, ::-1]] < 0)])
        if len(bereft):
            frames = footage.pictures.matcher.index.pairs(bereft, np.flatnonzero(row_of >= 0))
            pairs = np.r_[pairs, row_of[frames]]
        footage.align(pairs.tolist())
        return pairs

    def _row_of_pictures(self, rows: Rows) -> Rows:
        """For each picture the one of `rows` that holds it, or -1."""
        row_of = np.full(len(self._footage.pictures), -1)
        row_of[self._footage.pictures.of_row[rows]] = rows
        return row_of

    def _in_reach(self, row: int) -> Iterable[int]:
        yield from self._places.around(row, self._reaches[MOMENT]).tolist()
        if self.is_fixed[row]:
            return
        yield from self._places.around(row, self._reaches[SPOT]).tolist()
        ride = self._rides[self._ride[row]]
        if len(ride) > 1:
            near = self._places.around(row, self._reaches[RIDE])
            yield from near[self._ride[near] == self._ride[row]].tolist()
            if self._similarity:
                least = min(self._limits.ride_similarity, self._limits.ride_similarity_night)
                ride = ride[~self.is_fixed[ride]]
                cosines = self._similarity.vectors[ride] @ self._similarity.vectors[row]
                yield from ride[cosines >= self._similarity.threshold(least)].tolist()

    def _judge(self, keeper: int, rows: list[int]) -> list[Evidence | None]:
        return [self._by_place(keeper, row) or self._by_looks(keeper, row) for row in rows]

    def _by_place(self, keeper: int, row: int) -> Evidence | None:
        metres, seconds = self._places.apart(keeper, row)
        is_moving = not (self.is_fixed[keeper] or self.is_fixed[row])
        for rule, applies, confidence in (
            (MOMENT, True, 0.7),
            (SPOT, is_moving, 0.6),
            (RIDE, is_moving and self._ride[keeper] == self._ride[row], 0.4),
        ):
            if applies and self._places.within(keeper, row, self._reaches[rule]):
                return Evidence(rule, f"{metres:,.1f} m and {seconds:,.0f} s apart", confidence)
        return None

    def _by_looks(self, keeper: int, row: int) -> Evidence | None:
        footage, limits, pair = self._footage, self._limits, [keeper, row]
        if not self._similarity or footage.is_blank[pair].any():
            return None
        cosine = float(self._similarity.vectors[keeper] @ self._similarity.vectors[row])
        is_night = self._is_night[pair].any()
        in_ride = limits.ride_similarity_night if is_night else limits.ride_similarity
        is_alike = cosine >= self._similarity.threshold(limits.similarity)
        is_alike_in_ride = cosine >= self._similarity.threshold(in_ride)
        is_alike_in_ride &= self._ride[keeper] == self._ride[row]
        if not (is_alike or is_alike_in_ride):
            return None
        is_fixed = self.is_fixed[pair].any()
        if is_alike or is_fixed:
            footage.align([pair])
        if is_fixed and not footage.nothing_moved(keeper, row):
            return None
        # Embeddings put dark or empty frames close together, so the pixels must agree as well.
        view = footage.view(row, keeper) if is_alike else None
        figures = f"cosine {cosine:.3f}"
        if view and view.view >= limits.same_view:
            return Evidence(ALIKE, figures, 0.78 * min(cosine, 1))
        night = " at night" if is_night else ""
        return Evidence(RIDE_ALIKE, figures + night, 0.5 * cosine) if is_alike_in_ride else None

    @cached_property
    def _is_night(self) -> NDArray[np.bool_]:
        """By any attribute that says so, or by the pixels."""
        dataset, pictures = self._footage.album.dataset, self._footage.pictures
        is_dark = pictures.thumbnails.mean((1, 2))[pictures.of_row] < _NIGHT_GREY
        for labels in times_of_day(dataset):
            is_dark |= labels.meanings == NIGHT
        return is_dark
