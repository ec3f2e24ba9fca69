"""Every pair of vectors whose cosine reaches a threshold, without taking every product.

Each vector gets a bit for each of 1,024 random planes through the vectors' mean: the side that it
is on. Two vectors differ in a binomial number of bits, with their angle over pi as the chance
(Charikar, 2002). Pairs that differ in too many are dropped, and the rest are checked exactly.
Whatever the data, a pair at the threshold is lost once in 5,000 times, and a closer one less often.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

from boxsift.cores import stretches
from boxsift.progress import progress
from boxsift.statistics.blas import one_core_each

_WORDS, _FIRST_WORDS = 16, 4  # of 64 bits; all pairs are tested on the first few
_MISS = 1e-4  # for each of the two tests
_ANGLES = 512  # steps from 0 to pi
_TILE = 512


def close_pairs(
    vectors: NDArray[np.floating], threshold: float, most: int | None = None
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Pairs of rows, n x 2 with the lower first, and their cosines.

    With `most`, no more than that many pairs a vector are given in all, which bounds time and
    memory where thousands are alike. A vector of zeros, or with a NaN, has no neighbours.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    rows = np.flatnonzero(np.isfinite(lengths) & (lengths > 0))
    if len(rows) < 2 or threshold > 1:
        return np.zeros((0, 2), np.int32), np.zeros(0, np.float32)
    bits, radii = _sketch(vectors, lengths, rows)
    # Vectors far from the mean make a small angle there, and may be held to fewer bits.
    order = np.argsort(radii, kind="stable")
    rows, bits, radii = rows[order], bits[order], radii[order]
    padded = np.zeros((-(-len(rows) // _TILE) * _TILE, _FIRST_WORDS), np.uint64)
    padded[: len(rows)] = bits[:, :_FIRST_WORDS]
    leading = padded.reshape(-1, _TILE, _FIRST_WORDS).swapaxes(1, 2).copy()

    tiles = stretches(len(rows), _TILE)
    inner, outer = radii[::_TILE], radii[[tile.stop - 1 for tile in tiles]]
    limits = np.c_[_bits_allowed(64 * _FIRST_WORDS), _bits_allowed(64 * _WORDS)]
    least = threshold - 2e-6  # so that rounding loses no equal vectors at a threshold of 1
    data = vectors, rows, 1 / lengths[rows], leading, bits

    def search(tile: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        room = 2 - 2 * least - (inner[tile:] - outer[tile]).clip(0) ** 2
        sine = np.sqrt(room[room >= 0] / (4 * inner[tile] * inner[tile:][room >= 0] + 1e-12))
        steps = np.ceil(2 * np.arcsin(sine.clip(max=1)) / np.pi * _ANGLES).astype(int)
        allowed = limits[steps.clip(max=_ANGLES)]
        quota = np.full(_TILE, len(rows) if most is None else most)
        found, cosines = [], []
        pairs, values = np.empty((2 * _TILE**2, 2), np.int32), np.empty(2 * _TILE**2, np.float32)
        done = 0
        while done < len(allowed):
            done, count = _scan(*data, tile, allowed, done, least, quota, pairs, values)
            found.append(pairs[:count].copy())
            cosines.append(values[:count].copy())
        return np.concatenate(found), np.concatenate(cosines)

    parts = []
    with progress("Finding neighbours", len(tiles) * (len(tiles) + 1) // 2) as advance:
        for tile, part in enumerate(one_core_each(search, range(len(tiles)))):
            parts.append(part)
            advance(len(tiles) - tile)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _sketch(
    vectors: NDArray[np.float32], lengths: NDArray[np.float32], rows: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
    """Each unit vector's bits, and its distance from their mean."""
    some = rows[:: len(rows) // 4096 + 1]
    mean = (vectors[some] / lengths[some, None]).mean(0)
    planes = np.random.default_rng(0).standard_normal((len(mean), 64 * _WORDS), np.float32)
    bits, radii = np.empty((len(rows), _WORDS), np.uint64), np.empty(len(rows))

    def fill(part: slice) -> None:
        centred = vectors[rows[part]] / lengths[rows[part], None] - mean
        bits[part] = np.packbits(centred @ planes > 0, axis=1).view(np.uint64)
        radii[part] = np.sqrt(np.einsum("nd,nd->n", centred, centred))

    list(one_core_each(fill, stretches(len(rows), _TILE)))
    return bits, radii


def _bits_allowed(bits: int) -> NDArray[np.int64]:
    """For each angle, how many bits may differ."""
    from scipy.special import bdtrik

    chance = np.arange(1, _ANGLES) / _ANGLES
    counts = np.ceil(np.nan_to_num(bdtrik(1 - _MISS, bits, chance), nan=bits)).astype(np.int64)
    return np.r_[counts[0], counts, bits]


def _count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_ones: Any = intrinsic(_count_ones)  # one instruction, which Numba has no name for


@njit(cache=True, nogil=True, fastmath=True)
def _scan(
    vectors: NDArray, rows: NDArray, scales: NDArray, leading: NDArray, bits: NDArray, tile: int,
    allowed: NDArray, done: int, least: float, quota: NDArray, pairs: NDArray, cosines: NDArray,
) -> tuple[int, int]:  # fmt: skip
    """One tile against those from it on, until `pairs` may fill. Gives tiles done, and pairs."""
    passed = np.zeros(_TILE, np.uint8)
    eights, count = passed.view(np.uint64), 0
    while done < len(allowed) and count + _TILE**2 <= len(pairs):
        other, start = leading[tile + done], (tile + done) * _TILE
        limit, full_limit = np.uint64(allowed[done, 0]), np.uint64(allowed[done, 1])
        for line in range(min(_TILE, len(rows) - tile * _TILE)):
            if quota[line] <= 0:
                continue
            one = tile * _TILE + line
            any_passed: Any = False
            for at in range(_TILE):
                differing = np.uint64(0)
                for word in range(_FIRST_WORDS):
                    differing += _ones(bits[one, word] ^ other[word, at])
                passed[at] = differing <= limit
                any_passed |= differing <= limit
            for eight in range(_TILE // 8 if any_passed else 0):
                flags = eights[eight]
                while flags:
                    rest = flags & (flags - np.uint64(1))
                    two = start + 8 * eight + np.int64(_ones((flags ^ rest) - np.uint64(1))) // 8
                    flags = rest
                    if not one < two < len(rows) or quota[line] <= 0:
                        continue
                    differing = np.uint64(0)
                    for word in range(_WORDS):
                        differing += _ones(bits[one, word] ^ bits[two, word])
                    if differing > full_limit:
                        continue
                    first, second = min(rows[one], rows[two]), max(rows[one], rows[two])
                    cosine = np.float32(0)
                    for axis in range(vectors.shape[1]):
                        cosine += vectors[first, axis] * vectors[second, axis]
                    cosine *= scales[one] * scales[two]
                    if cosine >= least:
                        pairs[count, 0], pairs[count, 1], cosines[count] = first, second, cosine
                        count += 1
                        quota[line] -= 1
        done += 1
    return done, count
