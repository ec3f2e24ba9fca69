"""Which conditions look different? (Domain thesis, §3.2.1.)"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.analyses.contrasting.holding import controlled_samples
from boxsift.analyses.contrasting.results import Contrast, Look, Map, Verdict, by_distance
from boxsift.analyses.domains.questions import Agenda, Question, worth_reading
from boxsift.analyses.measured import kind_of
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.embeddings import embeddings
from boxsift.statistics.effects import LEVEL, holm
from boxsift.statistics.grouping import principal_axes
from boxsift.statistics.hotelling import hotelling, knee, large_sample
from boxsift.vision.settings import DEFAULT_BACKBONE

_SCREE = 30  # components among which the knee is sought, as in the thesis's Figure 24
_MOST_FITTED, _MOST_MAPPED = 6000, 1500
_PERMUTATIONS, _MOST_PERMUTATIONS = 1999, 19_999
_IMAGES_PER_COMPONENT = 2  # on each side; a smaller sample keeps only the first components


@dataclass(frozen=True, eq=False)
class Space:
    """Images as points: their embeddings' principal components, up to the knee."""

    points: NDArray[np.float64]
    explained: NDArray[np.float64]
    groups: NDArray[np.int64]

    @classmethod
    def of(
        cls, album: Album, backbone: str | None, device: str | None, ray: str | None = None
    ) -> "Space":
        vectors = embeddings(album, backbone=backbone, device=device, ray=ray)
        axes, explained = principal_axes(vectors[album.order[:_MOST_FITTED]], _SCREE)
        if len(explained) < 2:
            raise TooLittleError(
                f"{album.dataset.root} has under three different images: too few to compare."
            )
        return cls(vectors @ axes[:, : max(2, knee(explained))], explained, album.groups)

    def look(
        self, question: Question, column: pl.Series, others: dict[str, pl.Series],
        permutations: int, seed: int,
    ) -> Look:  # fmt: skip
        """One value against the rest of its column, before the verdict is corrected."""
        random = np.random.default_rng(
            int(storage.digest(seed, question.attribute, question.value), 16)
        )
        has_value, needed = column == question.value, large_sample(self.points.shape[1])
        sample, controls = controlled_samples(has_value, others, self.groups, needed, random)
        look = Look(**vars(question), sample=sample.size, verdict="inconclusive", controls=controls)
        if sample.size < FEWEST_GROUPS:
            needs = f"Needs {FEWEST_GROUPS} groups with it and without, and has {sample.size}."
            return replace(look, verdict="too few images", note=needs)
        points = self.points[sample.rows, : sample.size // _IMAGES_PER_COMPONENT]
        is_own = has_value.gather(sample.rows).to_numpy()
        difference = hotelling(points, is_own, sample.blocks, permutations, random)
        return replace(look, difference=difference)


def compare_looks(
    agenda: Agenda, *, backbone: str | None, device: str | None, ray: str | None, seed: int
) -> Contrast:
    """Test each value of the agenda. `boxsift.contrast` is the public form."""
    dataset, asked = agenda.dataset, agenda.questions
    testable = [question for question in asked if question.images >= FEWEST_GROUPS]
    album = Album(dataset.filter(worth_reading(dataset, agenda.columns, testable, 0)))
    columns, space = agenda.columns_of(album.dataset), Space.of(album, backbone, device, ray)
    # The least p must survive the correction for all the tests.
    permutations = int(np.clip(40 * len(testable) - 1, _PERMUTATIONS, _MOST_PERMUTATIONS))
    looks = []
    for question in asked:
        others = {name: columns[name] for name in agenda.others_than(question.attribute)}
        others = others if question.images >= FEWEST_GROUPS else {}
        looks.append(space.look(question, columns[question.attribute], others, permutations, seed))
    attributes, mapped = agenda.attributes, np.sort(album.order[:_MOST_MAPPED])
    return Contrast(
        results=sorted(
            _judged(looks, dataset), key=lambda k: (attributes.index(k.attribute), by_distance(k))
        ),
        explained=space.explained.tolist(),
        components=space.points.shape[1],
        sample_needed=large_sample(space.points.shape[1]),
        permutations=permutations,
        backbone=backbone or DEFAULT_BACKBONE,
        seed=seed,
        map=Map(
            album.dataset.images["image"].gather(mapped).to_list(),
            space.points[mapped, :2],
            {name: columns[name].gather(mapped) for name in attributes},
        ),
        measured=agenda.meanings,
        unmeasured=agenda.unmeasured,
        problems=album.dataset.problems,
    )


def _judged(looks: list[Look], dataset: Dataset) -> list[Look]:
    """They are judged together, because each is one more chance of a fluke."""
    judged, p_values = list(looks), {}
    for at, look in enumerate(looks):
        if look.difference and kind_of(dataset, look.attribute) == "cluster":
            judged[at] = replace(look, verdict="by construction")
        elif look.difference:
            p_values[at] = look.difference.p
    for at, corrected in zip(p_values, holm(list(p_values.values())), strict=True):
        verdict: Verdict = "differs" if corrected < 1 - LEVEL else "inconclusive"
        judged[at] = replace(looks[at], verdict=verdict, corrected_p=corrected)
    return judged
