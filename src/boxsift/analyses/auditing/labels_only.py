"""What can be checked in a dataset whose images are absent."""

from collections.abc import Collection
from pathlib import Path

from boxsift.analyses.auditing.boxes import check_boxes
from boxsift.analyses.auditing.findings import ABSENT, AnyFinding, Checked
from boxsift.analyses.auditing.leaks import BY_METADATA, Splits
from boxsift.analyses.auditing.scene import check_scene
from boxsift.dataset.model import Dataset
from boxsift.statistics.components import members
from boxsift.wording import counted


def check_labels_only(
    dataset: Dataset, wanted: Collection[str], osm: Path | None, predictions: Path | None, seed: int
) -> dict[str, Checked]:
    checks = {
        "duplicates": lambda: _shared_groups(dataset),
        "time-of-day": lambda: Checked(skipped={"time of day": ABSENT}),
        "scene": lambda: check_scene(dataset, osm),
        "attributes": lambda: Checked(skipped={"attributes": ABSENT}),
        "boxes": lambda: check_boxes(dataset, predictions=predictions, seed=seed),
    }
    return {name: checks[name]() for name in wanted}


def _shared_groups(dataset: Dataset) -> Checked:
    groups, splits, skipped = dataset.images["group"], Splits(dataset), {"copies": ABSENT}
    if splits.count < 2 or not groups.count():
        why = f"{ABSENT}, and there are no groups in several splits to go by"
        return Checked(skipped=skipped | {"leaks": why})
    leaks: list[AnyFinding] = [
        leak
        for rows in members(dataset.group_codes())
        for leak in splits.leak(rows, BY_METADATA, f"The group {groups[int(rows[0])]} is split", 1)
    ]
    looked_at = f"{counted(groups.drop_nulls().n_unique(), 'group')}, without the pixels"
    return Checked(leaks, {"leaks": looked_at}, skipped)
