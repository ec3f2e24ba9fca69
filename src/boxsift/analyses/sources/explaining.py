"""One record for each box of the target: its source, and the training boxes most like it."""

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.overlaps import overlaps
from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.familiarity import nearness
from boxsift.analyses.sources.results import Estimate, Explained, Neighbour
from boxsift.analyses.sources.shares import proportion
from boxsift.boxes import Attributed
from boxsift.statistics.matching import HIT, MISS, outcomes

_LEAST_SHOWN = 0.01  # of a source's score


def explain(
    bench: Bench, found: Attributed, image_names: list[str]
) -> tuple[list[Explained], Estimate, float]:
    """The records, the share of them that resemble no source, and the distance that decides it.

    False alarms are explained too, but are no objects of the target and so are not in the share.
    """
    boxes, outcome = _worth_explaining(bench, found)
    near, sizes_wh = nearness(bench, boxes), bench.lab.album.sizes_wh.tolist()
    distance = near.distances.mean(axis=1)
    is_far, counts = distance > near.threshold, outcome != "false alarm"
    part, whole = (
        np.bincount(bench.groups[boxes.image], which)[None] for which in (is_far & counts, counts)
    )

    def corners(xyxy: NDArray[np.floating]) -> list[float]:
        return [round(side, 1) for side in xyxy.tolist()]

    def neighbour(place: int, apart: float) -> Neighbour:
        row = near.bank.image[place]
        source, xyxy = bench.names[bench.source[row]], corners(near.bank.xyxy[place])
        return Neighbour(image_names[row], sizes_wh[row], xyxy, source, round(apart, 4))

    def record(n: int) -> Explained:
        scores, is_missed = boxes.affinity[n], outcome[n] == "missed"
        likely = [s for s in np.argsort(-scores, kind="stable") if scores[s] >= _LEAST_SHOWN]
        return Explained(
            image_names[boxes.image[n]],
            sizes_wh[boxes.image[n]],
            corners(boxes.xyxy[n]),
            bench.lab.dataset.classes[boxes.label[n]],
            outcome[n].item(),
            None if is_missed else round(float(boxes.score[n]), 4),
            None if is_missed else bench.names[scores.argmax()],
            {bench.names[source]: round(float(scores[source]), 3) for source in likely},
            round(float(distance[n]), 4),
            bool(is_far[n]),
            list(map(neighbour, near.nearest[n].tolist(), near.distances[n].tolist())),
        )

    return list(map(record, range(len(boxes)))), proportion(part, whole), near.threshold


def _worth_explaining(bench: Bench, found: Attributed) -> tuple[Attributed, NDArray[np.str_]]:
    """Boxes, and each one's `Outcome`."""
    objects, is_confident = bench.objects(bench.target), found.score >= bench.settings.confidence
    if len(objects):
        outcome = outcomes(bench.lab.truth, found)
        hits = found.take(outcome == HIT)
        pairs = overlaps(objects, hits)
        taken = pairs.first[pairs.same_class & (pairs.iou >= 0.5)]
        missed = objects.take(~np.isin(np.arange(len(objects)), taken))
        nothing = np.zeros((len(missed), len(bench.names)), np.float32)
        kinds = {
            "found": hits,
            "missed": Attributed(missed.image, missed.label, missed.xyxy, nothing[:, 0], nothing),
            "false alarm": found.take((outcome == MISS) & is_confident),
        }
    elif is_confident.any():
        kinds = {"confident": found.take(is_confident)}
    else:
        order = np.lexsort((-found.score, found.image))
        kinds = {"best guess": found.take(order[np.unique(found.image, return_index=True)[1]])}
    tables = [vars(each).values() for each in kinds.values()]
    image, *others = map(np.concatenate, zip(*tables, strict=True))
    order = np.argsort(image, kind="stable")
    names = np.repeat(list(kinds), [len(each) for each in kinds.values()])
    return Attributed(image[order], *(column[order] for column in others)), names[order]
