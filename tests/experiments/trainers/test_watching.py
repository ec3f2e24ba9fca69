"""What a trainer writes keeps its trials, and what anyone else writes does not."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from boxsift import BoxsiftError, CommandTrainer, TrialFailedError
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial

GOOD = {"image_id": 31, "category_id": 1, "bbox": [3, 6, 30, 21], "score": 0.5}
START = f"""
import os, sys
seed = sys.argv[4]
def write(name, mode="w"):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, mode) as file: file.write(sys.argv[1])
with open(sys.argv[3], "w") as file: file.write(str([{GOOD}]).replace("'", '"'))
"""
UNTIDY = """
write("calls.txt", "a"), write("last.pt"), write("data.yaml"), write(sys.argv[5])
write(f"runs/{seed}/best.pt"), write("runs/args.yaml")
"""


@pytest.fixture
def trainings(colours, home, empty_cache):
    """Gives how many of so many trials had to be run."""

    def trainings(trainer, count):
        trial = Trial(np.arange(3), np.arange(30, 32), 0)
        lab = Lab(colours, trainer=trainer, size=64, device="cpu")
        list(lab.run([replace(trial, seed=seed) for seed in range(count)]))
        return lab.trials_run

    return trainings


def program(script, *words):
    Path("fit.py").write_text(START + script)
    sets = ["{train}", "{validation}", "{out}", "{seed}"]
    return lambda: CommandTrainer([sys.executable, "-S", "fit.py", *sets, *words])


@pytest.mark.parametrize("was_run_by_hand", [False, True])
def test_a_script_that_writes_where_it_is_run_is_resumed(trainings, home, was_run_by_hand):
    trainer = program(UNTIDY, "metrics.csv", "--project=runs", "start.pt")
    (home / "start.pt").write_text("weights")
    outputs = ["calls.txt", "last.pt", "data.yaml", "metrics.csv", "runs/args.yaml", "runs/9/a.pt"]

    def write_outputs(names):
        for name in names:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text("of a training that boxsift did not see end")

    write_outputs(outputs * was_run_by_hand)
    assert trainings(trainer(), 2) == 2
    write_outputs([*outputs[:-1], "runs/2/best.pt"])  # as after kill -9
    assert trainings(trainer(), 3) == 1
    before = trainer().key()
    (home / "start.pt").write_text("other weights")
    assert trainer().key() != before


def test_a_file_that_a_trial_fetched_counts_once_it_is_replaced(trainings, home):
    trainer = program("os.path.exists('fetched.pt') or write('fetched.pt')")
    before = trainer().key()
    trainings(trainer(), 2)
    assert trainer().key() == before
    (home / "fetched.pt").write_text("the user's own")
    assert trainer().key() != before


def test_what_a_failed_trial_wrote_loses_no_finished_one(trainings):
    trainer = program("if seed == '1': write('crash.txt'), sys.exit(1)")
    with pytest.raises(TrialFailedError):
        trainings(trainer(), 2)
    assert trainings(trainer(), 1) == 0


@pytest.mark.parametrize("during", ["0", "1", "01"])
def test_settings_that_change_in_only_some_trials_stop_the_run(trainings, home, during):
    trainer = program(f"if seed in '{during}': write(sys.argv[5])", "settings.json")
    (home / "settings.json").write_text("{}")
    before = trainer().key()
    with pytest.raises(BoxsiftError, match=r"settings\.json is missing here or has changed"):
        trainings(trainer(), 3)
    assert trainer().key() != before


def test_weights_that_it_is_given_may_not_be_written_over(trainings, home):
    (home / "start.pt").write_text("weights")
    with pytest.raises(BoxsiftError, match=r"start\.pt is missing here or has changed"):
        trainings(program("write(sys.argv[5])", "start.pt")(), 1)


def test_a_function_may_keep_a_history(trainings):
    history, settings = [], {"rate": 1}

    def trainer(train, validation, seed):
        history.append(settings["rate"])
        Path("model.pt").write_text(str(seed))
        return [GOOD]

    assert (trainings(trainer, 1), trainings(trainer, 2)) == (1, 1)
    settings["rate"] = 2
    assert trainings(trainer, 1) == 1


def test_a_worker_runs_it_with_the_variables_that_its_key_stands_for(colours, home, monkeypatch):
    monkeypatch.setenv("LEARNING_RATE", "0.5")
    trainer = program("assert os.environ['LEARNING_RATE'] == '0.5'")()
    sent = pickle.dumps(Lab(colours, trainer=trainer, size=64, device="cpu"))
    monkeypatch.delenv("LEARNING_RATE")
    lab = pickle.loads(sent)
    assert len(*lab.run([Trial(np.arange(3), np.arange(30, 32), 0)])) == lab.trials_run == 1
    assert "LEARNING_RATE" not in os.environ
