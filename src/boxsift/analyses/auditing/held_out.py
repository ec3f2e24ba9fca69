"""Predictions for each image from a model that never saw its group, nor any test image."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.experiments.album import Album
from boxsift.sampling.folds import group_folds
from boxsift.statistics.contradiction import chance_of_other, separation

Rows = NDArray[np.int64]

FEWEST_IMAGES, FEWEST_GROUPS = 12, 5  # of a value, outside the test split, to learn its look
_FOLDS = 5
_MOST_TRAINING_IMAGES = 20_000
_PENALTY = 300
_SEPARATED = 0.9  # the area under the ROC curve at which two values look different
_BY_LUCK = 0.001


class Opinion(NamedTuple):
    """For each image: the other value that it looks most like, and the chance that this is right.

    `apart[a, b]` says whether the pixels tell the values `a` and `b` apart.
    """

    value: Rows
    chance: NDArray[np.float64]
    apart: NDArray[np.bool_]


def folds(
    album: Album, usable: NDArray[np.bool_], strata: Rows, count: int, seed: int
) -> Iterator[tuple[Rows, Rows]]:
    """Rows to train on and rows to predict. Each usable image is predicted once."""
    rows, trainable = np.flatnonzero(usable), album.dataset.outside_test[usable]
    random = np.random.default_rng(seed)
    fold = group_folds(album.groups[rows], trainable, strata[rows], count, random)
    for number in np.unique(fold):
        yield rows[trainable & (fold != number)], rows[fold == number]


def learnable(album: Album, codes: Rows) -> NDArray[np.bool_]:
    """For each value, numbered from 0, whether it has enough images in enough groups."""
    usable, count = album.dataset.outside_test & (codes >= 0), codes.max() + 1
    pairs = np.unique(album.groups[usable] * count + codes[usable])
    images, groups = (np.bincount(c, minlength=count) for c in (codes[usable], pairs % count))
    return (images >= FEWEST_IMAGES) & (groups >= FEWEST_GROUPS)


def held_out_scores(
    album: Album, vectors: NDArray[np.float32], codes: Rows, seed: int
) -> NDArray[np.float64]:
    """Images x values: how well each value fits, as a logit. NaN where `codes` is negative."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    seen = vectors[album.dataset.outside_test]
    vectors = (vectors - seen.mean(axis=0)) / (seen.std(axis=0) + 0.1 * seen.std() + 1e-6)
    scores = np.full((len(codes), codes.max() + 1), np.nan)
    for train, unseen in folds(album, codes >= 0, codes, _FOLDS, seed):
        train = np.random.default_rng(seed).permutation(train)[:_MOST_TRAINING_IMAGES]
        if len(np.unique(codes[train])) > 1:
            model = LogisticRegression(C=1 / _PENALTY, class_weight="balanced")
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                logits = model.fit(vectors[train], codes[train]).decision_function(vectors[unseen])
            both = logits if logits.ndim == 2 else np.stack([0 * logits, logits], axis=1)
            scores[np.ix_(unseen, model.classes_)] = both
    return scores


def opinion(scores: NDArray[np.floating], codes: Rows, groups: Rows | None) -> Opinion:
    """Each image is weighed against the one value that fits it best, if that is not its own.

    With `groups`, two values must differ in so many groups that luck does not explain it.
    """
    count = scores.shape[1]
    best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)
    chance, apart = np.zeros(len(codes)), np.zeros((count, count), bool)
    members = [np.flatnonzero(codes == value) for value in range(count)]
    for old, new in zip(*np.nonzero(~np.eye(count, dtype=bool)), strict=True):
        (own, low), (other, high) = (_leads(scores, members[v], old, new) for v in (old, new))
        if not len(own) or not len(other) or separation(low, high) < _SEPARATED:
            continue
        if groups is None or _is_no_luck(_means(low, groups[own]), _means(high, groups[other])):
            apart[old, new], asked = True, best[own] == new
            chance[own[asked]] = chance_of_other(low, high)[asked]
    return Opinion(best, chance, apart)


def _leads(
    scores: NDArray[np.floating], rows: Rows, old: int, new: int
) -> tuple[Rows, NDArray[np.floating]]:
    lead = scores[rows, new] - scores[rows, old]
    return rows[~np.isnan(lead)], lead[~np.isnan(lead)]


def _means(values: NDArray[np.floating], groups: Rows) -> NDArray[np.floating]:
    group = np.unique(groups, return_inverse=True)[1]
    return np.bincount(group, values) / np.bincount(group)


def _is_no_luck(lower: NDArray[np.floating], higher: NDArray[np.floating]) -> bool:
    """Mann and Whitney's test, one-sided, by its normal approximation."""
    from scipy.special import ndtr

    spread = np.sqrt((len(lower) + len(higher) + 1) / (12 * len(lower) * len(higher)))
    return bool(ndtr((0.5 - separation(lower, higher)) / spread) < _BY_LUCK)
