"""Which pairs of pictures are worth aligning, and from which pose."""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from boxsift.cores import stretches
from boxsift.statistics.blas import one_core_each
from boxsift.statistics.nearest import nearest
from boxsift.vision.copies.fingerprints import LENGTH, fingerprints, turn_orders
from boxsift.vision.copies.poses import TURNS, WINDOWS, Poses, window_poses

Rows = NDArray[np.int64]
_KEPT = 64  # principal components
_SAMPLE = 1024  # pictures that decide them
_FEW = 16  # pictures, below which every turn of every window is used
_PARTNERS, _PARTNERS_PER_WINDOW = 6, 4
_CHUNK = 16


class Index:
    """Fingerprints, reduced to what tells these pictures apart."""

    def __init__(self, thumbnails: NDArray[np.uint8], aspects: NDArray[np.floating]) -> None:
        self._aspects, orders = aspects, turn_orders()

        def raw(rows: Rows | slice) -> NDArray[np.float32]:
            return fingerprints(thumbnails[rows], aspects[rows])

        count = len(thumbnails)
        some = np.arange(0, count, count // _SAMPLE + 1)
        sample = np.concatenate([raw(some[part]) for part in stretches(len(some), _CHUNK)])
        # With the turns in it, the result is the same whichever way up the pictures are.
        if count < _FEW:  # with fewer rows than components, the last of them would be arbitrary
            sample = sample[..., orders].reshape(-1, LENGTH)
        else:
            sample = np.concatenate([sample[:, at, order] for at, order in enumerate(orders)])
        mean = sample.mean(0)
        with threadpool_limits(1, "blas"):  # so that the number of cores decides nothing
            variances, directions = np.linalg.eigh(np.cov(sample.T) + 2e-5 * np.eye(LENGTH))
        basis = (directions[:, -_KEPT:] / variances[-_KEPT:] ** 0.4).astype(np.float32)

        def reduced(prints: NDArray[np.float32]) -> NDArray[np.float32]:
            vectors = (prints - mean) @ basis
            return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)

        self._windows = np.empty((count, len(WINDOWS), _KEPT), np.float32)
        self._turns = np.empty((count, len(TURNS), _KEPT), np.float32)

        def fill(rows: slice) -> None:
            prints = raw(rows)
            self._windows[rows], self._turns[rows] = reduced(prints), reduced(prints[:, 0, orders])

        list(one_core_each(fill, stretches(count, _CHUNK)))

    def pairs(self, asking: Rows, among: Rows) -> Rows:
        """Each of `asking` with its likeliest partners in `among`: n x 2, the lower row first."""
        if not len(asking):
            return np.zeros((0, 2), np.int64)
        rows, likeness = nearest(
            self._windows[asking].reshape(-1, _KEPT),
            self._turns[among].reshape(-1, _KEPT),
            _PARTNERS_PER_WINDOW + 1,  # one is the picture itself
        )
        order = np.argsort(-likeness.reshape(len(asking), -1), kind="stable")
        rows = np.take_along_axis(rows.reshape(len(asking), -1), order, 1)
        partners = np.where(rows < 0, asking[:, None], among[rows // len(TURNS)])
        is_new = partners != asking[:, None]
        for place in range(1, partners.shape[1]):
            is_new[:, place] &= (partners[:, :place] != partners[:, place, None]).all(1)
        lines, places = np.nonzero(is_new & (is_new.cumsum(1) <= _PARTNERS))
        return np.unique(np.sort(np.c_[asking[lines], partners[lines, places]]), axis=0)

    def likeness(self, pairs: Rows) -> NDArray[np.float32]:
        """The cosine of each pair's fingerprints, in the window and turn that fit best."""
        best = np.full(len(pairs), -1, np.float32)
        for some in stretches(len(pairs), _SAMPLE):
            for whole, part in (pairs[some].T, pairs[some].T[::-1]):
                best[some] = np.maximum(best[some], self._products(whole, part).max((1, 2)))
        return best

    def poses(self, pairs: Rows) -> Poses:
        """The likeliest pose from the first picture of each pair to the second."""
        lines, poses, scores = np.arange(len(pairs)), [], []
        for whole, part in (pairs.T, pairs.T[::-1]):
            products = self._products(whole, part)
            turn, window = np.divmod(products.reshape(len(pairs), -1).argmax(1), len(WINDOWS))
            windows = window_poses(self._aspects[whole])[lines, window]
            poses.append(TURNS[turn] @ np.linalg.inv(windows))
            scores.append(products[lines, turn, window])
        return np.where((scores[0] >= scores[1])[:, None, None], poses[0], np.linalg.inv(poses[1]))

    def _products(self, whole: Rows, part: Rows) -> NDArray[np.float32]:
        """Pairs x turns of `part` x windows of `whole`."""
        return self._turns[part] @ self._windows[whole].swapaxes(1, 2)
