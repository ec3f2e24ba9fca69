"""How long a study will take, from the work in each step."""

from collections.abc import Collection
from typing import Any

from boxsift.analyses import curve
from boxsift.analyses.conditions import FEWEST_IMAGES, images_by_condition
from boxsift.analyses.domains.questions import columns_for
from boxsift.analyses.picking import check
from boxsift.analyses.relevance import USUAL_PAIRS, sample_size
from boxsift.analyses.subsets.scoring import MOST_SCORED, converged_effort
from boxsift.boxes import Truth
from boxsift.dataset.model import Dataset
from boxsift.experiments.costs import Costs
from boxsift.experiments.embeddings import SIDE
from boxsift.experiments.trainers import trainer_named
from boxsift.vision.settings import ProbeSettings, input_sizes
from boxsift.wording import duration
from boxsift.workflows.studying.steps import MOST_MEASURED_VALUES, Steps

_TO_READ = 0.012  # seconds for an image: its digest, its copies, its checks and its export
_MOST_MAPPED = 12_000  # images; all steps but the audit sample a dataset that has more


def announcement(steps: Steps, names: Collection[str]) -> str:
    trainer = trainer_named(steps.options.get("trainer")).name
    total, untimed = seconds(steps, names, trainer)
    text = f"This study takes {duration(total)} on this machine"
    if steps.options.get("ray"):
        text += " alone"
    if untimed:
        text += f", and about {untimed:,} trainings with the {trainer}"
    return f"{text}, less whatever the cache already holds."


def seconds(steps: Steps, names: Collection[str], trainer: str) -> tuple[float, int]:
    """From an empty cache; and the number of trainings whose time cannot be foreseen."""
    dataset, options = steps.dataset, steps.options
    dataset = dataset.filter(dataset.images["width"].is_not_null())
    truth, count = Truth.from_table(dataset.scoring_boxes()), len(dataset)
    if truth.ignore.all() or not any(path.is_file() for path in dataset.paths()):
        return count * _TO_READ, 0
    sizes_wh = dataset.images.select("width", "height").to_numpy()
    settings = ProbeSettings.suited_to(
        truth, sizes_wh, options.get("backbone"), options.get("size")
    )
    pixels = float(input_sizes(sizes_wh, settings.size).prod(axis=1).mean())
    # Only a cluster's workers may have the device.
    costs = Costs(settings, pixels, None if options.get("ray") else options.get("device"))

    total, untimed = count * (costs.forward(SIDE**2) + _TO_READ / costs.workers), 0
    if plans := [(n, plan) for n in names for plan in _trials(n, steps, dataset, trainer)]:
        mapped = count if "audit" in names else min(count, _MOST_MAPPED)
        total += costs.forward((mapped + min(len(steps.target or ()), MOST_SCORED)) * pixels)
    for name, (trials, *work) in plans:
        if (each := costs.trial("probe" if name == "audit" else trainer, *work)) is None:
            untimed += trials
        else:
            total += trials * each
    return total, untimed


def _trials(
    step: str, steps: Steps, dataset: Dataset, trainer: str
) -> list[tuple[int, float, float, float]]:
    """Roughly: a number of trials, the images that each trains on and scores, and its effort."""
    count, options, effort = len(dataset), steps.options, converged_effort(trainer)
    train, val = min(0.8 * count, curve.USUAL_MOST), min(0.2 * count, MOST_SCORED)
    if step == "relevance":
        trials = 2 * options.get("pairs", USUAL_PAIRS) * _values(dataset, options)
        return [(trials, 0.9 * sample_size(count, options.get("sample")), min(count, 7000) / 5, 1)]
    target = min(len(steps.target or ()), MOST_SCORED)
    plans: dict[str, list[Any]] = {
        "audit": [(4, 0.9 * train, count / 4, 1)],
        "affinity": [(30, train / 2, target, 1)] * bool(target),
        "curve": [(curve.REPEATS, train / 2**n, val, effort) for n in range(curve.HALVINGS + 1)],
        "pick": [(2 * check.REPEATS, min(train / 4, check.MOST_TRAINED), val, effort)],
    }
    return plans.get(step, [])


def _values(dataset: Dataset, options: Any) -> int:
    """How many conditions will be tested."""
    by = [options["by"]] if isinstance(options.get("by"), str) else options.get("by")
    found = {
        name: sum(count >= FEWEST_IMAGES for count in images_by_condition(column).values())
        for name, column in columns_for(dataset, []).items()
    }
    if by:
        return sum(1 if "=" in text else found.get(text, 3) for text in by)
    measured = 2 if options.get("measured") else not found
    return sum(found.values()) + measured * MOST_MEASURED_VALUES * (len(dataset) > 100)
