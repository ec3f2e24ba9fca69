"""`study`: the main job. Runs the analyses on a dataset and writes one report."""

import os
from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from boxsift.analyses.arguments import check_seed
from boxsift.analyses.audit import words_in
from boxsift.analyses.cleaning.stored import claim_audit_folder
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.domains.questions import agenda_for
from boxsift.analyses.pooling.merging import SOURCE
from boxsift.analyses.relevance import RelevanceOptions, check_options
from boxsift.analyses.saving import (
    REPORT_FILE,
    claim_folder,
    default_folder,
    save_page,
    save_results,
)
from boxsift.analyses.stats import count
from boxsift.analyses.subsets.budget import Budget
from boxsift.analyses.targets import with_target
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.experiments.workers import Workplace
from boxsift.files import refuse_inside
from boxsift.formats.loading import load, reading_and_rest
from boxsift.formats.writers.exporting import check_format, own_format
from boxsift.progress import say
from boxsift.report.affinity import affinity_section
from boxsift.report.audit import audit_section
from boxsift.report.contrast import contrast_section
from boxsift.report.curve import curve_section
from boxsift.report.measured import measured_section
from boxsift.report.page import study_page
from boxsift.report.pick import pick_section
from boxsift.report.split import split_section
from boxsift.workflows.studying import estimate
from boxsift.workflows.studying.results import STEPS, Study
from boxsift.workflows.studying.steps import Steps

Data = Dataset | str | PathLike[str]


def study(
    data: Data,
    *,
    out: str | PathLike[str] | None = None,
    target: Data | None = None,
    budget: int | str = "25%",
    only: str | Collection[str] | None = None,
    skip: str | Collection[str] | None = None,
    osm: str | PathLike[str] | None = None,
    to: str | None = None,
    images: bool = True,
    **options: Unpack[RelevanceOptions],
) -> Study:
    """Find out what to train on, and write `report.html` and `results.json` to `out`.

    The steps are `audit`, `split`, `contrast`, `relevance`, `affinity` (given sources and a
    `target`), `curve` and `pick`; `only` and `skip` choose among them. One that the data cannot
    support is left out, with the reason. The picked set, of `budget` images, is written in the
    format `to`, by default the dataset's own. `confirm` is a slower trainer, which then tests again
    the findings that the advice rests on. The other options are those of `relevance`.

    By default `out` is `boxsift-NAME` in the working directory, or beside the dataset when that
    would be inside it.

    >>> study("bdd100k").report.name  # doctest: +SKIP
    'report.html'
    """
    if unknown := options.keys() - RelevanceOptions.__annotations__.keys():
        raise TypeError(f"study() got an unexpected keyword argument {min(unknown)!r}")
    reading, given = reading_and_rest({k: v for k, v in options.items() if v is not None})
    given["trainer"], confirm = check_trainers(given.get("trainer"), given.pop("confirm", None))
    left_out = _steps_named(skip, ())
    names = [name for name in _steps_named(only, STEPS) if name not in left_out]
    dataset = load(data, **reading)
    if target is None and SOURCE not in dataset.attributes and not only:
        names = [name for name in names if name != "affinity"]
    steps = Steps(
        dataset, data, reading, given,
        default_folder(dataset.root) if out is None else Path(out).expanduser().absolute(),
        None if target is None else load(target), osm, budget,
        check_format(to or own_format(dataset)), images,
    )  # fmt: skip
    _check(steps, names)

    say(estimate.announcement(steps, names))
    result = Study(steps.folder / REPORT_FILE, count(dataset))
    for number, name in enumerate(names, 1):
        say(f"Step {number} of {len(names)}: {name}")
        try:
            result = replace(result, **{name: getattr(steps, name)()})
        except TooLittleError as error:
            result.skipped[name] = str(error)
    _save(result, steps)
    if confirm is not None:
        say(f"The report so far is {result.report}")
        result = result.confirmed_by(confirm)
        _save(result, steps)
    return result


def _save(result: Study, steps: Steps) -> None:
    save_results(steps.folder, result)
    save_page(result.report, _page(result, steps))


def _steps_named(names: str | Collection[str] | None, default: Collection[str]) -> list[str]:
    words = words_in(names)
    if unknown := [word for word in words if word not in STEPS]:
        raise BoxsiftError(f"There is no step {unknown[0]!r}. The steps are {', '.join(STEPS)}.")
    return [name for name in STEPS if name in (words or default)]


def _check(steps: Steps, names: Collection[str]) -> None:
    """All that a late step would refuse is refused now."""
    dataset, options = steps.dataset, steps.options
    check_options(**options)
    Workplace(options.get("device"), options.get("ray"))
    check_seed(options.get("seed", 0))
    Budget.of(steps.budget).among(len(dataset), "image")
    if steps.target is not None:
        refuse_inside(steps.folder, steps.target.root)
        with_target(dataset, steps.target)
    claim_folder(steps.folder, dataset.root, also=[REPORT_FILE])
    if "audit" in names:
        claim_audit_folder(steps.folder, dataset.root)
    if options.get("by"):
        model = {name: options.get(name) for name in ("backbone", "device", "ray")}
        seed, split = options.get("seed", 0), steps.reading["split"]
        agenda_for(dataset, options["by"], False, split, seed=seed, **model)


def _page(result: Study, steps: Steps) -> str:
    dataset, unmeasured = steps.dataset, None
    if result.relevance or result.contrast:
        dataset, unmeasured = steps.measured
    before: list[Any] = [
        result.audit and audit_section(result.audit, steps.dataset),
        result.split and split_section(result.split, steps.dataset),
    ]
    after: list[Any] = [
        measured_section(dataset, unmeasured) if dataset.measured else None,
        result.contrast and contrast_section(result.contrast, dataset, result.relevance),
        result.affinity and affinity_section(result.affinity, steps.dataset),
        result.curve and curve_section(result.curve, steps.dataset),
        result.pick and pick_section(result.pick, steps.dataset),
    ]
    return study_page(
        steps.dataset, result.stats, result.relevance, skipped=result.skipped,
        title=Path(os.path.abspath(dataset.root)).name,  # noqa: PTH100 (a link keeps its own name)
        advice=result.advice(), before=list(filter(None, before)), after=list(filter(None, after)),
        confirmations=result.confirmations,
    )  # fmt: skip
