import json
import pickle
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest

import boxsift
from boxsift.analyses.confirming.claims import Claim
from boxsift.boxes import Detections
from boxsift.errors import BoxsiftError
from boxsift.experiments.trainers.base import Trainer
from boxsift.statistics.effects import Effect


@dataclass
class Oracle(Trainer):
    """Finds a known share of the boxes, which depends on what it was trained on."""

    name: str
    at_night: tuple[float, float] = (0.5, 0.5)  # with no night in training, and with some
    per_image: float = 0
    trials: list = field(default_factory=list)

    def key(self):
        return repr((self.name, self.at_night, self.per_image))

    @contextmanager
    def prepared(self, lab, rows):
        is_night = (lab.dataset.images["condition"] == "night").to_numpy()

        def train(trial):
            self.trials.append(trial)
            truth = lab.input_truth.take(np.isin(lab.truth.image, trial.validation))
            night = self.at_night[int(is_night[trial.train].any())]
            chance = np.where(is_night[truth.image], night, 0.5) + self.per_image * len(trial.train)
            luck = np.random.default_rng([trial.seed, *trial.train]).random(len(truth))
            found = truth.take(luck < chance)
            scores = np.full(len(found), 0.9, np.float32)
            return Detections(found.image, found.label, found.xyxy.astype(np.float32), scores)

        yield train


SCOUT = Oracle("scout", (0.2, 0.8))


@pytest.fixture(scope="module")
def screened(shapes):
    return boxsift.relevance(shapes, pairs=5, trainer=SCOUT)


@pytest.mark.parametrize(
    ("at_night", "verdict", "effect", "words"),
    [
        ((0.3, 0.7), "confirmed", 0.4, "The judge confirms this, with +"),
        ((0.7, 0.3), "contradicted", -0.4, "Do not rely on the scout's finding that condition ="),
        ((0.6, 0.6), "inconclusive", 0, "The judge leaves this open"),
    ],
)
def test_the_slow_trainer_has_the_last_word(screened, at_night, verdict, effect, words):
    judge = Oracle("judge", at_night)
    result = screened.confirmed_by(judge)
    (found,) = result.confirmations.results
    assert (found.statement, found.verdict) == ("condition = night helps", verdict)
    assert found.effect.low < effect < found.effect.high
    assert found.corrected_p == min(1, 4 * found.effect.p)  # four values were screened
    assert words in result.advice()[0]
    assert ("Keep the images" in result.advice()[0]) == (verdict != "contradicted")
    assert json.loads(json.dumps(result.to_dict()))["confirmations"]["results"][0]["pairs"] == 5
    assert "Does the judge agree?" in [table.title for table in result.tables()]


def test_only_what_matters_is_trained_and_the_cost_comes_first(screened, capsys):
    judge = Oracle("counter", (0.3, 0.7))
    screened.confirmed_by(judge)
    said = capsys.readouterr().err
    assert "1 finding with the counter takes 10 trainings" in said and "The rest take a min" in said
    assert len(judge.trials) == 10

    lab = screened.claims[0].lab
    conditions, groups = lab.dataset.images["condition"], lab.album.groups
    for trial in judge.trials:
        assert set(conditions.gather(trial.validation)) == {"night"}
        assert not set(groups[trial.train]) & set(groups[trial.validation])
    assert not {t.seed for t in judge.trials} & {t.seed for t in SCOUT.trials}

    screened.confirmed_by(judge)
    assert len(judge.trials) == 10 and "Confirming" not in capsys.readouterr().err


def test_a_study_confirms_all_its_steps_together(shapes, tmp_path, capsys):
    scout, judge = Oracle("scout", (0.1, 0.4), 0.002), Oracle("judge", (0.3, 0.7), -0.001)
    only = ["relevance", "curve"]
    result = boxsift.study(shapes, out=tmp_path, only=only, pairs=5, trainer=scout, confirm=judge)
    assert "2 findings with the judge takes 20 trainings" in capsys.readouterr().err
    saved = json.loads((tmp_path / "results.json").read_text())
    verdicts = [(each["step"], each["verdict"]) for each in saved["confirmations"]["results"]]
    assert verdicts == [("relevance", "confirmed"), ("curve", "contradicted")]
    assert not any("Collect more images like these" in text for _, text in result.advice())
    assert "the judge contradicts it" in result.report.read_text(encoding="utf-8")


def test_compare_confirms_its_best_sampler(shapes):
    dataset = boxsift.load(shapes)
    days = dataset.images.filter(condition="day")["image"].to_list()[:30]
    result = boxsift.compare(
        dataset, lists={"days": days}, samplers=[], folds=6,
        trainer=Oracle("scout", (0.9, 0.1)), confirm=Oracle("judge", (0.8, 0.2)),
    )  # fmt: skip
    (found,) = result.confirmations.results
    assert (found.statement, found.verdict, found.pairs) == ("days beats random", "confirmed", 5)
    assert result.to_dict()["confirmations"]["trainer"] == "judge"


def test_without_a_finding_nothing_is_trained(shapes):
    judge = Oracle("judge")
    result = boxsift.relevance(shapes, by="placebo", pairs=5, trainer=Oracle("flat"), confirm=judge)
    assert result.confirmations.results == judge.trials == []
    assert "nothing to confirm" in result.confirmations.tables()[0].note


def test_a_result_can_be_pickled_and_confirmed_later(screened):
    later = pickle.loads(pickle.dumps(screened))
    assert later.confirmed_by(Oracle("judge", (0.3, 0.7))).confirmations.results[0].pairs == 5


@pytest.mark.parametrize("function", [boxsift.relevance, boxsift.curve, boxsift.compare])
@pytest.mark.parametrize(("confirm", "words"), [("probe", "agree with itself"), ("x", "--confirm")])
def test_a_bad_choice_is_refused_before_the_data_is_read(function, confirm, words):
    with pytest.raises(BoxsiftError, match=words):
        function("no such folder", confirm=confirm)


@pytest.mark.parametrize(
    ("side", "bound", "low", "high", "p", "verdict"),
    [
        ("above", 0, 0.01, 0.05, 0.004, "confirmed"),
        ("above", 0, 0.01, 0.05, 0.006, "inconclusive"),  # one of ten that were screened
        ("below", 0, 0.01, 0.05, 0.004, "contradicted"),
        ("above", -0.02, -0.01, 0.01, 0.9, "confirmed"),
        ("above", -0.02, -0.03, 0.01, 0.5, "inconclusive"),
        ("above", -0.02, -0.06, -0.03, 0.01, "contradicted"),
        ("below", 0.01, -0.01, 0.005, 0.7, "confirmed"),
    ],
)
def test_verdicts(side, bound, low, high, p, verdict):
    effect = Effect((low + high) / 2, low, high, p, 0.3, 0.3)
    claim = Claim("step", "", "", effect, None, None, side, bound, screened=10)
    assert claim.verdict(effect) == verdict
    assert claim.verdict(Effect(effect.effect, low, high, p, 0.04, 0.01)) == "inconclusive"


def test_a_result_is_not_confirmed_by_the_trainer_that_screened(screened):
    with pytest.raises(BoxsiftError, match="agree with itself"):
        screened.confirmed_by(SCOUT)


def test_the_estimate_needs_no_device_that_only_a_cluster_has(screened, monkeypatch):
    def absent(lab):
        raise BoxsiftError("PyTorch cannot use this device here.")

    monkeypatch.setattr("boxsift.experiments.lab.Lab.device", property(absent))
    monkeypatch.setattr(Oracle, "side_by_side", False)
    assert screened.confirmed_by(Oracle("remote", (0.3, 0.7))).confirmations.results
