from types import SimpleNamespace

import pytest

from boxsift.analyses.sources.choosing import search
from boxsift.analyses.sources.results import Arm, Confirmation, Difference, Estimate, Source, Step
from boxsift.analyses.sources.verdicts import by_shares, by_trials


def searched(worth):
    """Sources are ranked in this order, and a set's AP50 is the sum of theirs."""
    bench = SimpleNamespace(
        settings=SimpleNamespace(margin=0.02),
        named=list,
        rows_of=list,
        trial=lambda sources, *_: sources,
        run=list,
    )
    half = SimpleNamespace(rows=None, scores=lambda runs: [sum(worth[s] for s in runs[0])])
    ranking = list(range(len(worth)))
    return search(bench, half, ranking, [ranking])[0]


@pytest.mark.parametrize(
    ("worth", "kept"),
    [
        ([0.5, 0.001, 0, 0], [0]),
        ([0, 0.5, 0, 0], [1]),  # the largest share is not always the most useful
        ([0.3, 0, 0.2, 0.1, 0], [0, 2, 3]),
        ([0.2, 0.2, 0.2], [0, 1, 2]),
        ([0.01, 0, 0], [0, 1, 2]),  # a detector that finds nothing shows nothing
        ([0.05] * 8 + [0] * 12, list(range(9))),
    ],
)
def test_the_search_stops_at_the_first_set_that_holds(worth, kept):
    assert searched(worth) == kept


@pytest.mark.parametrize(
    ("ap50", "change", "verdict", "keep", "words"),
    [
        (0.5, (-0.005, -0.015, 0.005), "holds", ["a"], "-0.5 (-1.5 to +0.5)"),
        (0.5, (-0.005, -0.04, 0.03), "inconclusive", ["a"], "not confirmed"),
        (0.5, (0.01, None, None), "inconclusive", ["a"], "an interval needs 5"),
        (0.5, (-0.05, -0.12, 0.02), "fails", ["a", "b"], "confirmation failed"),
        (0.5, None, "keep all", ["a", "b"], "No smaller set"),
        (0.01, (0, -0.01, 0.01), "inconclusive", ["a", "b"], "only 1.0 points"),
    ],
)
def test_a_choice_holds_only_if_its_whole_interval_does(ap50, change, verdict, keep, words):
    arms = [
        Arm("full", ["a", "b"], 9, 9, ap50, 0, {}, None),
        Arm("kept", ["a"], 5, 5, ap50, 0, {}, change and Difference(*change, None)),
    ]
    decision = by_trials(Confirmation(arms, None, [Step(["a", "b"], ap50)], 9, 9, 3), 0.02)
    assert (decision.verdict, decision.keep) == (verdict, keep)
    assert words in decision.conclusion


def test_without_a_test_nine_tenths_of_the_shares_are_kept():
    shares = {"a": 0.6, "b": 0.3, "c": 0.1}
    sources = [Source(name, 1, 1, Estimate(share, None, None)) for name, share in shares.items()]
    assert by_shares(sources, "").keep == ["a", "b"]
