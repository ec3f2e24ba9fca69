"""A user's program as the trainer."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from importlib.util import spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from filelock import FileLock, Timeout

import boxsift
from boxsift import BoxsiftError, CommandTrainer, TrialFailedError, storage
from boxsift.cli import main
from boxsift.experiments.trainers import trainer_named

SETS = "{train} {validation} {out}"
# Puts a box in the corner of each image, and needs no library.
CORNERS = """
import json, os, sys
box = {"category_id": 1, "bbox": [0, 0, 40, 40], "score": 0.9}
names = os.listdir(os.path.join(sys.argv[2], "images", "val"))
with open(sys.argv[3], "w") as file:
    json.dump([box | {"file_name": name} for name in names], file)
"""


def command(home, script, more=""):
    (home / "my script.py").write_text(script)
    return f'command:python -S "my script.py" {SETS} {more}'


def test_the_example_finds_the_right_boxes_and_is_not_run_twice(run, home, project, examples_in):
    shutil.copytree(project / "examples", home / "examples")
    words = shlex.split(examples_in("trainers.md", "sh")[1])
    lab, found = run(trainer := words[words.index("--trainer") + 1])
    truth = lab.truth.take(lab.truth.image >= 30)
    assert (found.image == truth.image).all() and (found.label == truth.label).all()
    np.testing.assert_allclose(found.xyxy, truth.xyxy, atol=1e-3)
    assert (lab.trials_run, run(trainer)[0].trials_reused) == (1, 1)


def test_arguments_stay_text_and_placeholders_are_filled(run, home, trial):
    script = CORNERS + "json.dump(sys.argv[4:], open('seen.json', 'w'))"
    texts = ["it's", "$(x)", "=1+1", "`a`;b", r"C:\new", "${HOME}", '{"a":1}']
    more = " ".join([*texts[:-1], f"'{texts[-1]}'", "{{out}} --seed={seed} {effort} {size}"])
    run(command(home, script, more + " {device} {classes}"), replace(trial, effort=2.5))
    filled = ["{out}", "--seed=5", "2.5", "64", "cpu", "3"]
    assert json.loads((home / "seen.json").read_text()) == texts + filled


def test_a_failure_shows_the_end_of_its_log_though_results_were_written(run, home):
    noise = r"""
