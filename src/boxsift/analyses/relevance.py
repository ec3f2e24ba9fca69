"""`relevance`: which conditions must be in the training data? (Domain thesis, §3.2.)"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Unpack

from boxsift import limits
from boxsift.analyses.arguments import check_margin, check_sample, require, require_between
from boxsift.analyses.conditions import FEWEST_IMAGES
from boxsift.analyses.confirming.claims import Claim
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.domains.experiment import Experiment
from boxsift.analyses.domains.questions import Question, agenda_for, candidates, worth_reading
from boxsift.analyses.domains.results import Measurement, Relevance, Settings
from boxsift.analyses.domains.verdicts import judge, too_few
from boxsift.analyses.measured import kind_of
from boxsift.analyses.saving import claim_folder, save_results
from boxsift.dataset.model import Dataset
from boxsift.experiments.answers import recall, remember
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.experiments.trainers import TrainerChoice
from boxsift.formats.loading import ReadOptions, load
from boxsift.sampling.twins import SMALLEST_SAMPLE

USUAL_SAMPLE, USUAL_SAMPLE_RANGE = 0.25, (120, 2500)
USUAL_SHARE, USUAL_PAIRS, USUAL_MARGIN = 0.29, 10, 0.01
MOST_PAIRS = limits.PAIRS.most


class RelevanceOptions(ReadOptions, LabOptions, total=False):
    """The keywords of `relevance`, for functions that pass them on."""

    by: str | Sequence[str] | None
    measured: bool
    sample: float | None
    share: float
    pairs: int
    redraw: bool
    margin: float
    confirm: TrainerChoice
    seed: int


def relevance(
    data: Dataset | str | PathLike[str],
    *,
    by: str | Sequence[str] | None = None,
    measured: bool = False,
    sample: float | None = None,
    share: float = USUAL_SHARE,
    pairs: int = USUAL_PAIRS,
    redraw: bool = True,
    margin: float = USUAL_MARGIN,
    seed: int = 0,
    trainer: TrainerChoice = None,
    confirm: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> Relevance:
    """Measure what a detector loses on each condition when it never trains on it.

    For each value, `pairs` pairs of probes are trained: one on a stratified sample in which
    `share` of the images have the value, and one on a twin in which those are replaced by others
    with as many boxes. Both are scored on images from groups that neither saw. A `test` split is
    left alone unless `split` names it.

    `by` is `ATTRIBUTE` or `ATTRIBUTE=VALUE`, or several; by default everything is tested. It may
    name a measured condition, such as `brightness`. `measured` adds all of those, and a dataset
    without attributes is tested on them anyway.

    `sample` is a share of the images: by default a quarter, from 120 to 2,500. `redraw=False`
    keeps one sample for all pairs, as the thesis does. An effect whose interval lies within
    `margin` of zero, in AP50 from 0 to 1, is "no effect". `confirm` is a slower trainer, which
    tests the leading findings again. `out` is a folder for `results.json`. The reading options are
    those of `boxsift.load`.

    >>> relevance("bdd100k", by="timeofday=night").results[0].verdict  # doctest: +SKIP
    'helps'
    """
    check_options(sample=sample, share=share, pairs=pairs, margin=margin)
    trainer, confirm = check_trainers(trainer, confirm)
    dataset = load(data, **reading)
    folder = None if out is None else Path(out).expanduser()
    if folder:
        claim_folder(folder, dataset.root)
    agenda = agenda_for(
        dataset, by, measured, reading.get("split"), backbone=backbone, device=device, ray=ray,
        seed=seed,
    )  # fmt: skip
    test_images = len(dataset) - len(agenda.dataset)
    dataset, asked = agenda.dataset, agenda.questions
    sampled = sample_size(len(dataset), sample)

    needed = max(FEWEST_IMAGES, math.ceil(share * SMALLEST_SAMPLE))
    findings = [
        too_few(q, f"{needed} images with this value", needed) for q in asked if q.images < needed
    ]
    testable = [question for question in asked if question.images >= needed]
    used = dataset.filter(worth_reading(dataset, agenda.columns, testable, sampled))
    lab = Lab(used, trainer=trainer, backbone=backbone, size=size, device=device, ray=ray)
    columns = agenda.columns_of(lab.dataset)
    settings = Settings(
        sampled, share, pairs, redraw, margin, seed, lab.settings.backbone, lab.settings.size,
        lab.trainer,
    )  # fmt: skip

    experiments = []
    for question in testable:
        rows = candidates(columns[question.attribute], question.value, lab.album.order, sampled)
        names = [question.attribute, *agenda.others_than(question.attribute)]
        strata, kind = {name: columns[name] for name in names}, kind_of(dataset, names[0])
        experiment = Experiment(lab, question, strata, rows, settings, kind)
        if obstacle := experiment.obstacle():
            findings.append(obstacle)
        else:
            experiments.append(experiment)
    findings += judge(_measure(lab, experiments), margin)
    attributes = agenda.attributes
    findings.sort(
        key=lambda f: (attributes.index(f.attribute), -f.own.effect if f.own else 2, -f.images)
    )
    result = Relevance(
        findings, settings, lab.trials_run, lab.trials_reused, lab.dataset.problems, len(dataset),
        agenda.meanings, agenda.unmeasured, test_images,
    )  # fmt: skip
    result = replace(result, claims=_claims(result, lab, experiments)).confirmed_by(confirm)
    if folder:
        save_results(folder, result)
    return result


def sample_size(images: int, sample: float | None) -> int:
    fewest, most = (SMALLEST_SAMPLE, math.inf) if sample else USUAL_SAMPLE_RANGE
    return int(max(fewest, min(round(images * (sample or USUAL_SAMPLE)), most)))


def _claims(result: Relevance, lab: Lab, experiments: list[Experiment]) -> tuple[Claim, ...]:
    plans = {(e.question.attribute, e.question.value): e.confirmation for e in experiments}
    return tuple(
        Claim(
            "relevance", f"{f.attribute} = {f.value} {f.verdict}", advice, f.own, lab,
            plans[f.attribute, f.value], "above" if f.verdict == "helps" else "below",
            screened=len(experiments),
        )
        for f, advice in result.leading()
        if f.own
    )  # fmt: skip


def _measure(lab: Lab, experiments: list[Experiment]) -> dict[Question, Measurement]:
    measured, waiting = {}, []
    for experiment in experiments:
        if measurement := recall(experiment.key, Measurement):
            measured[experiment.question] = measurement
            lab.trials_reused += 2 * measurement.pairs
        else:
            waiting.append((experiment, experiment.trials()))
    with closing(lab.run([trial for _, trials in waiting for trial in trials])) as detections:
        for experiment, trials in waiting:
            measurement = experiment.measure(list(islice(detections, len(trials))))
            measured[experiment.question] = remember(experiment.key, measurement)
    return {experiment.question: measured[experiment.question] for experiment in experiments}


def check_options(
    *, sample: float | None = None, share: float = USUAL_SHARE, pairs: int = USUAL_PAIRS,
    margin: float = USUAL_MARGIN, **_: object,
) -> None:  # fmt: skip
    check_sample(sample)
    check_margin(margin)
    require("share", share, 0 < share < 1, "above 0 and below 1, such as 0.29 or 29%")
    require_between("pairs", pairs, FEWEST_GROUPS, MOST_PAIRS)
