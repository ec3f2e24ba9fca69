"""`affinity`, with its report and the kept sources as a dataset."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import msgspec

from boxsift.analyses.affinity import AffinityOptions, measure_affinity, source_names
from boxsift.analyses.saving import FORMAT_VERSION, REPORT_FILE, save_results
from boxsift.analyses.sources.results import Affinity
from boxsift.dataset.model import Dataset
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load, reading_and_rest
from boxsift.formats.writers.exporting import check_format, copy_images, export
from boxsift.formats.writers.screening import with_images_present, with_known_sizes

DETECTIONS_FILE = "explained.json"


class _Options(ReadOptions, AffinityOptions, total=False):
    pass


def affinity(
    pool: Dataset | str | PathLike[str],
    *,
    target: Dataset | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    to: str = "coco",
    images: bool = True,
    overwrite: bool = False,
    **options: Unpack[_Options],
) -> Affinity:
    """Find which sources of a pool a target's detections rest on, and which can go.

    `pool` is an output of `boxsift.pool`, or any dataset whose attribute `by` names each image's
    source. The reading options apply to it. `target` needs no labels, but only with them is `keep`
    tested: chosen on one half of the target, and confirmed on the other by `repeats` trainings
    each on the full pool, its parts and a random control. `margin` is the AP50 that may be lost,
    from 0 to 1; `confirm=False` skips that test. `predictions` is a file of another detector's
    detections to explain, and `class_ids` says how it numbers classes. `confidence` is the score
    from which a detection is trusted without labels. `sample` is the share of the pool to train
    on: by default all, up to about 8,000 images.

    Nothing is written without `out`, which gets the kept sources as a dataset in the format `to`,
    with `report.html`, `results.json` and `explained.json`.

    >>> affinity("vehicles", target="my-street").keep  # doctest: +SKIP
    ['street', 'photos']
    """
    reading, given = reading_and_rest(options)
    to, dataset = check_format(to), load(pool, **reading)
    given["use_test"] = reading["split"] is not None
    if out is None:
        return measure_affinity(dataset, target, **given)

    from boxsift.report.affinity import affinity_page  # which loads Matplotlib

    out = Path(out).expanduser()
    with atomic_folder(
        out, sources=[dataset.root, load(target).root], overwrite=overwrite
    ) as folder:
        result = measure_affinity(dataset, target, **given)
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
        (folder / REPORT_FILE).write_text(affinity_page(result, dataset), encoding="utf-8")
    return result
