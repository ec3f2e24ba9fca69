"""Two equal samples, with a value and without, whose sides can be permuted fairly.

Frames of one group are alike, so a group gives at most one image to each side. A group that has
both kinds gives a pair, and a permutation can only swap that pair. The other groups are swapped
with each other.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Matched:
    rows: NDArray[np.int64]
    blocks: NDArray[np.int64]  # if the value makes no difference, a block's rows are exchangeable

    @property
    def size(self) -> int:
        """Of each side."""
        return len(self.rows) // 2


def matched_samples(
    rows: NDArray[np.int64], has_value: NDArray[np.bool_], groups: NDArray[np.int64],
    strata: NDArray[np.int64], most: int, random: np.random.Generator,
) -> Matched:  # fmt: skip
    """At most `most` a side, from `rows`. Each stratum gives both sides as many."""
    shuffled = random.permutation(rows)
    _, first, group = np.unique(groups[shuffled], return_index=True, return_inverse=True)
    stratum = np.unique(strata[shuffled[first]], return_inverse=True)[1]  # a group has only one
    fits = strata[shuffled] == strata[shuffled[first]][group]
    rows, group = shuffled[fits], group[fits]
    cells, at = np.unique(2 * group + has_value[rows], return_index=True)
    given = np.full((len(first), 2), -1)  # each group's row without the value, and with it
    given.flat[cells] = rows[at]
    is_mixed = (given >= 0).all(axis=1)

    luck = random.random(len(first))  # not `first`, which is earlier for a larger group

    def in_turn(side: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The groups of only that side, and for each its stratum and its turn in that."""
        pure = np.flatnonzero(~is_mixed & (given[:, side] >= 0))
        pure = pure[np.lexsort((luck[pure], stratum[pure]))]
        turn = np.arange(len(pure)) - np.searchsorted(stratum[pure], stratum[pure])
        return pure, stratum[pure] * len(first) + turn

    (others, other_turns), (own, own_turns) = in_turn(0), in_turn(1)
    _, of_others, of_own = np.intersect1d(other_turns, own_turns, return_indices=True)
    mixed = np.flatnonzero(is_mixed)
    pairs = np.column_stack([np.append(mixed, others[of_others]), np.append(mixed, own[of_own])])
    pairs = random.permutation(pairs)[:most]
    # Where values vary within groups, a large group is seldom all of the rarer one.
    size = np.ceil(np.log2(np.bincount(group))).astype(np.int64) * is_mixed.any()
    block = np.where(is_mixed, -1 - np.arange(len(first)), stratum * 64 + size)
    return Matched(given[pairs, [0, 1]].ravel(), block[pairs].ravel())
