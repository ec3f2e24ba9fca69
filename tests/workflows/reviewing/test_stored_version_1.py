"""What format version 1 wrote keeps opening. The files in version_1/ are never written again."""

import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl
import pytest

import boxsift
from boxsift.analyses.cleaning.ledger import Ledger
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.analyses.comparing.domains import given_verdicts


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "version_1", tmp_path / "moved"))


def test_an_audit_opens_and_its_decisions_are_carried_out(stored):
    found = boxsift.review(stored / "audit", accept="all")
    assert found.decisions["boxes"] == {"open": 1, "accepted": 1, "rejected": 1}
    assert found.dataset.images.select("image", "split", "timeofday", "lane").rows() == [
        ("images/train/a.png", "train", "night", "A"),
        ("images/train/c.png", "train", "day", "A"),
        ("images/val/d.png", "train", "day", "A"),
        ("images/val/e.png", "val", "day", "a"),
    ]
    assert found.dataset.boxes["x1"].to_list() == [8, 40, 8, 8, 8]


def test_decisions_apply_to_rules_under_their_new_names(stored):
    renamed = [
        msgspec.structs.replace(each, rule=each.rule.replace("likely", "maybe"), reason="Anew.")
        for each in OpenAudit(stored / "audit").findings
    ]
    assert [each.rule for each in renamed[3:5]] == ["maybe missing", "maybe misplaced"]
    ledger = Ledger(stored / "audit", renamed)
    assert [each.state for each in ledger.decisions] == [*["accepted"] * 4, "rejected", "open"]


def test_the_results_of_relevance(stored):
    dataset = boxsift.load(stored / "data")
    images = dataset.images.with_columns(altitude=pl.lit(60))
    dataset = replace(dataset, images=images, attributes=("altitude",))
    verdicts = given_verdicts(stored / "relevance", dataset)
    assert len(verdicts) == 4 and verdicts["altitude", "70"] == "no effect"
