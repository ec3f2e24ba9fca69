import json
import os
import shutil
import subprocess
import sys

import pytest

import boxsift
from boxsift.cli import main
from boxsift.errors import BoxsiftError


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code, *capsys.readouterr()


@pytest.fixture
def dozen(shapes, tmp_path):
    folder = shutil.copytree(shapes, tmp_path / "dozen")
    frames = json.loads((folder / "labels.json").read_text())
    for frame in frames[12:]:
        (folder / "images" / frame["name"]).unlink()
    (folder / "labels.json").write_text(json.dumps(frames[:12]))
    return folder


def test_the_demo_finds_the_condition_and_not_the_placebo(tmp_path, capsys):
    code, out, _ = command(capsys, "demo", "--out", tmp_path, "--json")
    result = json.loads(out)
    verdicts = {(r["attribute"], r["value"]): r["verdict"] for r in result["relevance"]["results"]}
    assert code == 0
    assert verdicts == {
        ("condition", "night"): "helps",
        ("condition", "day"): "helps",
        ("placebo", "heads"): "no effect",
        ("placebo", "tails"): "no effect",
    }
    assert result["stats"]["images"] == 1200
    assert result["report"] == str(tmp_path / "report.html")
    assert "placebo" in (tmp_path / "report.html").read_text(encoding="utf-8")

    # A second run is all from the cache, and so never pays for importing PyTorch.
    again = "import boxsift, sys; boxsift.demo(out=sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", again, tmp_path], check=True)


def test_options_reach_the_experiment(dozen, tmp_path, capsys):
    arguments = ["--sample", "50%", "--share", "0,4", "--pairs", "6", "--one-sample", "--seed", "3"]
    arguments += ["--margin", "2%", "--size", "256", "--by", "placebo", "--by", "condition=day"]
    code, out, _ = command(capsys, "study", dozen, "--out", tmp_path / "o", "--json", *arguments)
    found = json.loads(out)["relevance"]
    assert code == 0
    assert [each["attribute"] for each in found["results"]] == ["placebo", "placebo", "condition"]
    assert found["settings"] == {
        "sample": 60, "share": 0.4, "pairs": 6, "redraw": False, "margin": 0.02, "seed": 3,
        "backbone": "resnet18.tv_in1k", "size": 256,
    }  # fmt: skip


def test_a_dozen_images_get_a_report_beside_the_dataset(dozen, monkeypatch, capsys):
    before = sorted(dozen.rglob("*"))
    monkeypatch.chdir(dozen)
    code, out, _ = command(capsys, "study", ".")
    assert code == 0 and "Needs at least 35 images" in out
    assert (dozen.parent / "boxsift-dozen" / "report.html").is_file()
    assert sorted(dozen.rglob("*")) == before


def test_without_attributes_the_report_says_how_to_add_them(dozen, tmp_path):
    result = boxsift.study(dozen / "images", out=tmp_path / "out", format="images")
    assert result.relevance is None
    assert "--attributes" in result.to_dict()["skipped"]["relevance"]
    assert "--attributes" in result.report.read_text(encoding="utf-8")


def test_running_again_replaces_only_its_own_files(dozen, tmp_path):
    out = tmp_path / "out"
    boxsift.study(dozen, out=out)
    (out / "notes.txt").write_text("mine")
    boxsift.study(dozen, out=out, seed=4)
    assert json.loads((out / "results.json").read_text())["relevance"]["settings"]["seed"] == 4
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "results.json"])
def test_the_users_file_of_the_same_name_is_kept(dozen, tmp_path, name):
    (tmp_path / name).write_text("[]")
    with pytest.raises(BoxsiftError, match="boxsift did not write it"):
        boxsift.study(dozen, out=tmp_path)
    assert (tmp_path / name).read_text() == "[]"


def test_nothing_is_written_inside_the_dataset(dozen):
    with pytest.raises(BoxsiftError, match="inside the dataset"):
        boxsift.study(dozen, out=dozen / "out")


def test_weights_that_cannot_be_fetched_say_what_to_do(shapes, tmp_path, empty_cache):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    arguments = [sys.executable, "-m", "boxsift", "relevance", shapes]
    done = subprocess.run(arguments, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 2
    assert "--backbone FOLDER" in done.stderr and "Traceback" not in done.stderr
