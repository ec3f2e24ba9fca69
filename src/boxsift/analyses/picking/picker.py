"""What each image is worth: clear examples of each class, in each kind of scene."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from boxsift.analyses.picking.clarity import clarity, guessed_boxes, how_many_to_review
from boxsift.analyses.picking.scenes import picture_numbers, scene_kinds
from boxsift.analyses.subsets.sides import Mask, Rows
from boxsift.boxes import Truth
from boxsift.experiments.album import Album
from boxsift.experiments.embeddings import embeddings
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.sampling.coverage import Coverage

_CLASS_POWER = 0.3  # a class with ten times the boxes is given twice the weight
_BESIDE_THE_AIM = 0.1  # the weight left to the whole pool when a target or condition is given
_MOST_BACKGROUND = 0.05  # the weight of images without objects


class _Examples(NamedTuple):
    image: NDArray[np.integer]
    label: NDArray[np.integer]
    amount: NDArray[np.floating]

    def within(self, rows: Rows) -> "_Examples":
        kept = np.isin(self.image, rows)
        return _Examples(self.image[kept], self.label[kept], self.amount[kept])


@dataclass(frozen=True, eq=False)
class Picker:
    """Chooses among the rows `pool`. It reads no labels but theirs, and those of `aim`."""

    album: Album
    pool: Rows
    suited_to: Mask  # as for a `Lab`
    seed: int
    options: LabOptions
    aim: Rows | None = None  # images like those that the picks are for
    meets: Mask | None = None  # the images with the condition that the picks are for

    def labelled(self, budget: int, costs: Rows | None = None) -> Rows:
        """The best rows for a budget of images, or of their `costs`, best first."""
        picks = budget if costs is None else len(self.pool) * budget // costs[self.pool].sum()
        return self.coverage(picks, costs).choose(self._shuffled, budget, costs)

    def coverage(self, picks: int, costs: Rows | None = None) -> Coverage:
        """For choosing about so many. Of a large pool, probes look only at the likeliest images."""
        lab, objects = self._lab, self._objects.take(np.isin(self._objects.image, self.pool))
        counted = _Examples(objects.image, objects.label, np.ones(len(objects)))
        reviewed, most = self.pool, how_many_to_review(lab, self.pool, picks)
        if most < len(reviewed):
            by_labels = self._cover(counted, counted)
            allowed = most if costs is None else most * costs[self.pool].sum() // len(self.pool)
            reviewed = by_labels.choose(self._shuffled, allowed, costs)[:most]
        clear = counted._replace(amount=clarity(lab, objects, reviewed, self.seed))
        return self._with_background(self._cover(clear, counted))

    def unlabelled(self, budget: int, known: Rows) -> Rows:
        """The best rows to label next, given that the rows `known` are labelled already."""
        rows = np.union1d(self.pool, known)
        images = _Examples(rows, np.zeros(len(rows), int), np.ones(len(rows)))
        spread = self._cover(images, images.within(self.pool))
        objects = self._objects.take(np.isin(self._objects.image, known))
        if not len(objects):
            return spread.choose(self._shuffled, budget)
        most = how_many_to_review(self._lab, self.pool, budget)
        # Any that go unreviewed come last, in this order.
        order = spread.choose(self._shuffled, max(most, budget), owned=known)
        found, amounts = guessed_boxes(self._lab, known, order[:most], self.seed)
        every = _Examples(
            np.append(objects.image, found.image),
            np.append(objects.label, found.label),
            np.append(np.ones(len(objects)), amounts),
        )
        order = np.append(order, np.setdiff1d(self.pool, order))
        return self._cover(every, every).choose(order, budget, owned=known)

    def _cover(self, offered: _Examples, usual: _Examples) -> Coverage:
        """A cell is one class in one kind of scene, wanted as often as it occurs in `usual`."""
        aimed, supplies, demands = self._aimed(usual), [], []
        classes = max(len(self.album.dataset.classes), 1)
        for scene in self._scenes + ([] if self.meets is None else [self.meets.astype(np.int64)]):
            kinds = int(scene.max()) + 1
            cell = offered.label.astype(np.int64) * kinds + scene[offered.image]
            shape = len(self.album), classes * kinds
            supplies.append(csr_array((offered.amount, (offered.image, cell)), shape))
            demand = _demand(usual, scene, classes)
            if aimed:
                demand = _BESIDE_THE_AIM * demand + _demand(aimed, scene, classes)
            demands.append(demand)
        supply, album = csr_array(hstack(supplies, "csr")), self.album
        return Coverage(
            supply, np.concatenate(demands), album.groups, album.pictures.of_row, self._pictures
        )

    def _aimed(self, usual: _Examples) -> _Examples | None:
        """The aim's own boxes; or, if it has none, the usual ones from scenes like its own."""
        if self.aim is None:
            return None
        objects = self._objects
        for known in (usual, _Examples(objects.image, objects.label, np.ones(len(objects)))):
            if len((own := known.within(self.aim)).image):
                return own
        scene = self._scenes[-1]
        aim, pool = (
            np.bincount(scene[r], minlength=scene.max() + 1) for r in (self.aim, self.pool)
        )
        return usual._replace(amount=usual.amount * (aim / pool.clip(1))[scene[usual.image]])

    def _with_background(self, coverage: Coverage) -> Coverage:
        """Some images without objects, where the pool has them, teach what is no object."""
        empty, scene = np.setdiff1d(self.pool, self._lab.truth.image), self._scenes[0]
        shape = len(self.album), scene.max() + 1
        supply = csr_array((np.ones(len(empty)), (empty, scene[empty])), shape)
        weight = min(len(empty) / len(self.pool), _MOST_BACKGROUND) * coverage.demand.sum()
        return replace(
            coverage,
            supply=csr_array(hstack([coverage.supply, supply], "csr")),
            demand=np.append(coverage.demand, supply.sum(axis=0) * weight / max(len(empty), 1)),
        )

    @cached_property
    def _lab(self) -> Lab:
        """Always the probe, so that the picks do not depend on what checks them."""
        return Lab(self.album, suited_to=self.suited_to, **self.options | {"trainer": "probe"})

    @cached_property
    def _objects(self) -> Truth:
        truth = Truth.from_table(self.album.dataset.scoring_boxes())
        return truth.take(~truth.ignore)

    @cached_property
    def _scenes(self) -> list[Rows]:
        where: Any = {name: self.options.get(name) for name in ("backbone", "device", "ray")}
        vectors = embeddings(self.album, **where)
        return scene_kinds(self.album, vectors, self.pool, self.seed)

    @cached_property
    def _pictures(self) -> Rows:
        return picture_numbers(self.album)

    @cached_property
    def _shuffled(self) -> Rows:
        return np.random.default_rng([self.seed, 1]).permutation(self.pool)


def _demand(examples: _Examples, scene: Rows, classes: int) -> NDArray[np.float64]:
    """Classes x kinds of scene, flattened, adding up to 1."""
    counts = np.zeros((classes, scene.max() + 1))
    np.add.at(counts, (examples.label, scene[examples.image]), examples.amount)
    demand = counts * counts.sum(axis=1, keepdims=True).clip(1e-9) ** (_CLASS_POWER - 1)
    return (demand / max(demand.sum(), 1e-9)).ravel()
