"""`demo`: a study of generated images, whose right answers are known."""

from os import PathLike
from pathlib import Path

from boxsift.files import atomic_folder
from boxsift.workflows.shapes import write_flawed_pool, write_shapes
from boxsift.workflows.study import study
from boxsift.workflows.studying.results import Study

IMAGES, TARGET_IMAGES, BUDGET, PAIRS = 600, 80, 8, 6


def demo(
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    backbone: str | None = None,
    device: str | None = None,
) -> Study:
    """Draw a dataset of shapes and a target in `out`, by default `boxsift-demo`, and study them.

    The attribute `condition`, day or night, changes how the shapes look, and `placebo` changes
    nothing. Of the three sources, only `harbour` has the target's nights. Some images are copied
    from train to val, and some have a wrong condition or a box missing.
    """
    folder = Path(out or "boxsift-demo").expanduser()
    with atomic_folder(folder / "shapes", sources=[], overwrite=True) as scratch:
        write_flawed_pool(scratch, IMAGES, seed)
    with atomic_folder(folder / "nights", sources=[], overwrite=True) as scratch:
        write_shapes(scratch, TARGET_IMAGES, [seed, 1], nights=1)
    return study(
        folder / "shapes", target=folder / "nights", out=folder, budget=BUDGET,
        by=["condition", "placebo"], pairs=PAIRS, seed=seed, backbone=backbone, device=device,
    )  # fmt: skip
