"""`demo`: a study of generated images, whose right answer is known."""

from os import PathLike
from pathlib import Path

from boxsift.files import atomic_folder
from boxsift.workflows.shapes import write_shapes
from boxsift.workflows.study import Study, study

IMAGES = 1200


def demo(
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    backbone: str | None = None,
    device: str | None = None,
) -> Study:
    """Draw a dataset of shapes in `out`, by default `boxsift-demo`, and study it.

    Its attribute `condition`, day or night, changes how the shapes look. Its attribute `placebo`
    is dealt at random and changes nothing.
    """
    folder = Path(out or "boxsift-demo").expanduser()
    with atomic_folder(folder / "shapes", sources=[], overwrite=True) as scratch:
        write_shapes(scratch, IMAGES, seed)
    return study(folder / "shapes", out=folder, seed=seed, backbone=backbone, device=device)
