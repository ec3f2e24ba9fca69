"""`train`: fine-tune a detector on a dataset, and save it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import limits
from boxsift.analyses.alignment import Aligned
from boxsift.analyses.arguments import check_seed, require, require_between
from boxsift.analyses.conditions import conditions
from boxsift.analyses.evaluate import Evaluation, scored
from boxsift.analyses.result import Result, Table
from boxsift.analyses.saving import claim_file
from boxsift.analyses.stats import problem_tables
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers.detector import checkpoint_of, examples_of
from boxsift.formats.loading import ReadOptions, load
from boxsift.progress import progress
from boxsift.vision.detector.settings import PAPER_WEIGHTS, LossWeights, Schedule
from boxsift.vision.settings import most_detections
from boxsift.wording import counted

if TYPE_CHECKING:
    from boxsift.vision.detector.network import Network

USUAL_EPOCHS, FEWEST_STEPS = 12, 1000  # the steps only where no length is given
MOST_SOURCES = limits.HEAD_SOURCES.most
_TICKS = 1000  # of the progress bar


@dataclass(frozen=True)
class Trained(Result):
    """`val` is None where no image could be scored; `notes` then say why."""

    model: Path
    images: int
    steps: int
    epochs: float
    seconds: float  # of training, over all the runs that it took
    resumed_at: int  # the step that this run started from
    size: int
    classes: tuple[str, ...] = field(repr=False)
    sources: tuple[str, ...] = field(repr=False)
    val: Evaluation | None = field(repr=False)
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "model": str(self.model),
            "val": self.val and self.val.to_dict(),
            "problems": [vars(problem) for problem in self.problems],
        }

    def tables(self) -> list[Table]:
        row = [f"{count:,}" for count in (self.images, self.size, self.steps)]
        row += [f"{self.epochs:.1f}", f"{self.seconds / 60:.1f}"]
        columns = ["Images", "Size", "Steps", "Epochs", "Minutes"]
        return [
            Table("Training", columns, [row], " ".join(self.notes)),
            *(self.val.tables() if self.val else []),
            *problem_tables(self.problems),
            Table("Model", [], [], str(self.model)),
        ]


def train(
    data: Dataset | str | PathLike[str],
    *,
    out: str | PathLike[str],
    epochs: float | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    rate: float = 0.001,
    loss_weights: str | Mapping[str, float] | None = None,
    mirror: bool = True,
    affinity: str | bool = True,
    seed: int = 0,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Trained:
    """Fine-tune a detector, write it to the safetensors file `out`, and score it on `val`.

    It trains on every image outside `val` and `test`, or on all of a `split` that is named, for
    `epochs` (12) or for `minutes`. After an interruption the same call goes on from its last
    checkpoint. `affinity` names the attribute that an affinity head learns: by default `source`,
    if the dataset has it, as a pool does. `loss_weights` is `"paper"`, or changes some of
    `objectness`, `classes`, `box` and `affinity`, as a mapping or as `"box=1,affinity=0.5"`.

    >>> train("bdd100k", out="bdd.safetensors", minutes=20).val.ap50  # doctest: +SKIP
    """
    schedule = _schedule(epochs, minutes, batch, rate, _weights(loss_weights), mirror, seed)
    dataset, path = load(data, **reading), Path(out).expanduser()
    claim_file(path, dataset.root, overwrite)
    is_trained = ~pl.col("split").is_in(["val", "test"]).fill_null(False)
    if reading.get("split"):
        is_trained = pl.lit(True)
    if not len(dataset.filter(is_trained)):
        raise BoxsiftError(
            f"{dataset.root} has no images outside val and test. To train on one of those, name "
            "it with --split."
        )
    album = Album(dataset.filter(is_trained | (pl.col("split") == "val")))
    in_train = album.dataset.images.with_columns(_=is_trained)["_"].to_numpy()
    lab = Lab(
        album, suited_to=in_train, trainer="detector", backbone=backbone, size=size, device=device
    )
    names, sources = _sources(lab.dataset, affinity, in_train)
    held_out, notes = _held_out(lab, in_train)

    from boxsift.vision.detector import model_file
    from boxsift.vision.detector.training import Training
    from boxsift.vision.trunk import Trunk

    rows, trunk = np.flatnonzero(in_train), Trunk(lab.settings.backbone)
    model_file.require_storable(trunk, lab.settings.backbone)
    checkpoint = checkpoint_of(lab, rows, sources, schedule)
    examples = replace(examples_of(lab), rows=rows, sources=sources)
    training, shown = Training(trunk, examples, schedule, lab.device, checkpoint), 0
    with progress("Training", _TICKS) as advance:

        def show() -> None:
            nonlocal shown
            advance((ticks := int(_TICKS * training.done)) - shown)
            shown = ticks

        network = training.run(show)
    classes, size = lab.dataset.classes, lab.settings.size
    described = model_file.Description(
        list(classes), list(lab.dataset.class_ids), names, size, trunk.recipe
    )
    trained_on = model_file.marks([album.keys[row] for row in rows])
    model_file.save_model(path, model_file.Model(network, described, trained_on))
    checkpoint.unlink(missing_ok=True)
    return Trained(
        path.absolute(), len(rows), training.step, training.epochs, training.seconds,
        training.resumed_at, size, classes, tuple(names), _score(lab, network, held_out),
        notes, lab.dataset.problems,
    )  # fmt: skip


def _schedule(
    epochs: float | None, minutes: float | None, batch: int | None, rate: float,
    weights: LossWeights, mirror: bool, seed: int,
) -> Schedule:  # fmt: skip
    if epochs is not None and minutes is not None:
        raise BoxsiftError("Give --epochs or --minutes, not both.")
    for name, value in {"epochs": epochs, "minutes": minutes, "rate": rate}.items():
        require(name, value, value is None or 0 < value < np.inf, "above 0")
    if batch is not None:
        require_between("batch", batch, 2, 4096)
    check_seed(seed)
    fewest = 1 if epochs else FEWEST_STEPS
    return Schedule(epochs or USUAL_EPOCHS, minutes, fewest, batch, rate, weights, mirror, seed)


def _weights(given: str | Mapping[str, float] | None) -> LossWeights:
    if isinstance(given, str) and given.strip().lower() == "paper":
        return PAPER_WEIGHTS
    try:
        pairs: Any = given or {}
        if isinstance(pairs, str):
            pairs = (each.split("=") for each in pairs.replace(";", ",").split(",") if each.strip())
        weights = LossWeights(**{k.strip().lower(): float(v) for k, v in dict(pairs).items()})
        if all(0 <= weight < np.inf for weight in weights):
            return weights
    except (TypeError, ValueError):
        pass
    raise BoxsiftError(
        f"--loss-weights is {given!r}; it must be paper, or numbers from 0 for any of "
        f"{', '.join(LossWeights._fields)}, such as box=1,affinity=0.5."
    )


def _sources(
    dataset: Dataset, affinity: str | bool, in_train: NDArray[np.bool_]
) -> tuple[list[str], NDArray[np.int64] | None]:
    """The names of those that have objects to learn from, and each image's number or -1."""
    if affinity is False or (affinity is True and "source" not in dataset.attributes):
        return [], None
    column = conditions(dataset, "source" if affinity is True else affinity).cast(pl.String)
    with_objects = dataset.boxes.filter(~pl.col("ignore"))["image_id"].implode()
    teaches = dataset.images["image_id"].is_in(with_objects) & pl.Series(in_train)
    names = column.filter(teaches).drop_nulls().unique().sort().to_list()
    if 2 <= len(names) <= MOST_SOURCES:
        numbers = column.replace_strict(names, range(len(names)), default=-1, return_dtype=pl.Int64)
        return names, numbers.to_numpy()
    if affinity is True:
        return [], None
    raise BoxsiftError(
        f"--affinity {affinity}: the training images have {counted(len(names), 'value')} of it, "
        f"and an affinity head needs from 2 to {MOST_SOURCES:,}."
    )


