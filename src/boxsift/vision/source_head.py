"""The probe's affinity head: one more logit of the judge for each source (Becker and others, §2).

It is trained by a softmax focal loss, on the boxes that lie on an object. A large source would win
any doubtful box twice over: by coming up more often, and by covering more ground. So every source
has the same total weight, and shows the head the same number of images.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

WEIGHT, FOCUS = 0.3, 2  # the paper's weight of this loss, and the focal loss's exponent
_FEWEST_IMAGES = 32  # a source of two images must not cut the others down to two
_HEAVIEST = 50  # the most that one box may weigh, so that no single box jolts the detector


class SourceHead:
    def __init__(
        self, sources: NDArray[np.integer], images: NDArray[np.integer], random: np.random.Generator
    ) -> None:
        """`sources` has a number for every row. `images` are the training rows with objects."""
        self.width = int(sources.max()) + 1
        self._sources, self._shown = sources, np.zeros(len(sources), bool)
        sizes = np.bincount(sources[images], minlength=self.width)
        self._absent = np.where(sizes > 0, 0, -np.inf).astype(np.float32)
        each, shuffled = max(_FEWEST_IMAGES, sizes[sizes > 0].min()), random.permutation(images)
        for source in np.flatnonzero(sizes):
            self._shown[shuffled[sources[shuffled] == source][:each]] = True
        self._met = (sizes > 0).astype(float)  # boxes of each source so far

    def scores(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each row sums to 1. A source that had no objects to train on gets nothing."""
        return softmax(logits + self._absent, axis=1) if len(logits) else logits

    def gradient(
        self, image: NDArray[np.int32], on_object: NDArray[np.bool_], logits: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """The weighted loss's gradient for one batch."""
        rows = np.flatnonzero(on_object & self._shown[image])
        source = self._sources[image[rows]]
        self._met += np.bincount(source, minlength=self.width)
        weight = self._met.sum() / np.count_nonzero(self._met) / self._met[source]
        gradient = np.zeros_like(logits)
        gradient[rows] = focal_gradient(self.scores(logits[rows]), source)
        gradient[rows] *= WEIGHT * np.minimum(weight, _HEAVIEST)[:, None]
        return gradient


def focal_gradient(scores: NDArray[np.float32], right: NDArray[np.integer]) -> NDArray[np.float32]:
    """Of `-(1 - p) ** FOCUS * log(p)` by the logits, where `p` is the right source's score."""
    at = np.arange(len(right)), right
    p, gradient = scores[at].clip(1e-12), scores.copy()
    gradient[at] -= 1
    gradient *= ((1 - p) ** (FOCUS - 1) * (1 - p - FOCUS * p * np.log(p)))[:, None]
    return gradient
