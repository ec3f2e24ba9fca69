"""`affinity`, with its report and the kept sources as a dataset."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack

import msgspec

from boxsift.analyses.affinity import (
    USUAL_CONFIDENCE,
    USUAL_MARGIN,
    USUAL_REPEATS,
    measure_affinity,
    source_names,
)
from boxsift.analyses.pooling.merging import SOURCE
from boxsift.analyses.saving import FORMAT_VERSION, REPORT_FILE, save_page, save_results
from boxsift.analyses.sources.results import Affinity
from boxsift.dataset.model import Dataset
from boxsift.experiments.trainers import TrainerChoice
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers.exporting import check_format, copy_images, export
from boxsift.formats.writers.screening import with_images_present, with_known_sizes
from boxsift.report.affinity import affinity_page

DETECTIONS_FILE = "explained.json"


def affinity(
    pool: Dataset | str | PathLike[str],
    *,
    target: Dataset | str | PathLike[str],
    by: str = SOURCE,
    predictions: str | PathLike[str] | None = None,
    class_ids: str | None = None,
    margin: float = USUAL_MARGIN,
    repeats: int = USUAL_REPEATS,
    confirm: bool | TrainerChoice = True,
    confidence: float = USUAL_CONFIDENCE,
    sample: float | None = None,
    seed: int = 0,
    trainer: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    to: str = "coco",
    images: bool = True,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Affinity:
    """Find which sources of a pool a target's detections rest on, and which can go.

    `pool` is an output of `boxsift.pool`, or any dataset whose attribute `by` names each image's
    source. The reading options of `boxsift.load` apply to it. `target` needs no labels, but only
    with them is `keep` tested: chosen on one half of the target, and confirmed on the other by
    `repeats` trainings each on the full pool, its parts and a random control. `margin` is the AP50
    that may be lost, from 0 to 1. `confirm=False` skips that test, and a slower trainer, as in
    `confirm="detector"`, repeats it and has the last word.

    `predictions` is a file of another detector's detections to explain, and `class_ids` says how
    it numbers classes. `confidence` is the score from which a detection is trusted without labels.
    `sample` is the share of the pool to train on: by default all, up to about 8,000 images.

    Nothing is written without `out`, which gets the kept sources as a dataset in the format `to`,
    with `report.html`, `results.json` and `explained.json`.

    >>> affinity("vehicles", target="my-street").keep  # doctest: +SKIP
    ['street', 'photos']
    """
    to, dataset = check_format(to), load(pool, **reading)
    measure = partial(
        measure_affinity, dataset, target, by=by, predictions=predictions, class_ids=class_ids,
        margin=margin, repeats=repeats, confirm=confirm, confidence=confidence, sample=sample,
        seed=seed, use_test=reading.get("split") is not None, trainer=trainer, backbone=backbone,
        size=size, device=device, ray=ray,
    )  # fmt: skip
    if out is None:
        return measure()

    out, roots = Path(out).expanduser(), [dataset.root, load(target).root]
    with atomic_folder(out, sources=roots, overwrite=overwrite) as folder:
        result = measure()
        kept = dataset.filter(source_names(dataset, result.settings.by).is_in(result.keep))
        kept = with_known_sizes(kept, to)
        kept = with_images_present(kept)[0] if images else kept
        written = export(kept, to, folder, copy_images if images else None)
        notes = (*result.notes, *written.notes)
        problems = tuple(dict.fromkeys([*result.problems, *written.dataset.problems]))
        result = replace(result, out=out, report=out / REPORT_FILE, notes=notes, problems=problems)
        save_results(folder, result)
        explained = {"format_version": FORMAT_VERSION, "detections": result.detections}
        (folder / DETECTIONS_FILE).write_bytes(msgspec.json.encode(explained))
        save_page(folder / REPORT_FILE, affinity_page(result, dataset))
    return result
