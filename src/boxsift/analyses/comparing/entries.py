"""Trains on every sampler's sets, and judges each against the first sampler's."""

from dataclasses import replace

import numpy as np

from boxsift.analyses.comparing.results import Entry
from boxsift.analyses.comparing.scores import figures, scores
from boxsift.analyses.picking.check import verdict_of
from boxsift.analyses.subsets.scoring import difference
from boxsift.analyses.subsets.sides import Rows
from boxsift.dataset.database import SIZES, objects
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.sampling.samplers import SAMPLERS, sampler_named
from boxsift.statistics.effects import holm


def entries_of(
    lab: Lab, trials: dict[str, list[Trial]], scored: dict[str, Rows], classes: list[int]
) -> list[Entry]:
    """Only the baseline's detections are kept beyond their turn."""
    validation = scored["complete"]
    truth = lab.truth.take(np.isin(lab.truth.image, validation))
    showing = truth.image[~truth.ignore & np.isin(truth.label, classes)]
    if len(np.unique(lab.album.groups[showing])) < FEWEST_GROUPS:
        raise BoxsiftError(
            f"{lab.dataset.root}: fewer than {FEWEST_GROUPS} of the groups to score on have boxes "
            "of a class that is common in training."
        )
    members = [np.isin(np.arange(len(lab.album)), rows) for rows in scored.values()]
    entries, baseline = [], None
    for name, own in trials.items():
        found, drawn = list(lab.run(own)), [each.train for each in own]
        table = np.array([figures(truth, each, classes, members) for each in found])
        effect = difference(
            lab, classes, [validation] * len(drawn), found, (baseline or [found])[0]
        )
        assert effect is not None
        entries.append(
            Entry(
                sampler=name,
                title=sampler_named(name).TITLE if name in SAMPLERS else name,
                ap50=effect.ap50_with,
                effect=effect if baseline else None,
                corrected_p=None,
                verdict=None,
                boxes_per_image=_boxes_per_image(lab.dataset, drawn),
                scores=scores(list(scored), table, baseline[1] if baseline else None),
            )
        )
        baseline = baseline or (found, table)
    # They are judged together, because each sampler is one more chance of a fluke.
    effects = [each.effect for each in entries if each.effect]
    return entries[:1] + [
        replace(entry, corrected_p=p, verdict=verdict_of(effect, p))
        for entry, effect, p in zip(entries[1:], effects, holm([e.p for e in effects]), strict=True)
    ]


def _boxes_per_image(dataset: Dataset, drawn: list[Rows]) -> dict[str, float]:
    """Table 13 of the thesis."""
    boxes, times = objects(dataset), np.bincount(np.concatenate(drawn), minlength=len(dataset))
    weights = times[dataset.images["image_id"].search_sorted(boxes["image_id"]).to_numpy()]
    totals = np.bincount(boxes["size"].to_physical().to_numpy(), weights, len(SIZES))
    return dict(zip(SIZES, (totals / times.sum()).tolist(), strict=True))
