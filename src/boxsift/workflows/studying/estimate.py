"""How long a study will take: the work in each step, at speeds measured once on this machine."""

import os
import platform
from collections.abc import Collection
from typing import Any

import numpy as np

from boxsift import storage
from boxsift.analyses.conditions import conditions, images_by_condition
from boxsift.analyses.relevance import FEWEST_IMAGES, USUAL_PAIRS, sample_size
from boxsift.boxes import Truth
from boxsift.dataset.model import Dataset
from boxsift.experiments.answers import remembered
from boxsift.experiments.embeddings import SIDE
from boxsift.experiments.trainers.detector import EPOCHS, FEWEST_STEPS
from boxsift.vision.settings import ProbeSettings, input_sizes, weights_key
from boxsift.workflows.studying.steps import MOST_MEASURED_VALUES, Steps

# Seconds on one core of the machine in docs/benchmarks.md, whose `Pace.product` is this.
_PRODUCT = 0.00032
_TO_LEARN, _TO_SCORE, _TO_START = 11e-6, 7e-6, 0.6  # for each proposal; the least for a trial
_TO_READ = 0.012  # an image: its digest, its copies, its checks and its export
_MOST_MAPPED = 12_000  # images; all steps but the audit sample a dataset that has more
_BACKWARD, _WINDOW_STEP = 5, 0.3e6  # a training pixel in forward passes; the pixels in a step


def seconds(steps: Steps, names: Collection[str]) -> float:
    """From an empty cache. It is meant to be right to within a factor of two."""
    dataset, options = steps.dataset, steps.options
    dataset = dataset.filter(dataset.images["width"].is_not_null())
    truth, count = Truth.from_table(dataset.scoring_boxes()), len(dataset)
    if truth.ignore.all() or not any(path.is_file() for path in dataset.paths()):
        return count * _TO_READ
    sizes_wh = dataset.images.select("width", "height").to_numpy()
    settings = ProbeSettings.suited_to(
        truth, sizes_wh, options.get("backbone"), options.get("size")
    )
    pixels = float(input_sizes(sizes_wh, settings.size).prod(axis=1).mean())
    per_pixel, product, workers = _pace(settings.backbone, options.get("device"))
    # About a third of the probe's time is in products, where processors differ the most.
    slowness = (2 + product / _PRODUCT) / 3 / workers

    total = count * (SIDE**2 * per_pixel + _TO_READ / workers)
    if plans := [(name, plan) for name in names for plan in _trials(name, steps, dataset)]:
        mapped = count if "audit" in names else min(count, _MOST_MAPPED)
        total += (mapped + min(len(steps.target or ()), 2000)) * pixels * per_pixel
    for name, (trials, trained, scored, effort) in plans:
        if options.get("trainer") == "detector" and name != "audit":
            seen = _BACKWARD * max(EPOCHS * trained * pixels, FEWEST_STEPS * _WINDOW_STEP)
            total += trials * (seen + scored * pixels) * per_pixel
        else:
            learning = effort * max(_TO_START, trained * settings.proposals * _TO_LEARN)
            total += trials * (learning + scored * settings.proposals * _TO_SCORE) * slowness
    return total


def in_words(duration: float) -> str:
    minutes = duration / 60
    if minutes < 1.5:
        return "a minute or so"
    return f"about {minutes / 60:.0f} hours" if minutes > 120 else f"about {minutes:.0f} minutes"


def _trials(step: str, steps: Steps, dataset: Dataset) -> list[tuple[float, float, float, float]]:
    """Roughly: a number of trials, the images that each trains on and scores, and its effort."""
    count, options = len(dataset), steps.options
    train, val = min(0.8 * count, 5000), min(0.2 * count, 2000)
    if step == "relevance":
        pairs, sampled = (
            options.get("pairs", USUAL_PAIRS),
            sample_size(count, options.get("sample")),
        )
        return [(2 * pairs * _values(dataset, options), 0.9 * sampled, min(count, 7000) / 5, 1)]
    plans: dict[str, list[Any]] = {
        "audit": [(4, 0.9 * train, count / 4, 1)],
        "affinity": [(30, train / 2, min(len(steps.target or ()), 2000), 1)] * bool(steps.target),
        "curve": [(5, train / 2**halvings, val, 3) for halvings in range(4)],
        "pick": [(10, train / 4, val, 3)],
    }
    return plans.get(step, [])


def _values(dataset: Dataset, options: Any) -> int:
    """How many conditions will be tested."""
    by = [options["by"]] if isinstance(options.get("by"), str) else options.get("by")
    found = {
        name: np.greater_equal(
            list(images_by_condition(conditions(dataset, name)).values()), FEWEST_IMAGES
        ).sum()
        for name in dataset.attributes
    }
    if by:
        return sum(1 if "=" in text else found.get(text, 3) for text in by)
    measured = 2 if options.get("measured") else not found
    return sum(found.values()) + measured * MOST_MEASURED_VALUES * (len(dataset) > 100)


def _pace(backbone: str, device: str | None) -> tuple[float, float, int]:
    """Remembered, so that a study that is all in the cache need not load PyTorch."""

    def measure() -> tuple[float, float, int]:
        from boxsift.vision.pace import pace

        return pace(backbone, device)

    machine = platform.uname(), os.cpu_count(), os.environ.get("OMP_NUM_THREADS")
    key = storage.digest("pace", machine, weights_key(backbone), device)
    return remembered(key, tuple[float, float, int], measure)
