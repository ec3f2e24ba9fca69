import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import boxsift
from boxsift.cli import main
from boxsift.errors import BoxsiftError
from boxsift.experiments.lab import Lab
from boxsift.workflows.shapes import write_flawed_pool
from boxsift.workflows.studying.results import STEPS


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


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return boxsift.demo(out=tmp_path_factory.mktemp("demo"))


def test_the_demo_finds_the_condition_and_not_the_placebo(demo):
    assert {(r.attribute, r.value): r.verdict for r in demo.relevance.results} == {
        ("condition", "night"): "helps",
        ("condition", "day"): "helps",
        ("placebo", "heads"): "no effect",
        ("placebo", "tails"): "no effect",
    }
    looks_different = {r["attribute"] for r in demo.contrast.to_dict()["results"] if r["p"] < 0.01}
    assert looks_different == {"condition"}


def test_the_demo_finds_what_was_planted(demo, tmp_path):
    planted, found = write_flawed_pool(tmp_path, 600, 0), demo.audit.to_dict()
    assert len(found["leaks"]) == len(planted["leaks"])
    assert set(planted["leaks"]) <= {image for leak in found["leaks"] for image in leak["images"]}
    relabels = {each["image"] for each in found["relabels"] if each["attribute"] == "condition"}
    assert relabels == set(planted["relabels"])
    assert set(planted["boxes"]) <= {each["image"] for each in found["boxes"][:10]}
    assert demo.split.before.images == len(planted["leaks"])
    assert demo.affinity.keep == ["harbour"]


def test_the_picked_set_is_exported_with_a_val_that_does_not_leak(demo):
    picked = boxsift.load(demo.pick.out)
    names = picked.filter(pl.col("split") == "train").images["image"]
    assert {Path(name).name for name in names} == {Path(name).name for name in demo.pick.images}
    assert len(names) == 8 < len(picked) and demo.pick.check is not None
    assert boxsift.split(picked).before.groups == 0


def test_every_step_is_in_the_results_and_on_the_page(demo):
    saved = json.loads((demo.report.parent / "results.json").read_text())
    assert saved["skipped"] == {} and saved["report"] == str(demo.report)
    assert saved.keys() >= {*STEPS, "stats", "advice"}
    page = demo.report.read_text(encoding="utf-8")
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections[0] == "advice" and set(STEPS) - set(sections) == {"relevance"}
    assert all(f'id="{anchor}"' in page for anchor in re.findall(r'<a href="#([^"]+)"', page))
    assert "leak" in saved["advice"][0]["text"]
    assert boxsift.review(demo.report.parent, accept="leaks").decisions


def test_again_it_trains_nothing_and_keeps_what_is_in_the_picked_folder(demo, monkeypatch):
    (demo.pick.out / "notes.txt").write_text("mine")
    monkeypatch.setattr(Lab, "_train", lambda self, jobs: (pytest.fail("trained") for _ in jobs))
    again = boxsift.demo(out=demo.report.parent)
    assert again.advice() == demo.advice() and again.pick.out == demo.pick.out
    assert (demo.pick.out / "notes.txt").read_text() == "mine"


def test_a_cached_relevance_study_never_pays_for_importing_pytorch(demo, tmp_path):
    call = "boxsift.study(sys.argv[1], out=sys.argv[2], only='relevance', by='condition', pairs=6)"
    again = f"import boxsift, sys; {call}; assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", again, demo.report.parent / "shapes", tmp_path], check=True
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "audit, picks"}, "no step 'picks'"),
        ({"budget": 13}, "only 12 images"),
        ({"by": "colour"}, "no attribute called 'colour'"),
        ({"pairs": 1}, "--pairs"),
        ({"trainer": "yolo"}, "probe, detector"),
        ({"to": "tfrecord"}, "tfrecord"),
        ({"target": "nowhere"}, "nowhere"),
    ],
)
def test_bad_options_are_refused_before_any_step(dozen, tmp_path, capsys, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.study(dozen, out=tmp_path / "out", **options)
    assert "Step 1" not in capsys.readouterr().err


def test_a_target_without_sources_is_only_picked_for(dozen, shapes, tmp_path):
    target = boxsift.load(shapes).filter(pl.col("image_id") >= 280)
    result = boxsift.study(dozen, out=tmp_path / "out", target=target, only=["affinity", "pick"])
    assert "not a pool" in result.skipped["affinity"] and "the target" in result.pick.aim
    assert result.audit is None and list(result.skipped) == ["affinity"]


def test_without_images_it_does_what_labels_allow(dozen, tmp_path):
    shutil.rmtree(dozen / "images")
    result = boxsift.study(dozen, out=tmp_path / "out")
    assert result.split and result.audit and "can be read" in result.skipped["pick"]


def test_a_failure_is_not_passed_off_as_too_little_data(dozen, tmp_path, monkeypatch, empty_cache):
    monkeypatch.setenv("BOXSIFT_CACHE_GB", "0.0001")
    with pytest.raises(BoxsiftError, match="BOXSIFT_CACHE_GB"):
        boxsift.study(dozen, out=tmp_path / "out", only="pick")


def test_options_reach_the_experiment(dozen, tmp_path, capsys):
    arguments = ["--sample", "50%", "--share", "0,4", "--pairs", "6", "--one-sample", "--seed", "3"]
    arguments += ["--margin", "2%", "--size", "256", "--by", "placebo", "--by", "condition=day"]
    code, out, _ = command(capsys, "study", dozen, "--out", tmp_path / "o", "--json", *arguments)
    found = json.loads(out)["relevance"]
    assert code == 0
    assert [each["attribute"] for each in found["results"]] == ["placebo", "placebo", "condition"]
    assert found["settings"] == {
        "sample": 60, "share": 0.4, "pairs": 6, "redraw": False, "margin": 0.02, "seed": 3,
        "backbone": "resnet18.tv_in1k", "size": 256, "trainer": "probe",
    }  # fmt: skip


def test_a_dozen_images_get_a_report_beside_the_dataset(dozen, monkeypatch, capsys):
    before = sorted(dozen.rglob("*"))
    monkeypatch.chdir(dozen)
    code, out, err = command(capsys, "study", ".")
    assert err.startswith("This study takes a minute or so")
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