for line in range(99): print("line", line)
sys.stdout.buffer.write(b"10%\r\x1b[1m100%\xff\n")
sys.exit(3)"""
    with pytest.raises(TrialFailedError, match="exited with status 3") as error:
        run(command(home, CORNERS + noise, "--token=secret"))
    message, _, path = str(error.value).rpartition("The whole log is in ")
    assert message.endswith("line 98\n    100%\ufffd\n") and "line 7\n" not in message
    assert Path(path).read_bytes().startswith(b"line 0") and Path(path) in storage.entries("logs")
    assert "secret" not in message and not storage.entries("trials")


def test_only_the_end_of_a_huge_log_is_kept(run, home, monkeypatch):
    monkeypatch.setattr("boxsift.experiments.trainers.workspace._KEPT_BYTES", 100)
    with pytest.raises(TrialFailedError, match="the end\nMore of the log"):
        run(command(home, "print('noise ' * 999); print('the end'); raise SystemExit(1)"))
    assert [path.stat().st_size for path in storage.entries("logs")] == [100]


def test_a_command_that_writes_no_results_has_failed(run, home):
    with pytest.raises(TrialFailedError, match=r"wrote no results.*log is empty"):
        run(command(home, "pass"))


@pytest.mark.parametrize(
    "changed",
    [
        "fit.py",
        "helper.py",
        "nets/deep.py",
        "base.yaml",
        "w.pt",
        "conf/a.txt",
        "read me.json",
        "LR",
        "src/far.py",
        "start.pth",
    ],
)
def test_the_key_follows_all_that_the_command_depends_on(home, monkeypatch, changed):
    files = {
        "run.sh": "python fit.py",
        "fit.py": "sys.path.append('src')\nimport helper, far\nos.environ['LR'], SLURM_JOB_ID",
        "read me.json": '{"weights": "start.pth"}',
        "helper.py": "def f():\n from nets import a\n open('read me.json')",
        "own.yaml": "_base_: base.yaml",
        **dict.fromkeys(["nets/__init__.py", "nets/deep.py", "base.yaml", "w.pt"], ""),
        **dict.fromkeys(["conf/a.txt", "src/far.py", "start.pth", "notes.txt"], ""),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    line = f"command:python run.sh own.yaml --weights=w.pt conf {SETS}"
    before = (kept := trainer_named(line)).key()
    (home / "notes.txt").write_text("unrelated")
    monkeypatch.setenv("SLURM_JOB_ID", "2")
    assert trainer_named(line).key() == before != trainer_named(line + " --fast").key()
    if changed in files:
        (home / changed).write_text(files[changed] + "\n")
    else:
        monkeypatch.setenv(changed, "0.1")
    assert trainer_named(line).key() == kept.key() != before


@pytest.mark.parametrize("start", [["-m", "library"], ["-c", "import library; library.fit()"]])
def test_the_key_follows_a_library_that_is_installed_again(home, monkeypatch, start):
    (library := home / "site-packages/library/__init__.py").parent.mkdir(parents=True)
    library.touch()
    monkeypatch.syspath_prepend(home / "site-packages")
    words = [sys.executable, *start, *SETS.split()]
    before = CommandTrainer(words).key()
    assert CommandTrainer(words).key() == before
    os.utime(library, (0, 0))
    assert CommandTrainer(words).key() != before


def test_the_key_follows_an_editable_install_that_is_on_no_path(home, monkeypatch):
    (code := home / "elsewhere/mine/__init__.py").parent.mkdir(parents=True)
    code.touch()
    spec = spec_from_file_location("mine", code)
    finder = SimpleNamespace(find_spec=lambda name, *_: spec if name == "mine" else None)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, finder])
    trainer = CommandTrainer(f"python -m mine {SETS}")
    before = trainer.key()
    code.write_text("RATE = 2")
    assert trainer.key() != before


def test_too_many_files_are_not_vouched_for_without_a_version(home, monkeypatch, capsys):
    monkeypatch.setattr("boxsift.experiments.trainers.inputs.MOST_FILES", 5)
    for number in range(9):
        (home / f"{number}.txt").touch()
    line = f"python . {SETS}"
    assert CommandTrainer(line).key() != CommandTrainer(line).key()
    assert "no earlier trial is reused" in capsys.readouterr().err
    keys = [trainer_named(f"command:coco@{version}:{line}").key() for version in "112"]
    assert keys[0] == keys[1] != keys[2]


def test_a_script_that_is_edited_during_the_run_stops_it(run, home):
    with pytest.raises(BoxsiftError, match="has changed since the run began"):
        run(command(home, CORNERS + "open(__file__, 'a').write('# edited')"))
    assert not storage.entries("trials")


def is_held(path):
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("ending", ["kill", "interrupt"])
def test_no_training_outlives_boxsift(home, ending):
    (home / "worker.py").write_text(
        "import time, filelock\nwith filelock.FileLock('alive'):\n"
        " open('started', 'w').close(); time.sleep(120)"
    )
    (home / "parent.py").write_text("""
import _thread, os, pathlib, sys, threading
from boxsift.experiments.trainers.workspace import run_process
threading.Thread(target=lambda: (os.read(0, 1), _thread.interrupt_main()), daemon=True).start()
launcher = "import subprocess, sys; subprocess.run([sys.executable, 'worker.py'])"
here = pathlib.Path.cwd()
run_process([sys.executable, "-c", launcher], here, cwd=here, environment=os.environ)
""")
    with subprocess.Popen([sys.executable, "parent.py"], stdin=subprocess.PIPE) as parent:
        assert soon((home / "started").exists) and is_held(home / "alive")
        if ending == "kill":
            parent.kill()
    assert soon(lambda: not is_held(home / "alive"))


def test_affinity_lets_the_probe_attribute_its_boxes(home, colours, empty_cache):
    pool, target = (colours.filter((pl.col("image_id") < 28) == side) for side in (True, False))
    target = replace(target, boxes=target.boxes.clear())
    result = boxsift.affinity(
        pool, target=target, trainer=command(home, CORNERS), size=64, out=home / "out"
    )
    assert result.settings.trainer == "my script.py model"
    assert result.shares.keys() == {"a", "b"} and sum(result.shares.values()) == pytest.approx(1)


def test_audit_checks_the_boxes_against_its_detections(home, shapes, capsys):
    script = CORNERS + "open('calls', 'a').write('.')"
    arguments = ["audit", str(shapes), "--where", "image < 'images/clip0020'", "--checks", "boxes"]
    with pytest.raises(SystemExit) as exit_:
        main([*arguments, "--trainer", command(home, script), "--json"])
    assert not exit_.value.code, capsys.readouterr().err
    assert (home / "calls").read_text() == "...."
