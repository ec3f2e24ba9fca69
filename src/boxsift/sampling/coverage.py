"""Chooses the images that together cover the most, within a budget.

Images supply *cells*, such as the buses of one kind of scene. A set is worth the sum over cells of
`demand * log(1 + supply)`, since AP grows about as the logarithm of a class's examples. That sum is
submodular, so taking the best image each time comes close to the best set, and an image's gain can
only fall: it need be worked out again only when it reaches the top of the queue.
"""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Coverage:
    supply: csr_array  # images x cells
    demand: NDArray[np.float64]  # the weight of each cell
    groups: NDArray[np.int64]  # an image supplies less the more of its group are already taken
    files: NDArray[np.int64]  # equal for identical files
    pictures: NDArray[np.int64]  # equal for those, and for near copies

    def choose(
        self,
        candidates: NDArray[np.int64],
        budget: int,
        costs: NDArray[np.int64] | None = None,
        owned: NDArray[np.int64] | None = None,
    ) -> NDArray[np.int64]:
        """Rows of `candidates`, best first; of equals, the earlier. Each costs 1, or its `costs`.

        It stops when no other fits the budget. A copy of a picture that is taken, or `owned`
        already, is taken only when nothing else fits. What costs nothing is never taken.
        """
        supply = self.supply
        supply.sum_duplicates()
        costs = np.ones(supply.shape[0], np.int64) if costs is None else costs.astype(np.int64)
        return _greedy(
            supply.indptr.astype(np.int64), supply.indices.astype(np.int64),
            supply.data.astype(np.float64), self.demand.astype(np.float64),
            np.array([self.groups, self.files, self.pictures], np.int64), costs,
            np.empty(0, np.int64) if owned is None else owned.astype(np.int64),
            candidates[costs[candidates] > 0].astype(np.int64), int(budget),
        )  # fmt: skip


@njit(cache=True, nogil=True)
def _greedy(
    starts: Any, cells: Any, amounts: Any, demand: Any, ties: Any, costs: Any, owned: Any,
    candidates: Any, budget: int,
) -> Any:  # fmt: skip
    groups, files, pictures = ties[0], ties[1], ties[2]
    held, taken = np.ones(len(demand)), np.zeros((3, ties.max() + 1), np.int64)
    of_group, of_file, of_picture = taken[0], taken[1], taken[2]

    def standing(place: int) -> tuple[int, int, float, int]:
        row, gain = candidates[place], 0.0
        novelty = (1 + of_group[groups[row]]) ** -0.5
        for at in range(starts[row], starts[row + 1]):
            gain += demand[cells[at]] * np.log1p(novelty * amounts[at] / held[cells[at]])
        return of_file[files[row]], of_picture[pictures[row]], -gain / costs[row], place

    def take(row: int) -> None:
        novelty = (1 + of_group[groups[row]]) ** -0.5
        for at in range(starts[row], starts[row + 1]):
            held[cells[at]] += novelty * amounts[at]
        of_group[groups[row]] += 1
        of_file[files[row]] += 1
        of_picture[pictures[row]] += 1

    for row in owned:
        take(row)
    queue = [standing(place) for place in range(len(candidates))]
    heapq.heapify(queue)
    chosen, count = np.empty(len(candidates), np.int64), 0
    while len(queue) and budget > 0:
        place = heapq.heappop(queue)[3]
        row = candidates[place]
        if costs[row] > budget:
            continue
        now = standing(place)
        if len(queue) and now > queue[0]:
            heapq.heappush(queue, now)
            continue
        take(row)
        chosen[count] = row
        count += 1
        budget -= costs[row]
    return chosen[:count]