def _held_out(lab: Lab, in_train: NDArray[np.bool_]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The rows of `val` that share no group with training, and what to say about the rest."""
    if in_train.all():
        return np.empty(0, np.int64), ("No val split, so no score; `boxsift split` makes one.",)
    leaks = ~in_train & np.isin(lab.album.groups, lab.album.groups[in_train])
    note = (
        f"{counted(int(leaks.sum()), 'image')} of val's {(~in_train).sum():,} share a clip or a "
        "copy with training, and were not scored; `boxsift split` mends that."
    )
    return np.flatnonzero(~in_train & ~leaks), (note,) if leaks.any() else ()


def _score(lab: Lab, network: "Network", rows: NDArray[np.int64]) -> Evaluation | None:
    from boxsift.vision.detector.inference import Detector

    dataset = lab.dataset.filter(pl.Series(np.isin(np.arange(len(lab.album)), rows)))
    truth = Truth.from_table(dataset.scoring_boxes())
    if truth.ignore.all():
        return None
    detector = Detector(network, lab.device, most_detections(lab.settings.proposals))
    found = detector.detect_all(rows, lab.input_sizes_wh, lab.read_input)
    place, xyxy = np.searchsorted(rows, found.image), found.xyxy / lab.scale[found.image]
    detections = Detections(place.astype(np.int32), found.label, xyxy, found.score)
    return scored(Aligned(replace(dataset, problems=()), truth, detections, []))
