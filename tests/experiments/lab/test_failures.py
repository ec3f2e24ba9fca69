"""The lab's bookkeeping, with a trainer that takes no time."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from boxsift import storage
from boxsift.boxes import Detections
from boxsift.errors import TrialFailedError
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trial import Trial


class Quick(Trainer):
    """One box for each validation image, whose score is the seed."""

    name = "quick"

    def __init__(self, failing=(), side_by_side=False, during=lambda trial: None):
        self.failing, self.side_by_side, self.during, self.seeds = failing, side_by_side, during, []

    def key(self):
        return "quick"

    @contextmanager
    def prepared(self, lab, rows):
        yield self.train

    def train(self, trial):
        self.seeds.append(trial.seed)
        self.during(trial)
        if trial.seed in self.failing:
            raise TrialFailedError(f"seed {trial.seed} broke")
        image = trial.validation.astype(np.int32)
        ones = np.ones((len(image), 4), np.float32)
        return Detections(image, 0 * image, ones, ones[:, 0] * trial.seed)


def trials(count):
    return [Trial(np.arange(60), np.arange(60, 80), seed) for seed in range(count)]


@pytest.fixture(scope="module")
def probe_lab(quick_lab):
    return quick_lab()


@pytest.fixture
def lab_with(probe_lab, empty_cache):
    return probe_lab.with_trainer


@pytest.fixture
def two_cores():
    cores = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(cores)


def test_another_trainer_has_its_own_key_and_counters(probe_lab, lab_with):
    lab, wanted = lab_with(Quick()), trials(3)
    assert (lab.trainer, probe_lab.trainer) == ("quick", "probe")
    assert lab.key != probe_lab.key == lab.with_trainer("probe").key
    list(lab.run(wanted[:2]))
    assert lab.unfinished(wanted) == wanted[2:] and probe_lab.unfinished(wanted) == wanted
    assert [found.score[0] for found in lab.run(wanted + wanted)] == [0, 1, 2] * 2
    assert (lab.trials_run, lab.trials_reused, probe_lab.trials_run) == (3, 5, 0)


def test_a_renamed_class_changes_the_key(probe_lab, quick_lab):
    dataset = probe_lab.dataset
    renamed = replace(
        dataset,
        classes=tuple(name + "s" for name in dataset.classes),
        boxes=dataset.boxes.with_columns(pl.col("class").cast(pl.String) + "s"),
    )
    assert quick_lab(renamed).key != probe_lab.key


@pytest.mark.parametrize("side_by_side", [False, True])
def test_the_others_finish_when_some_fail(lab_with, side_by_side):
    lab, wanted, seen = lab_with(Quick({1, 4}, side_by_side)), trials(6), []
    with pytest.raises(TrialFailedError, match=r"(?s)2 of 6 trials failed.*seed 1 broke") as caught:
        seen.extend(found.score[0] for found in lab.run(wanted))
    assert seen == [0] and lab.unfinished(wanted) == [wanted[1], wanted[4]]
    assert Path(str(caught.value).splitlines()[-1].strip()).read_text() == "seed 4 broke\n"
    mended = Quick()
    assert [found.score[0] for found in lab_with(mended).run(wanted)] == list(range(6))
    assert mended.seeds == [1, 4]


@pytest.mark.parametrize("first_to_fail, tried", [(0, 2), (3, 8)])
def test_a_hopeless_run_is_given_up(lab_with, first_to_fail, tried):
    trainer = Quick(range(first_to_fail, 20))
    with pytest.raises(TrialFailedError, match=f"other {20 - tried} were given up"):
        list(lab_with(trainer).run(trials(20)))
    assert len(trainer.seeds) == tried


def test_a_trainer_that_wants_all_cores_runs_alone(lab_with, two_cores):
    seen = set()
    trainer = Quick(during=lambda _: seen.add((threading.get_ident(), torch.get_num_threads())))
    list(lab_with(trainer).run(trials(4)))
    assert seen == {(threading.get_ident(), 2)}


def test_a_slow_trial_holds_back_neither_storing_nor_memory(lab_with, two_cores):
    stored = []

    def wait_for_the_others(trial):
        while trial.seed == 0 and (len(stored) < 5 or not 0 < stored[-5] == stored[-1]):
            time.sleep(0.05)
            stored.append(len(storage.entries("trials")))

    lab = lab_with(Quick(side_by_side=True, during=wait_for_the_others))
    assert [found.score[0] for found in lab.run(trials(200))] == list(range(200))
    assert 0 < stored[-1] < 50
