import json
import shlex
import shutil
import sys

import pytest

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses.auditing.findings import Checked, Relabel
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.cleaning.ledger import Verdict
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.cli import main


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_documented_keys_and_the_way_to_the_review(made, command, tmp_path):
    code, out, _ = command("audit", made.root, "--json")
    found = json.loads(out)
    assert code == 0 and found["out"] == str(tmp_path / "boxsift-data")
    pairs = [sorted(map(made.image, pair)) for pair in ((0, 1), (2, 8))]
    assert sorted(sorted(each["images"]) for each in found["duplicates"]) == pairs
    assert [sorted(each["images"]) for each in found["leaks"]] == pairs[1:]
    assert all(each["reason"] for each in found["leaks"] + found["duplicates"])
    assert found["relabels"] == found["boxes"] == found["problems"] == []
    assert found["checks"]["ran"] and "scene" in found["checks"]["skipped"]
    assert "boxsift review boxsift-data" in command("audit", made.root)[1]
    assert (tmp_path / "boxsift-data" / "audit.html").is_file()


def test_a_gate_fails_after_printing_until_the_leak_is_rejected_or_mended(made, command):
    gate = ("audit", made.root, "--fail-on", "leaks", "--out", made.folder)
    code, out, _ = command(*gate, "--json")
    assert code == 1 and json.loads(out)["failed"] == {"leaks": 1}
    assert "boxes" in json.loads(out)["checks"]["skipped"]

    assert command("review", made.folder, "--accept", "leaks", "--export", "clean")[0] == 0
    assert command(*gate)[0] == 1  # the original still has it
    assert command("audit", "clean", "--fail-on", "leaks")[0] == 0

    OpenAudit(made.folder).decide([Verdict(0, "rejected", seen=("accepted", None))])
    code, out, _ = command(*gate)
    assert code == 0 and "Passed" in out
    assert command(*gate, "--fail-on", "duplicates")[0] == 1


def test_a_gate_keeps_the_findings_of_the_checks_that_it_leaves_out(made):
    labels = made.root / "labels/det_20/det_val.json"
    frames = json.loads(labels.read_text())
    frames[1]["labels"] *= 2
    labels.write_text(json.dumps(frames))
    assert len(boxsift.audit(made.root, checks="boxes", out=made.folder).boxes) == 1
    assert boxsift.audit(made.root, fail_on="leaks", out=made.folder).boxes == []
    tally = OpenAudit(made.folder).tally()
    assert (tally["boxes"]["open"], tally["leaks"]["open"]) == (1, 1)


@pytest.mark.parametrize("name", ["it's =1+1", "-x", "[red]$(a) & b"])
def test_the_suggested_commands_run_as_they_are_printed(made, command, name, monkeypatch):
    monkeypatch.setattr("boxsift.analyses.suggesting._quoted", shlex.quote)
    shown = command("audit", made.root, "--checks", "leaks", f"--out={name}")[1]
    for step in ("Or write a copy", "Split it anew"):
        line = next(line for line in shown.splitlines() if line.startswith(step))
        words = shlex.split(line.partition(": boxsift ")[2])
        code, shown, _ = command(*words[:-1], f"{step} {name}")
        assert code == 0
    assert len(boxsift.load(f"Split it anew {name}")) == 10


def test_asking_again_runs_no_check_until_a_label_changes(made, monkeypatch):
    first = boxsift.audit(made.root)
    with monkeypatch.context() as patch:
        for name in ("boxes", "attributes", "time_of_day"):
            patch.setitem(sys.modules, f"boxsift.analyses.auditing.{name}", None)
        assert boxsift.audit(made.root).to_dict() == first.to_dict()
    labels = made.root / "labels/det_20/det_val.json"
    labels.write_text(labels.read_text().replace('"x2": 59', '"x2": 400', 1))
    assert [each.rule for each in boxsift.audit(made.root).boxes] == ["over the edge"]


