"""`compare`, with its page."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from boxsift.analyses.compare import CompareOptions, compare_samplers
from boxsift.analyses.comparing.results import Compare
from boxsift.analyses.saving import REPORT_FILE, claim_folder, save_page, save_results
from boxsift.dataset.model import Dataset
from boxsift.formats.loading import load, reading_and_rest


def compare(
    data: Dataset | str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    **options: Unpack[CompareOptions],
) -> Compare:
    """Train on what each sampler draws, in `folds` (10) folds, and set each against random samples.

    `budget` is a number or share of the training images: by default the length of the shortest of
    `lists`, or 50%. `lists` are files that name images, or a mapping from titles to files or names.

    Attribute values that had no effect count as one. `relevance` is a result that says which, or
    its `results.json`; without it, that test is run first, unless `merge` is false. `out` is a
    folder for `results.json` and `report.html`. `samplers` names those to try; by default, all.
    `confirm` is a slower trainer, which sets the best against random again.

    >>> compare("bdd100k", budget="10%", merge=False).best.sampler  # doctest: +SKIP
    'pick'
    """
    if out is None:
        return compare_samplers(data, **options)
    from boxsift.report.compare import compare_page

    reading, given = reading_and_rest(options)
    dataset, folder = load(data, **reading), Path(out).expanduser().absolute()
    claim_folder(folder, dataset.root, also=[REPORT_FILE])
    result = compare_samplers(dataset, split=reading["split"], **given)
    result = replace(result, report=folder / REPORT_FILE)
    page = compare_page(result, dataset)
    save_results(folder, result)
    save_page(folder / REPORT_FILE, page)
    return result
