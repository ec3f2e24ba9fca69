import numpy as np
import pytest

from boxsift.analyses.auditing.attributes import check_attributes
from boxsift.analyses.auditing.held_out import folds

KIND = np.arange(120) % 3
GREYS, LOOKS = [100] * 120, np.array([[0] * 8, [1] * 8, [1, -1] * 4])[KIND]


def weather():
    values = np.array(["Clear", "Rain", "Snow"])[KIND].tolist()
    values[0], values[1] = "Snow", "Clear"
    return values


def test_contradicted_labels_are_found(make_album, relabels):
    values = weather()
    values[10:40] = ["Undefined", None] * 15
    album = make_album(GREYS, LOOKS, weather=values)
    assert relabels(check_attributes(album)) == {0: ("Snow", "Clear"), 1: ("Clear", "Rain")}
    assert set(relabels(check_attributes(album, skip={("0.png", "weather")}))) == {1}


@pytest.mark.parametrize("frames", [1, 10])
def test_placebos_give_no_findings(make_album, frames):
    random, group = np.random.default_rng(0), np.arange(120) // frames
    placebos = {f"p{n}": (random.random(120) < 0.2 + n / 30)[group] for n in range(10)}
    looks = random.normal(size=(120, 8))[group]
    checked = check_attributes(make_album(GREYS, looks, group=group.astype(str), **placebos))
    assert (checked.findings, len(checked.skipped)) == ([], 10)


def test_a_wrong_group_cannot_vouch_for_itself(make_album, relabels):
    group = np.arange(120) // 4
    kind = group % 2
    album = make_album(GREYS, kind, group=group.astype(str), side=np.where(group == 0, 1, kind))
    assert relabels(check_attributes(album)) == dict.fromkeys(range(4), ("1", "0"))


def test_a_test_split_is_checked_but_not_trained_on(make_album, relabels):
    split, group = ["test"] * 20 + ["train"] * 100, (np.arange(120) % 50).astype(str)
    album = make_album(GREYS, LOOKS, weather=weather(), split=split, group=group)
    assert set(relabels(check_attributes(album))) == {0, 1}
    parts = list(folds(album, np.ones(120, bool), KIND, 5, 0))
    assert sorted(np.concatenate([unseen for _, unseen in parts])) == list(range(120))
    for train, unseen in parts:
        assert train.min() >= 20
        assert not set(group[train]) & set(group[unseen])


def test_a_measurement_gets_no_new_value(make_album, relabels):
    altitude = np.arange(120.0)
    altitude[0] = 118.5
    checked = check_attributes(make_album(GREYS, np.arange(120) // 30, altitude=altitude))
    assert relabels(checked) == {0: ("118.5", None)}


def test_day_and_night_are_left_to_their_own_check(make_album, relabels):
    names = {"Clear": "day", "Rain": "night", "Snow": "fog"}
    album = make_album(GREYS, LOOKS, condition=[names[value] for value in weather()])
    assert relabels(check_attributes(album)) == {0: ("fog", "day")}


def test_what_is_lacking_is_said(make_album):
    assert "no attributes" in check_attributes(make_album([9])).skipped["attributes"]
    album = make_album([9, 9], weather=["rain", "snow"], nothing=[None, None])
    assert set(check_attributes(album).skipped) == {"attribute weather", "attribute nothing"}
    album = make_album(GREYS, LOOKS, weather=weather(), split=["test"] * 120)
    assert "outside any test" in check_attributes(album).skipped["attribute weather"]
