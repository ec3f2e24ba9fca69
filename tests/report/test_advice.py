import pytest

from boxsift.analyses.domains.results import Finding
from boxsift.report.advice import advise, headline
from boxsift.report.numbers import p_value, percent


@pytest.mark.parametrize(
    ("verdict", "size", "given", "action", "words"),
    [
        ("helps", (5, 1), {"images": 50}, "collect", "Only 5.0% of your images"),
        ("helps", (5, 1), {}, "keep", "40% of your images"),
        ("helps", (0.5, 0.3), {"images": 50}, "keep", "within the margin"),
        ("harms", (-3, 1), {}, "check", "before you drop"),
        ("inconclusive", (0, 2), {}, "undecided", "--pairs 20"),
        ("inconclusive", (0, 2), {"images": 70}, "undecided", "Add images with it"),
        ("inconclusive", (0, 2), {"pairs": 6}, "undecided", "more groups"),
        ("inconclusive", (0, 2), {"groups": 12}, "undecided", "more groups: it has only 12"),
        ("inconclusive", (-3, 2), {}, "undecided", "towards harming"),
    ],
)
def test_what_to_do(made, verdict, size, given, action, words):
    finding = made.finding("night", verdict, made.effect(*size), **given)
    [advice] = advise(made.relevance([finding]), 1000)[action]
    assert words in advice.text


def test_more_pairs_are_not_advised_where_they_cannot_help(made):
    blind = made.finding("fog", "inconclusive", made.effect(0, 2, ap50=0.001))
    assert advise(made.relevance([blind]), 1000)["undecided"][0].text == ""
    most = made.finding("fog", "inconclusive", made.effect(0, 2), pairs=200)
    assert "--pairs" not in advise(made.relevance([most], pairs=200), 1000)["undecided"][0].text


def test_a_mean_of_zero_does_not_hide_a_class_or_the_other_images(made):
    classes = {"car": made.effect(9, 10), "sign": made.effect(4, 1), "bus": None}
    finding = made.finding(
        "road", "no effect", made.effect(0), classes=classes, rest=made.effect(-2, 1)
    )
    assert advise(made.relevance([finding]), 1000)["replaceable"][0].hints == (
        "May be chance: +4.0 (+3.0 to +5.0) for the class sign; "
        "−2.0 (−3.0 to −1.0) on the other images."
    )


def test_the_headline_names_only_a_decided_effect(made):
    unsure = made.finding("fog", "inconclusive", made.effect(9, 20))
    harmful = made.finding("flash", "harms", made.effect(-2))
    rare = Finding("light", "dawn", 3, "too few images")
    assert headline(made.relevance([rare])) == "No condition has enough images to be tested."
    assert headline(made.relevance([unsure, rare])) == "Of 1 condition tested, 1 is inconclusive."
    assert headline(made.relevance([unsure, unsure, harmful])) == (
        "Of 3 conditions tested, 1 harms and 2 are inconclusive. "
        "Training on light = flash costs about 2.0 points of AP50 on such images."
    )


def test_rounding_misleads_nobody():
    assert [*map(p_value, [0, 0.00195, 0.0499, 0.05])] == ["<0.001", "0.002", "<0.05", "0.050"]
    assert [*map(percent, [0.0001, 0.072, 0.29, 0.996])] == ["<0.1%", "7.2%", "29%", "99.6%"]
    assert [*map(percent, [0, 0.9996, 1])] == ["0%", ">99.9%", "100%"]