def test_a_check_runs_again_on_another_device_or_after_an_upgrade(made, monkeypatch, empty_cache):
    runs = []
    check = "boxsift.analyses.auditing.attributes.check_attributes"
    monkeypatch.setattr(check, lambda album, **options: runs.append(options["device"]) or Checked())
    for device in (None, None, "cpu"):
        boxsift.audit(made.root, checks="attributes", device=device)
    monkeypatch.setattr("boxsift.storage.versions", lambda: {"torch": "99"})
    boxsift.audit(made.root, checks="attributes")
    assert runs == [None, "cpu", None]


def test_images_alone(made):
    found = boxsift.audit(made.root / "images")
    assert len(found.duplicates) == 2 and not found.was_checked("boxes")
    assert boxsift.review(found.folder, accept="all", export="clean").export.images == 10


def test_labels_alone(made, tmp_path):
    shutil.rmtree(made.root / "images")
    (tmp_path / "rides.csv").write_text("image,group\n03.jpg,a\n09.jpg,a\n04.jpg,b\n05.jpg,b\n")
    found = boxsift.audit(made.root, attributes="rides.csv")
    assert [each.splits for each in found.leaks] == [("train", "val")]
    assert "the images are absent" in found.skipped.values() and "box geometry" in found.ran
    assert boxsift.review(found.folder, accept="leaks", export="clean").export.changes == {
        "image moved": 1
    }
    with pytest.raises(BoxsiftError, match="no check for duplicates could run"):
        boxsift.audit(made.root, attributes="rides.csv", fail_on="duplicates")


def test_checks_that_agree_give_one_finding():
    def check(new, confidence, reason):
        said = {"rule": reason, "reason": reason, "confidence": confidence}
        return Checked([Relabel(image="a", attribute="sky", old="sun", new=new, **said)])

    checks = [check("fog", 0.6, "A."), check(None, 0.9, "B."), check("rain", 0.5, "C.")]
    [found] = Audit(1, dict(zip("abc", checks, strict=True))).to_dict()["relabels"]
    assert (found["new"], found["confidence"]) == ("fog", 0.9)
    assert found["reason"] == "A. B. Another check suggests rain: C."


def test_advice_leaves_out_what_was_rejected(made):
    assert made.store(made.findings).advice() == [
        "Mend 1 leak between the splits before trusting a score: another split holds a copy or a "
        "close relative of 1 val image.",
        "Review 1 set of duplicates: keeping one image of each would remove 1 of 12 images.",
        "Look at 2 doubtful labels and 1 doubtful box, the most confident first. Often the check "
        "is wrong and not the label, so accept none unseen.",
    ]
    OpenAudit(made.folder).decide([Verdict(number, "rejected") for number in (0, 1, 2, 4)])
    assert made.store(made.findings).advice() == [
        "Look at 1 doubtful label, the most confident first."
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--checks", "spelling"], "The checks are duplicates"),
        (["--fail-on", "rain"], "Cannot fail on 'rain'"),
        (["--fail-on", "leaks", "--checks", "boxes"], "that --checks leaves out"),
        (["--threshold", "ride_seconds"], "not a name and a number"),
        (["--threshold", "speed=1"], "The thresholds are"),
        (["--threshold", "ride-seconds=-1"], "0 or more"),
        (["--osm", "absent.pbf"], "there is no file"),
        (["--out", "project/data/audit"], "inside the dataset"),
    ],
)
def test_bad_input(made, command, arguments, message):
    code, out, err = command("audit", made.root, *arguments)
    assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("text", "message"),
    [("[]", "not boxsift's"), ('{"format_version":2,"boxsift_version":"9"}', "Upgrade boxsift")],
)
def test_a_foreign_or_newer_file_is_not_replaced(made, text, message):
    (made.folder / "audit.json").write_text(text)
    with pytest.raises(BoxsiftError, match=message):
        boxsift.audit(made.root, out=made.folder)
    assert (made.folder / "audit.json").read_text() == text
