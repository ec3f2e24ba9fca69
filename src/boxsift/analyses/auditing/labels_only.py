"""What can be checked in a dataset whose images are absent."""

from collections.abc import Collection
from pathlib import Path

from boxsift.analyses.auditing.box_geometry import mended_boxes, needless_boxes
from boxsift.analyses.auditing.boxes import check_boxes
from boxsift.analyses.auditing.findings import AnyFinding, Checked
from boxsift.analyses.auditing.leaks import BY_METADATA, Splits
from boxsift.analyses.auditing.scene import check_scene
from boxsift.boxes import Truth
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.experiments.album import Album
from boxsift.statistics.components import members

_ABSENT = "the images are absent"


class _Labels(Album):
    """Serves the checks that look at no pixel."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset


def check_labels_only(
    dataset: Dataset, wanted: Collection[str], osm: Path | None, predictions: Path | None, seed: int
) -> dict[str, Checked]:
    checks = {
        "duplicates": lambda: _shared_groups(dataset),
        "time-of-day": lambda: Checked(skipped={"time of day": _ABSENT}),
        "scene": lambda: check_scene(_Labels(dataset), osm),
        "attributes": lambda: Checked(skipped={"attributes": _ABSENT}),
        "boxes": lambda: _boxes(dataset, predictions, seed),
    }
    return {name: checks[name]() for name in wanted}


def _shared_groups(dataset: Dataset) -> Checked:
    groups, splits, skipped = dataset.images["group"], Splits(dataset), {"copies": _ABSENT}
    if splits.count < 2 or not groups.count():
        why = f"{_ABSENT}, and there are no groups in several splits to go by"
        return Checked(skipped=skipped | {"leaks": why})
    leaks: list[AnyFinding] = [
        leak
        for rows in members(dataset.group_codes())
        for leak in splits.leak(rows, BY_METADATA, f"The group {groups[int(rows[0])]} is split", 1)
    ]
    looked_at = f"{counted(groups.drop_nulls().n_unique(), 'group')}, without the pixels"
    return Checked(leaks, {"leaks": looked_at}, skipped)


def _boxes(dataset: Dataset, predictions: Path | None, seed: int) -> Checked:
    if predictions is not None or dataset.boxes.is_empty():
        return check_boxes(_Labels(dataset), predictions=predictions, seed=seed)
    needless = needless_boxes(dataset, Truth.from_table(dataset.scoring_boxes()))
    return Checked(
        [*mended_boxes(dataset), *needless.values()],
        {"box geometry": counted(dataset.boxes.height, "box")},
        {"boxes against predictions": f"{_ABSENT}; give --predictions"},
    )
