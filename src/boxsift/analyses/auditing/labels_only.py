"""What can be checked in a dataset whose images are absent."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from boxsift.analyses.auditing.box_geometry import mended_boxes, needless_boxes
from boxsift.analyses.auditing.boxes import check_boxes
from boxsift.analyses.auditing.findings import AnyFinding, Checked, Leak
from boxsift.analyses.auditing.scene import check_scene
from boxsift.boxes import Truth
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.experiments.album import Album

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
    skipped = {"copies": _ABSENT}
    images = dataset.images.drop_nulls(["group", "split"])
    if images.is_empty():
        return Checked(skipped=skipped | {"shared groups": "no image has both a group and a split"})
    groups = images.group_by("group", maintain_order=True).agg("image", "split")
    leaks: list[AnyFinding] = [
        Leak(
            rule="shared group",
            reason=f"The group {group} has images in {' and '.join(dict.fromkeys(splits))}.",
            confidence=1.0,
            images=tuple(names),
            splits=tuple(splits),
        )
        for group, names, splits in groups.filter(pl.col("split").list.n_unique() > 1).iter_rows()
    ]
    return Checked(leaks, {"shared groups": counted(groups.height, "group")}, skipped)


def _boxes(dataset: Dataset, predictions: Path | None, seed: int) -> Checked:
    if predictions is not None or dataset.boxes.is_empty():
        return check_boxes(_Labels(dataset), predictions=predictions, seed=seed)
    needless = needless_boxes(dataset, Truth.from_table(dataset.scoring_boxes()))
    return Checked(
        [*mended_boxes(dataset), *needless.values()],
        {"box geometry": counted(dataset.boxes.height, "box")},
        {"boxes against predictions": f"{_ABSENT}; give --predictions"},
    )
