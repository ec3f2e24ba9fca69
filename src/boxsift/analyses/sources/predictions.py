"""Another detector's detections on the target, under the pool's classes."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from boxsift.analyses.alignment import Aligned, align
from boxsift.analyses.pooling.label_map import matched_classes, relabel
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.detections import DetectionFile, read_detections
from boxsift.statistics.matching import HIT, outcomes

# By id from 1. A dash stands for an id that the 80 classes skip.
_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,"
    "backpack,umbrella,-,-,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,-,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush"
)


def read_predictions(
    path: Path, pool: Dataset, target: Dataset, class_ids: str | None, *, is_whole: bool
) -> Aligned:
    """The detector may number the classes as the target, the pool or COCO does.

    Unless `class_ids` says which, the numbering that finds most labelled objects holds. Without
    labels, the target's or the pool's holds if it knows every id.
    """
    file, numberings = read_detections(path), _numberings(pool, target)
    under_pool = relabel(target, matched_classes(target, pool), pool.classes)
    if class_ids is not None:
        if class_ids not in numberings:
            raise BoxsiftError(f"--class-ids is '{class_ids}'; use one of {', '.join(numberings)}.")
        numberings = {class_ids: numberings[class_ids]}
    elif under_pool.boxes["ignore"].all():
        ids = {key for key in file.classes if key.isdecimal() and not file.names_classes}
        fitting = [n for n in numberings if ids <= numberings[n].keys() and "coco" not in n]
        if not fitting:
            raise BoxsiftError(
                f"{path}: its class ids are not the pool's, and the target has no labels to show "
                "what they mean. Give --class-ids coco, or put class names in category_id."
            )
        numberings = {fitting[0]: numberings[fitting[0]]}

    readings: dict[tuple[str, ...], str] = {}
    for name, numbering in numberings.items():
        readings.setdefault(_classes(file, numbering, pool, target), name)
    useful = [each for each in readings if set(each) & set(pool.classes)] or [*readings][:1]

    def aligned(classes: tuple[str, ...]) -> Aligned:
        named = replace(file, classes=list(classes), names_classes=True)
        result = align(named, under_pool, under_pool, is_whole=is_whole)
        note = Problem(path.name, f"class ids were read as with --class-ids {readings[classes]}")
        return replace(result, problems=[note, *result.problems]) if len(useful) > 1 else result

    return max(map(aligned, useful), key=lambda a: (outcomes(a.truth, a.detections) == HIT).sum())


def _numberings(pool: Dataset, target: Dataset) -> dict[str, dict[str, str]]:
    def counting(names: Iterable[str], first: int) -> dict[str, str]:
        return {str(number): name for number, name in enumerate(names, first)}

    numberings = {}
    for owner, dataset in (("target", target), ("pool", pool)):
        numberings[owner] = dict(zip(map(str, dataset.class_ids), dataset.classes, strict=True))
        numberings |= {f"{owner}-from-{n}": counting(dataset.classes, n) for n in (0, 1)}
    numberings["coco"] = counting(_COCO.split(","), 1)
    numberings["coco-from-0"] = counting((name for name in _COCO.split(",") if name != "-"), 0)
    return numberings


def _classes(
    file: DetectionFile, numbering: dict[str, str], pool: Dataset, target: Dataset
) -> tuple[str, ...]:
    """The pool's class for each of the file's, or else its own key, marked so that it fits none."""
    names = [key if file.names_classes else numbering.get(key, key) for key in file.classes]
    becomes = matched_classes(replace(target, classes=tuple(names), label_map=None), pool)
    return tuple(
        name if name in pool.classes else becomes[name] or f'"{key}"'
        for name, key in zip(names, file.classes, strict=True)
    )
