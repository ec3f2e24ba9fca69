"""Runs the trials of claims with a slow trainer, after saying how many and how long."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from boxsift.analyses.confirming.claims import PAIRS, Claim, Plan
from boxsift.analyses.confirming.results import Confirmation, Confirmations
from boxsift.boxes import Detections
from boxsift.errors import BoxsiftError
from boxsift.experiments.answers import recall, remember
from boxsift.experiments.comparison import Comparison
from boxsift.experiments.costs import Costs, machine_key
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers import TrainerChoice, trainer_named
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trial import Trial
from boxsift.progress import say
from boxsift.wording import counted, duration


def check_trainers(
    trainer: TrainerChoice, confirm: TrainerChoice
) -> tuple[Trainer, Trainer | None]:
    """The two that are named. A bad one is refused now, before any long work."""
    screening = trainer_named(trainer)
    if confirm is None:
        return screening, None
    try:
        slow = trainer_named(confirm)
    except BoxsiftError as error:
        raise BoxsiftError(str(error).replace("--trainer", "--confirm")) from error
    if slow.key() == screening.key():
        raise _agrees_with_itself(slow)
    return screening, slow


def _agrees_with_itself(trainer: Trainer) -> BoxsiftError:
    return BoxsiftError(
        f"--confirm names the {trainer.name}, which also does the screening, so it would only "
        "agree with itself. Name another trainer, such as detector."
    )


@dataclass(frozen=True, eq=False)
class _Retrial:
    claim: Claim
    plan: Plan
    lab: Lab

    @property
    def trials(self) -> list[Trial]:
        """At the slow trainer's usual length, and without an affinity head."""
        pairs = self.plan.pairs[:PAIRS]
        return [replace(trial, effort=1.0, sources=None) for pair in pairs for trial in pair]

    def judged(self, found: Sequence[Detections]) -> Confirmation:
        claim, plan, lab = self.claim, self.plan, self.lab
        scored, arms = [trial.validation for trial in self.trials[::2]], (found[::2], found[1::2])
        pairs = Comparison(lab.truth, lab.album.groups, plan.classes, scored, arms, plan.shared)
        effect = pairs.effect(np.ones(len(pairs.image), bool), plan.classes)
        return Confirmation(
            claim.step, claim.statement, claim.advice, claim.effect, effect, claim.bound,
            claim.corrected(effect.p) if effect else None, claim.verdict(effect), len(scored),
        )  # fmt: skip


def confirm_claims(claims: Sequence[Claim], trainer: TrainerChoice) -> Confirmations:
    slow = trainer_named(trainer)
    retrials = [_Retrial(claim, claim.plan(), claim.lab.with_trainer(slow)) for claim in claims]
    if any(each.lab.key == each.claim.lab.key for each in retrials):
        raise _agrees_with_itself(slow)
    waiting = [(each.lab, trial) for each in retrials for trial in each.lab.unfinished(each.trials)]
    if waiting:
        start = f"Confirming {counted(len(claims), 'finding')} with the {slow.name} takes"
        _announce(f"{start} {counted(len(waiting), 'training')}", waiting, slow.key())
    results = [each.judged(list(each.lab.run(each.trials))) for each in retrials]
    return Confirmations(results, slow.name, claims[0].lab.trainer if claims else "probe")


def _announce(start: str, waiting: list[tuple[Lab, Trial]], trainer_key: str) -> None:
    """A trainer that boxsift has never timed first runs the smallest trial."""
    resumes = "If it is stopped, the same command goes on from the finished ones."
    if (seconds := _modelled_seconds(waiting)) is not None:
        say(f"{start}: {duration(seconds)} here. {resumes}")
        return
    key, images = machine_key("seconds per image", trainer_key), [len(t.train) for _, t in waiting]
    if (per_image := recall(key, float)) is not None:
        say(f"{start}: {duration(per_image * sum(images))} here. {resumes}")
        return
    say(f"{start}. The smallest runs first, to tell how long the rest will take.")
    (lab, smallest), began = waiting[int(np.argmin(images))], time.perf_counter()
    with closing(lab.run([smallest])) as detections:
        next(detections)
    per_image = remember(key, (time.perf_counter() - began) / min(images))
    say(f"The rest take {duration(per_image * (sum(images) - min(images)))} here. {resumes}")


def _modelled_seconds(waiting: list[tuple[Lab, Trial]]) -> float | None:
    total = 0.0
    for lab, trial in waiting:
        pixels = float(lab.input_sizes_wh[trial.train].prod(axis=1).mean())
        try:
            costs = Costs(lab.settings, pixels, str(lab.device.place))
        except BoxsiftError:  # only a cluster's workers may have the device
            return None
        seconds = costs.trial(lab.trainer, len(trial.train), len(trial.validation), trial.effort)
        if seconds is None:
            return None
        total += seconds
    return total
