"""Brings one source into line with the pool: its classes, its frames and its scale."""

from dataclasses import dataclass, replace

from boxsift.analyses.pooling import video
from boxsift.analyses.pooling.label_map import LabelMap, outcomes, relabel
from boxsift.analyses.pooling.slicing import SMALL_OBJECTS, Patches, object_height, slice_images
from boxsift.dataset.model import Dataset, Problem
from boxsift.formats.writers.exporting import extra_fields
from boxsift.formats.writers.screening import with_images_present, with_known_sizes


@dataclass(frozen=True)
class Settings:
    """What holds for every source of a pool."""

    label_map: LabelMap
    classes: list[str]
    format: str
    every: int
    patches: Patches
    seed: int


@dataclass(frozen=True)
class Aligned:
    """A source at each step on its way into the pool."""

    name: str
    original: Dataset
    becomes: LabelMap  # for each of the original's classes
    thinned: int  # frames left out
    whole: Dataset  # relabelled and thinned
    patches: Dataset  # and then sliced


def align(
    name: str, original: Dataset, settings: Settings, *, slice: bool | None, thin: bool | None
) -> Aligned:
    """`slice` and `thin` are None where the source's own nature is to decide."""
    becomes = outcomes(settings.label_map, original.classes, name)
    clips = video.consecutive_frames(original, assume=thin is True)
    whole = relabel(video.grouped(original, clips), becomes, settings.classes)
    if fields := extra_fields(original):
        loss = Problem(
            ".", f"a pool holds only boxes, not these {original.format} fields: {fields}"
        )
        whole = replace(whole, problems=(loss, *whole.problems))
    if thin is not False:
        whole = video.thin(whole, clips, settings.every)
    thinned = len(original) - len(whole)
    whole, on_disk = with_images_present(with_known_sizes(whole, settings.format))
    if slice is None:
        slice = (object_height(whole) or 1) < SMALL_OBJECTS
    patches = slice_images(whole, on_disk & slice, settings.patches, settings.seed)
    return Aligned(name, original, becomes, thinned, whole, patches)
