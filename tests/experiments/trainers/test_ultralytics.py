"""How Ultralytics is called, seen by a stand-in for it. `test_recipes.py` trains the real one."""

import json
import os
import sys
from dataclasses import replace

import polars as pl
import pytest
import torch  # noqa: F401  (before its stand-in is on the path)

from boxsift import BoxsiftError, TrialFailedError
from boxsift.experiments.trainers import trainer_named

STAND_IN = """
import json, os, pathlib, types
settings = {"sync": True, "wandb": True, "runs_dir": "runs"}

class YOLO:
    task = "detect"
    def __init__(self, name):
        self.ckpt_path = name
        if name == "yolo0n.pt":
            pathlib.Path(name).write_text("published")
        self.weights = pathlib.Path(name).read_text()
    def add_callback(self, *_): pass
    def train(self, **given):
        seen = given | {"settings": settings, "environment": dict(os.environ)}
        seen |= {"weights": self.weights, "path": os.path.abspath(self.ckpt_path)}
        pathlib.Path(os.environ["SEEN"]).write_text(json.dumps(seen))
        pathlib.Path("last.pt").write_text("last")
        loss = types.SimpleNamespace(isfinite=lambda: given["lr0"] < 1)
        self.trainer = types.SimpleNamespace(last="last.pt", loss=loss)
    def predict(self, image, **given):
        assert self.weights == "last" and given["conf"] == 0.001
        data = types.SimpleNamespace(tolist=lambda: [[3, 6, 33, 27, 0.5, 2.0]])
        return [types.SimpleNamespace(boxes=types.SimpleNamespace(data=data))]
"""


@pytest.fixture
def stand_in(home, monkeypatch, empty_cache):
    """Gives what it saw in its last training."""
    (home / "fakes/ultralytics/cfg").mkdir(parents=True)
    (home / "fakes/ultralytics/__init__.py").write_text(STAND_IN)
    (home / "fakes/ultralytics/cfg/default.yaml").write_text("epochs: 100\nlr0: 0.1\nimgsz: 640")
    # PyTorch takes seconds to load.
    (home / "fakes/torch.py").write_text("get_num_threads = lambda: 1")
    monkeypatch.syspath_prepend(home / "fakes")
    monkeypatch.delitem(sys.modules, "ultralytics", raising=False)
    monkeypatch.setenv("SEEN", str(home / "seen.json"))
    (home / "it's mine.pt").write_text("mine")
    (home / "hyp.yaml").write_text("epochs: 10\nlr0: 1e-3\ndata: theirs.yaml\npatience: 3")
    return lambda: json.loads((home / "seen.json").read_text())


LINE = """ultralytics:"it's mine.pt" cfg=hyp.yaml epochs=4"""


def test_it_gets_the_trials_settings_and_reports_to_nobody(stand_in, run, trial, monkeypatch):
    monkeypatch.setenv("ULTRALYTICS_API_KEY", "made up")
    _, found = run(LINE, replace(trial, effort=1.5))
    assert found.image.tolist() == list(range(30, 36)) and set(found.label) == {2}
    assert found.xyxy[0] == pytest.approx([3, 6, 33, 27])
    seen = stand_in()
    wanted = {"epochs": 6, "lr0": 0.001, "imgsz": 64, "seed": 5, "device": "cpu", "patience": 0}
    assert seen.items() >= (wanted | {"val": False, "weights": "mine"}).items()
    assert seen["settings"] == {"sync": False, "wandb": False, "runs_dir": "runs"}
    environment = seen["environment"]
    assert "ULTRALYTICS_API_KEY" not in environment
    assert (environment["YOLO_OFFLINE"], environment["YOLO_AUTOINSTALL"]) == ("true", "false")
    for path in (seen["data"], seen["path"], environment["YOLO_CONFIG_DIR"]):
        assert path.startswith(seen["project"] + os.sep)


def test_a_loss_that_is_not_finite_is_a_failure(stand_in, run):
    with pytest.raises(TrialFailedError, match="loss is not finite"):
        run(LINE + " lr0=5")


@pytest.mark.parametrize("name", ["it's mine.pt", "hyp.yaml", "fakes/ultralytics/__init__.py"])
def test_the_key_follows_weights_settings_and_ultralytics_itself(stand_in, home, name):
    before = trainer_named(LINE).key()
    assert trainer_named(LINE).key() == before != trainer_named(LINE + " imgsz=320").key()
    (home / name).write_text("lr0: 0.5")
    assert trainer_named(LINE).key() != before


def test_published_weights_are_downloaded_once_and_into_the_cache(stand_in, run, home, capsys):
    trainer_named("ultralytics:yolo0n.pt")
    run("ultralytics:yolo0n.pt lr0=0.1")
    assert stand_in()["weights"] == "published" and not (home / "yolo0n.pt").exists()
    assert capsys.readouterr().err.count("downloading") == 1
    with pytest.raises(BoxsiftError, match="could not download"):
        trainer_named("ultralytics:yolo0x.pt")


def test_crowds_may_have_more_detections_than_usual(stand_in, run, colours):
    boxes = pl.concat([colours.boxes[:1]] * 199 + [colours.boxes])
    run(LINE, dataset=replace(colours, boxes=boxes))
    assert stand_in()["max_det"] == 400


def test_the_users_architecture_serves_every_scale_as_in_ultralytics(stand_in, run, home):
    (built_in := home / "fakes/ultralytics/cfg/models").mkdir()
    (built_in / "yolo11.yaml").write_text("theirs")
    (home / "yolo11.yaml").write_text("my layers")
    run("ultralytics:yolo11s.yaml lr0=0.1")
    assert stand_in()["weights"] == "my layers" and stand_in()["path"].endswith("yolo11s.yaml")
