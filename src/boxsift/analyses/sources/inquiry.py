"""The whole experiment on one bench: shares, the choice of sources, and each box explained."""

from collections.abc import Sequence

import numpy as np

from boxsift import storage
from boxsift.analyses.sources import choosing, verdicts
from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.explaining import explain
from boxsift.analyses.sources.results import Confirmation, Findings, Source
from boxsift.analyses.sources.shares import proportion, shares, source_counts, true_positives
from boxsift.analyses.targets import TARGET_IMAGE
from boxsift.boxes import Attributed, Detections
from boxsift.errors import BoxsiftError
from boxsift.experiments.answers import remembered
from boxsift.experiments.trainers.probe import attribute

RUNS = 3  # trainings on the full pool, whose detections give the shares
_CODE = ("analyses/sources/*.py", "statistics/*.py", "experiments/*.py", "vision/*.py")


def inquire(bench: Bench, given: Detections | None = None) -> Findings:
    """`given` are another detector's detections, to explain in place of our own."""
    dataset = bench.lab.dataset
    names = dataset.images["image"]
    names = dataset.images.get_column(TARGET_IMAGE, default=names).fill_null(names)
    key = storage.digest(
        "affinity", bench.lab.key, bench.pool, bench.target, bench.groups, bench.source,
        bench.names, bench.settings, names.to_list(), dataset.classes,
        *(vars(given).values() if given else ()), given is None, storage.code_digest(*_CODE),
    )  # fmt: skip
    return remembered(key, Findings, lambda: _measure(bench, names.to_list(), given))


def _measure(bench: Bench, image_names: list[str], given: Detections | None) -> Findings:
    settings, has_labels = bench.settings, len(bench.objects(bench.target)) > 0
    parts = choosing.halves(bench) if settings.confirm else None
    trials = [bench.trial(bench.pool, bench.target, repeat) for repeat in range(RUNS)]
    own = bench.run_attributed([trials])[0] if parts or given is None else []
    runs = own
    if given is not None:
        mean = np.mean(attribute(bench.lab, trials, given), axis=0)
        runs = [Attributed(**vars(given), affinity=mean)]
    if not has_labels and not len(runs[0]):
        raise BoxsiftError(
            "The target has neither labels nor detections, so there is nothing to explain. Label "
            "a few of its images."
        )
    trusted = trusted_in(bench, runs)
    counts = source_counts(bench, trusted)
    sources = [
        Source(
            bench.names[source],
            int(bench.images[source]),
            int(bench.boxes[source]),
            proportion(counts[..., source], counts.sum(axis=2)),
        )
        for source in _ranking(bench, trusted)
    ]

    confirmation: Confirmation | None = None
    if parts:
        ranking = _ranking(bench, [parts.choosing.own(run) for run in trusted])
        kept, steps = choosing.search(bench, parts.choosing, ranking, own)
        confirmation = choosing.confirm(bench, parts, ranking, kept, steps)
        decision = verdicts.by_trials(confirmation, settings.margin)
        decision = decision._replace(keep=[s.name for s in sources if s.name in decision.keep])
    else:
        why = "the target has too few labels" if has_labels else "the target has no labels"
        decision = verdicts.by_shares(sources, why if settings.confirm else "no test was asked for")

    detections, unfamiliar, threshold = explain(bench, runs[0], image_names)
    return Findings(
        sources=sources,
        basis="true positives" if has_labels else "confident detections",
        counted=int(np.ceil(counts.sum() / len(runs))),
        unfamiliar_share=unfamiliar,
        threshold=threshold,
        **decision._asdict(),
        confirmation=confirmation,
        target_images=len(bench.target),
        trials=bench.trials,
        detections=detections,
    )


def trusted_in(bench: Bench, runs: Sequence[Attributed]) -> list[Attributed]:
    """The detections that count: the true positives or, without labels, the confident ones."""
    if len(bench.objects(bench.target)):
        return [true_positives(bench.lab.truth, run) for run in runs]
    return [run.take(run.score >= bench.settings.confidence) for run in runs]


def _ranking(bench: Bench, runs: Sequence[Attributed]) -> list[int]:
    """By falling share. Of sources that no detection names, the nearer miss comes first."""
    leaning = np.sum([run.affinity.sum(axis=0) for run in runs], axis=0)
    return np.lexsort((-leaning, -shares(source_counts(bench, runs)))).tolist()
