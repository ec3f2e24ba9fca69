"""`contrast`: which conditions look different, alone or beside `relevance`, and its page."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from boxsift.analyses.contrast import compare_looks
from boxsift.analyses.contrasting.results import Contrast
from boxsift.analyses.domains.questions import agenda_for
from boxsift.analyses.relevance import relevance as train_and_compare
from boxsift.analyses.saving import REPORT_FILE, claim_folder, save_page, save_results
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.trainers import TrainerChoice
from boxsift.formats.loading import ReadOptions, load
from boxsift.report.contrast import contrast_page


def contrast(
    data: Dataset | str | PathLike[str],
    *,
    by: str | Sequence[str] | None = None,
    measured: bool = False,
    relevance: bool = False,
    seed: int = 0,
    trainer: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> Contrast:
    """Test whether the images with each value look different from those without. Nothing trains.

    Equal samples of the two, alike in the other attributes, are compared by Hotelling's T² on
    their embeddings. `by` and `measured` choose the values as they do for `boxsift.relevance`,
    and `relevance=True` runs that too, with `trainer` and `size`, to set the two side by side.
    `out` is a folder for `results.json` and a page with the embedding map.

    >>> contrast("bdd100k", by="timeofday=night").results[0].verdict  # doctest: +SKIP
    'differs'
    """
    if not relevance and (trainer, size) != (None, None):
        raise BoxsiftError(
            "--trainer and --size matter only with --relevance: nothing else trains."
        )
    dataset, named = load(data, **reading), reading.get("split")
    folder = None if out is None else Path(out).expanduser().absolute()
    if folder:
        claim_folder(folder, dataset.root, also=[REPORT_FILE])
    agenda = agenda_for(
        dataset, by, measured, named, backbone=backbone, device=device, ray=ray, seed=seed
    )
    result = compare_looks(agenda, backbone=backbone, device=device, ray=ray, seed=seed)
    if relevance:
        found = train_and_compare(
            agenda.dataset, by=by, measured=measured, seed=seed, trainer=trainer,
            backbone=backbone, size=size, device=device, ray=ray, split=named,
        )  # fmt: skip
        result = replace(result, relevance=found)
    if folder:
        result = replace(result, report=folder / REPORT_FILE)
        page = contrast_page(result, agenda.dataset)
        save_results(folder, result)
        save_page(folder / REPORT_FILE, page)
    return result
