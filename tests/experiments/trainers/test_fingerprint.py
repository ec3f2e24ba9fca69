"""A function's key changes with all that decides its answers, and with nothing else."""

import os
import subprocess
import sys
import threading

import pytest
import torch

from boxsift import FunctionTrainer

# As in a notebook, this code has no file.
CELL = """
import dataclasses, functools, pathlib
import numpy as np
RATE, TAGS, WEIGHTS = 0.1, {"a", "b", "c", "d"}, pathlib.Path("weights.pt")

@dataclasses.dataclass
class Model:
    depth: int
    def fit(self): return self.width + 11
    @property
    def width(self): return 12
    @staticmethod
    def make(): return 19

@functools.lru_cache
def helper(n): return helper(n - 1) if n else 13

def make(scale):
    model, table = Model(14), np.array([15])
    def train(train, validation, epochs=16, *, batch):
        import lazily
        return [RATE, TAGS, WEIGHTS, scale, model.fit(), table, helper(1), 17]
    return train

UNUSED = 99
trainer = functools.partial(make(18), batch=20)
"""


def key_of(cell, **options):
    names = {"__name__": "__notebook__"}
    exec(cell, names)
    return FunctionTrainer(names["trainer"], **options).key()


@pytest.mark.parametrize("old", ["0.1", *map(str, range(11, 21))])
def test_code_globals_closure_defaults_and_partial_arguments_count(home, old):
    assert key_of(CELL) == key_of("\n\n" + CELL.replace("99", "98"))
    assert key_of(CELL) != key_of(CELL.replace(old, "5"))


@pytest.mark.parametrize("name", ["weights.pt", "lazily.py"])
def test_files_that_it_names_or_imports_count(home, name):
    (home / name).write_text("1")
    before = key_of(CELL)
    (home / name).write_text("2")
    assert key_of(CELL) != before


def test_the_key_holds_in_another_process_until_the_module_changes(home):
    show = "import boxsift\nprint(boxsift.FunctionTrainer(trainer).key())"

    def key(source, seed):
        (home / "script.py").write_text(source + show)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "script.py"], env=environment)

    assert key(CELL, "1") == key(CELL, "2") != key(CELL.replace("99", "98"), "1")


def test_a_setting_of_the_users_module_that_is_changed_in_memory_counts(home, monkeypatch):
    (home / "users_settings.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(home)
    cell = "import users_settings\ndef trainer(a, b): return users_settings.RATE\n"
    assert key_of(cell) == key_of(cell) != key_of(cell + "users_settings.RATE = 2")


def test_arguments_count_in_a_partial_that_is_dressed_as_its_function():
    cell = CELL + "functools.update_wrapper(trainer, trainer.func)"
    assert key_of(cell) != key_of(cell.replace("20", "5"))


def test_a_network_is_known_by_its_weights():
    def trainer_with(seed):
        torch.manual_seed(seed)
        network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2)).bfloat16()
        return FunctionTrainer(lambda train, validation: network)

    trainers = [trainer_with(seed) for seed in (1, 1, 2)]
    assert trainers[0].key() == trainers[1].key() != trainers[2].key()


def test_what_cannot_be_known_is_not_reused_without_a_version(capsys):
    lock = threading.Lock()

    def train(train, validation):
        return lock

    assert FunctionTrainer(train).key() != FunctionTrainer(train).key()
    assert "no earlier trial is reused" in capsys.readouterr().err
    keys = [FunctionTrainer(train, version=version).key() for version in "112"]
    assert keys[0] == keys[1] != keys[2]


def test_a_version_does_not_hide_a_change_of_code():
    assert key_of(CELL, version="1") != key_of(CELL.replace("17", "5"), version="1")
