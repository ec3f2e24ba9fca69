"""Which images must stay on one side of any split, from all that is known of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.dataset.model import Dataset
from boxsift.experiments.answers import remembered
from boxsift.experiments.pictures import Pictures
from boxsift.experiments.places import SAME_MOMENT, SAME_SPOT, Places, Reach, Rows
from boxsift.experiments.strays import VIDEO, stray_pairs
from boxsift.statistics.components import components, pairs_of_equals
from boxsift.vision.copies.links import COPY_CORRELATION, SAME_VIEW, Links

CODE = ("experiments/groups.py", "experiments/places.py", "experiments/strays.py")
STRETCHES = 20  # a scene that would leave nothing to split is cut into this share of the images
_COPY_CHANGE = 1.2  # between thumbnails
_MOST_COPIES = 8  # more pictures than this that pass for copies are a video
_SAMPLED_LINKS = 200


@dataclass(frozen=True, eq=False)
class Ties:
    """What shows that rows belong together. Each `Rows` is n x 2."""

    stated: NDArray[np.int64]  # each row's group, from the labels or its name
    identical: Rows
    blank: Rows  # identical too, but any two videos may hold a black frame
    links: Links  # the most alike first
    pictures: Pictures
    place: Rows
    when: NDArray[np.float64]  # each row's time or frame number, or NaN
    by_name: NDArray[np.int64]  # each row's place in the order of file names

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        pictures: Pictures,
        same_view: float = SAME_VIEW,
        reaches: tuple[Reach, ...] = (SAME_MOMENT, SAME_SPOT),
    ) -> Self:
        links = pictures.links.take(pictures.links.view >= same_view)
        links = links.take(np.argsort(-links.correlation, kind="stable"))
        identical = pairs_of_equals(pictures.of_row)
        is_blank = np.zeros(len(identical), bool)
        if len(identical):
            from boxsift.vision.copies.views import are_blank

            is_blank = are_blank(pictures.thumbnails[pictures.of_row[identical[:, 0]]])
        places = Places(dataset.images)
        return cls(
            dataset.group_codes(),
            identical[~is_blank],
            identical[is_blank],
            links,
            pictures,
            np.concatenate([places.links(reach) for reach in reaches]),
            _when(dataset.images),
            _by_name(dataset.images),
        )

    @property
    def pixels(self) -> Rows:
        return self.pictures.rows[self.links.pairs]

    @cached_property
    def scenes(self) -> NDArray[np.int64]:
        """A number for each row, equal for those that any chain of ties joins."""
        ties = self.identical, self.blank, self.pixels, self.place
        scenes = self._joined(*ties)
        is_in_video = np.bincount(scenes[self.pictures.rows])[scenes] >= VIDEO
        is_stray = ~is_in_video & (np.bincount(self.stated)[self.stated] == 1)
        if is_stray.any() and is_in_video.mean() > 0.5 and self._links_are_mostly_frames():
            return self._joined(*ties, stray_pairs(scenes, is_stray, self.pictures))
        return scenes

    def groups(self) -> NDArray[np.int64]:
        """The scenes, except that one which takes up much of the dataset is cut into stretches."""
        scenes, count = self.scenes, len(self.stated)
        is_cut = np.bincount(scenes)[scenes] > largest_scene(count)
        if not is_cut.any():
            return scenes
        from scipy.cluster.hierarchy import DisjointSet

        sets = DisjointSet(range(count))

        def join(pairs: Rows, most: float) -> None:
            for one, other in pairs[is_cut[pairs[:, 0]]].tolist():
                if sets.subset_size(one) + sets.subset_size(other) <= most:
                    sets.merge(one, other)

        def roots() -> NDArray[np.int64]:
            return np.array([sets[row] for row in range(count)])

        join(np.r_[pairs_of_equals(self.stated), self.identical], np.inf)
        # The scene may be several, joined only by blank frames or by passing one spot.
        filmed = self._joined(self.identical, self.pixels)
        is_small = np.bincount(filmed)[filmed] <= largest_scene(count)
        join(self.pixels[is_small[self.pixels[:, 0]]], np.inf)
        copies = self._copies(self.links.take(~is_small[self.pixels[:, 0]]))
        burst = components(count, copies)
        join(copies[np.bincount(burst)[burst[copies[:, 0]]] <= _MOST_COPIES], np.inf)

        stretch = max(count / STRETCHES, 2)
        alike = np.r_[copies, self.pixels, self.place]
        join(np.r_[self._in_time(scenes), alike, self.blank], stretch)
        join(alike, 1.25 * stretch)  # the few that were left between full stretches
        return self._joined(pairs_of_equals(np.where(is_cut, roots(), count + scenes)))

    def _in_time(self, scenes: NDArray[np.int64]) -> Rows:
        """Each row with the next of its scene, the shortest pause first."""
        when = self.when
        if np.isnan(when).all() and len(self.pixels):
            # Names tell the order if pictures that are alike have names that are close.
            apart = np.median(np.abs(np.diff(self.by_name[self.pixels])))
            when = self.by_name.astype(float) if apart < len(when) / STRETCHES else when
        timed = np.flatnonzero(np.isfinite(when))
        timed = timed[np.lexsort((when[timed], scenes[timed]))]
        pairs = np.c_[timed[:-1], timed[1:]][np.diff(scenes[timed]) == 0]
        return pairs[np.argsort(np.diff(when[pairs]).ravel(), kind="stable")]

    def _links_are_mostly_frames(self) -> bool:
        """And not copies, as in a dataset that was enlarged by altering its pictures."""
        count = len(self.links.pairs)
        some = self.links.take(np.arange(0, count, count // _SAMPLED_LINKS + 1))
        return 2 * len(self._copies(some)) < len(some.pairs)

    def _copies(self, links: Links) -> Rows:
        """The rows of those links between whose thumbnails nothing moved."""
        from boxsift.vision.copies.change import change

        thumbnails = self.pictures.thumbnails
        links = links.take(links.correlation >= COPY_CORRELATION)
        changes = [
            change(thumbnails[one], thumbnails[other], pose)
            for (one, other), pose in zip(links.pairs, links.poses, strict=True)
        ]
        return self.pictures.rows[links.pairs[np.array(changes) <= _COPY_CHANGE]]

    def _joined(self, *pairs: Rows) -> NDArray[np.int64]:
        stated = self.stated
        return components(stated.max() + 1, *(stated[each] for each in pairs))[stated]


def largest_scene(images: int) -> float:
    """Half of a small dataset, and a quarter of a large one."""
    return max(_MOST_COPIES, min(images / 2, max(images / 4, 100)))


def group_numbers(dataset: Dataset, pictures: Pictures) -> NDArray[np.int64]:
    key = storage.digest(
        "groups", pictures.key, pictures.of_row, dataset.group_codes(),
        Places(dataset.images).points, _when(dataset.images), _by_name(dataset.images),
        storage.code_digest(*CODE),
    )  # fmt: skip
    numbers = remembered(key, list[int], lambda: Ties.of(dataset, pictures).groups().tolist())
    return np.array(numbers, np.int64)


def _when(images: pl.DataFrame) -> NDArray[np.float64]:
    for name in ("time", "frame"):
        if name in images.columns and images[name].to_physical().dtype.is_integer():
            return images[name].to_physical().cast(float).to_numpy()
    return np.full(images.height, np.nan)


def _by_name(images: pl.DataFrame) -> NDArray[np.int64]:
    name = images["image"].str.replace(r"^.*/", "")
    return np.argsort(name.to_frame().select(pl.arg_sort_by(name.str.len_chars(), name))[:, 0])
