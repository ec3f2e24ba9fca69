"""Finds files that hold the same picture, however it was resized, turned, cropped or saved."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.footage import CLOSE_SIDE, Footage
from boxsift.analyses.auditing.keeping import (
    Evidence,
    Neighbours,
    Removals,
    settle,
    settle_until_stable,
)
from boxsift.analyses.auditing.thresholds import Thresholds
from boxsift.progress import progress
from boxsift.statistics.blas import one_core_each
from boxsift.vision.copies.links import COPY_CORRELATION, Links
from boxsift.vision.copies.poses import TURNS, Poses, displacement

IDENTICAL, ALTERED = "identical file", "altered copy"
_SMALLEST_SEEN = 5 / CLOSE_SIDE  # of a picture's side; a smaller object may move unnoticed
_TRIED = 3  # of each picture's links
_SAME_FILE = Evidence(IDENTICAL, "the same bytes", 1.0)


def find_copies(footage: Footage, order: NDArray[np.int64], thresholds: Thresholds) -> Removals:
    """`order` lists the rows, those most worth keeping first."""
    of_row, pictures = footage.pictures.of_row, footage.pictures
    best = order[np.unique(of_row[order], return_index=True)[1]]  # the row for each picture
    distinct = order[best[of_row[order]] == order].tolist()
    judged: dict[tuple[int, int], Evidence | None] = {}
    rank = np.argsort(order)

    def judge_pairs(pairs: Sequence[tuple[int, int]]) -> None:
        if not (new := [pair for pair in pairs if pair not in judged]):
            return
        footage.align(new)
        with progress("Checking copies", len(new)) as advance:
            answers = one_core_each(lambda pair: _evidence(footage, thresholds, *pair), new)
            for pair, evidence in zip(new, answers, strict=True):
                judged[pair] = evidence
                advance(1)

    def judge(keeper: int, rows: list[int]) -> list[Evidence | None]:
        judge_pairs([(keeper, row) for row in rows])
        return [judged[keeper, row] for row in rows]

    def copies_among(picture_pairs: NDArray[np.int64]) -> NDArray[np.int64]:
        rows = order[np.sort(rank[best[picture_pairs]])]
        pairs = [(one, other) for one, other in rows.tolist()]
        judge_pairs(pairs)
        return rows[np.array([judged[pair] is not None for pair in pairs], bool)]

    def search(removals: Removals) -> NDArray[np.int64]:
        keepers = np.unique(of_row[[keeper for keeper, _ in removals.values()]])
        kept = np.setdiff1d(of_row, of_row[list(removals)])
        return copies_among(pictures.matcher.index.pairs(keepers, kept))

    neighbours = Neighbours(copies_among(_closest(pictures.links)))
    removals = settle_until_stable(lambda: settle(distinct, neighbours, judge), neighbours, search)
    # A copy of a frame may pass for a copy of the next frame too. It goes to the closer one.
    for (keeper, row), evidence in judged.items():
        may_move = row in removals and keeper not in removals
        if evidence and may_move and evidence.confidence > removals[row][1].confidence:
            removals[row] = keeper, evidence
    for row in np.flatnonzero(best[of_row] != np.arange(len(of_row))).tolist():
        twin = int(best[of_row[row]])
        removals[row] = removals.get(twin, (twin, _SAME_FILE))
    return removals


def _closest(links: Links) -> NDArray[np.int64]:
    """The pairs that may be copies and are among the closest for either of their pictures."""
    links = links.take(links.correlation >= COPY_CORRELATION)
    ends = links.pairs.ravel()
    order = np.lexsort((-links.correlation.repeat(2), ends))
    place = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    return links.pairs[np.unique(order[place < _TRIED] // 2)]


def _evidence(footage: Footage, thresholds: Thresholds, keeper: int, row: int) -> Evidence | None:
    found = footage.view(row, keeper)
    if not found or found.correlation < COPY_CORRELATION:
        return None
    sizes = footage.album.sizes_wh[[row, keeper]]
    may_be_a_frame = footage.is_filmed[row] and (sizes[0] == sizes[1]).all()
    if (
        may_be_a_frame
        and displacement(found.pose, TURNS[:1]) < 0.05
        and (footage.new_objects(row, keeper, found.pose) < _SMALLEST_SEEN).any()
    ):
        return None
    limit = thresholds.copy_change
    if footage.change(row, keeper, found.pose) > 1.3 * limit:  # which saves reading the files
        return None
    change = footage.change(row, keeper, found.pose, closely=True)
    if change > limit:
        return None
    how = _alterations(
        found.pose, *footage.pictures.sizes_wh[footage.pictures.of_row[[row, keeper]]]
    )
    return Evidence(ALTERED, how, 0.99 - 0.19 * change / max(limit, 1e-9))


def _alterations(pose: Poses, copy_wh: NDArray, kept_wh: NDArray) -> str:
    """What was done to the kept picture, in words. `pose` leads from the copy to it."""
    turn = int(np.abs(pose[:2, :2] - TURNS[:, :2, :2]).sum((1, 2)).argmin())
    rest = pose @ np.linalg.inv(TURNS[turn])
    degrees = np.degrees(np.arctan(np.sqrt(abs(rest[0, 1] * rest[1, 0] / rest[0, 0] / rest[1, 1]))))
    scales = np.linalg.norm(pose[:2, :2] * kept_wh[:, None] / copy_wh, axis=0)
    done = {
        "mirrored": np.linalg.det(TURNS[turn]) < 0,
        "turned": turn > 2,
        f"rotated by {degrees:.0f}°": degrees >= 0.5,
        "cropped": degrees < 0.5 and displacement(rest, TURNS[:1]) > 0.015,
        "resized": np.abs(scales - 1).max() > 0.02,
    }
    return " and ".join(word for word, is_so in done.items() if is_so) or "saved again"
