import csv
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses.auditing.duplicates import Thresholds, check_with
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.cleaning.ledger import Verdict
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.analyses.cleaning.stored import store_audit

EVERYTHING = "all, maybe misplaced"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("to", [None, "coco", "yolo", "voc", "hf", "parquet"])
def test_an_export_reads_back_with_every_change(made, to):
    before = contents(made.root)
    written = boxsift.review(made.folder, accept=EVERYTHING, export="clean", to=to).export
    assert contents(made.root) == before

    again = boxsift.load("clean")
    assert (again.format, len(again), again.problems) == (to or "bdd", 11, ())
    rows = {Path(row["image"]).stem: row for row in again.images.iter_rows(named=True)}
    assert "01" not in rows and rows["02"]["split"] == rows["08"]["split"]
    assert (rows["04"]["weather"], rows["07"]["weather"]) == ("foggy", None)
    moved = again.boxes.filter(image_id=rows["05"]["image_id"]).select("x1", "y1", "x2", "y2")
    assert moved.row(0) == pytest.approx((42, 30, 66, 47), abs=0.01)

    with Path("clean/changes.csv").open(encoding="utf-8-sig", newline="") as file:
        listed = [row for row in csv.DictReader(file) if row["change"] != "note"]
    kinds = ["image removed", "image moved", "label changed", "label cleared", "box moved"]
    assert [row["change"] for row in listed] == kinds == list(written.changes)
    assert [Path("clean", row["exported_as"]).is_file() for row in listed] == [False] + [True] * 4


def test_a_rule_can_be_accepted_without_overruling_anyone(made):
    OpenAudit(made.folder).decide([Verdict(0, "rejected")])
    found = boxsift.review(made.folder, accept=["Identical file"])
    assert found.decisions["leaks"] == {"open": 0, "accepted": 0, "rejected": 1}
    assert found.decisions["duplicates"]["accepted"] == 1 and len(found.dataset) == 11
    with pytest.raises(BoxsiftError, match="no kind or rule 'leeks'"):
        boxsift.review(made.folder, accept="leeks")


@pytest.mark.parametrize("kind", ["all", "boxes"])
def test_a_detectors_guess_is_accepted_only_by_the_name_of_its_rule(made, kind):
    found = boxsift.review(made.folder, accept=kind)
    assert found.decisions["boxes"] == {"open": 1, "accepted": 0, "rejected": 0}
    assert 'often wrong: 1 of "maybe misplaced"' in found.tables()[0].note
    found = boxsift.review(made.folder, accept=[kind, "maybe misplaced"])
    assert found.decisions["boxes"]["accepted"] == 1 and not found.tables()[0].note


def test_two_clips_of_one_camera_are_mended_into_one_split(album_of, film, photo, tmp_path):
    splits = ["train", "train", "val", "train", "val", "val"] + ["train"] * 10 + ["val"] * 5
    groups = [*"aaabbb"] + [None] * 15
    album = album_of([*film(0, 6), *map(photo, range(1, 16))], split=splits, group=groups)
    checks = {"duplicates": check_with(album, Thresholds(), None)}
    assert len(checks["duplicates"].findings) == 2
    store_audit(Audit(len(album), checks), album.dataset, tmp_path / "audit")
    cleaned = boxsift.review(tmp_path / "audit", accept="leaks").dataset
    assert cleaned.images["split"][:6].n_unique() == 1


def test_decisions_on_findings_that_are_gone_wait_for_them(made):
    boxsift.review(made.folder, accept="duplicates")
    made.store(made.findings[2:])
    written = boxsift.review(made.folder, export="clean").export
    assert written.images == 12 and "Not carried out: 1 accepted" in " ".join(written.notes)
    made.store(made.findings)
    assert boxsift.review(made.folder, export="clean", overwrite=True).export.images == 11


def test_a_dataset_that_moved_is_found_again(made, tmp_path):
    project = (tmp_path / "project").rename(tmp_path / "elsewhere")
    assert OpenAudit(project / "audit").dataset.root == project / "data"
    (project / "data").rename(tmp_path / "alone")
    with pytest.raises(BoxsiftError, match=r"Say where it is now: boxsift review .* --data PATH"):
        OpenAudit(project / "audit")
    boxsift.review(project / "audit", data="alone", accept=[])
    assert OpenAudit(project / "audit").dataset.root == tmp_path / "alone"


@pytest.mark.parametrize("what", ["label", "pixels", "file"])
def test_a_dataset_that_changed_needs_a_new_audit(made, what):
    labels = made.root / "labels/det_20/det_val.json"
    if what == "label":
        labels.write_text(labels.read_text().replace("59", "58", 1))
    elif what == "pixels":
        shutil.copyfile(made.root / made.image(3), made.root / made.image(1))
    else:
        (made.root / made.image(0)).unlink()
    with pytest.raises(
        BoxsiftError, match=r"since the audit. Run `boxsift audit .* --out .*`; your"
    ):
        boxsift.review(made.folder, accept="all", export="clean")
    assert not Path("clean").exists()


def test_a_dataset_made_in_python_is_reviewed_as_it_was(made):
    part = made.dataset.filter(pl.col("image") != made.image(3))
    store_audit(made.audit(made.findings), part, made.folder)
    written = boxsift.review(made.folder, accept=EVERYTHING, export="clean").export
    assert (written.format, written.images, len(written.changes)) == ("bdd", 10, 5)


def test_version_1_of_a_stored_audit_opens(made):
    """As the first release wrote it, digests included."""
    finding = {"kind": "relabel", "rule": "r", "reason": "R.", "confidence": 0.5}
    finding |= {"image": made.image(4), "attribute": "weather", "old": "clear", "new": "foggy"}
    stored = {
        "format_version": 1,
        "boxsift_version": "0.1.0",
        "source": {"data": "/absent", "from_here": "../data", "reading": {"format": "bdd"}},
        "labels": "7cd42ec8b0ca7c47a537ff0b778b3406",
        "files": {},
        "checks": {"attributes": {"findings": [finding], "ran": {"a": "b"}, "skipped": {}}},
    }
    (made.folder / "audit.json").write_text(json.dumps(stored))
    assert OpenAudit(made.folder).tally()["relabels"]["open"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"export": "project/data/clean"}, "inside the dataset"),
        ({"export": "project/audit", "overwrite": True}, "holds the audit"),
        ({"export": "clean", "to": "tfrecord"}, "Cannot write 'tfrecord'"),
        ({"to": "coco"}, "Add --export"),
        ({"folder": "project/data"}, "holds no audit"),
    ],
)
def test_bad_input(made, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.review(**{"folder": made.folder} | options)
