"""The choice of sources as a claim that a slower trainer can test."""

from functools import partial

from boxsift.analyses.confirming.claims import PAIRS, Claim, Plan
from boxsift.analyses.sources import choosing
from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.results import Affinity
from boxsift.statistics.effects import Effect
from boxsift.wording import listed


def claims_of(result: Affinity, bench: Bench) -> tuple[Claim, ...]:
    """That the kept sources lose less than the margin. Without an interval there is no claim."""
    if not result.confirmation or not result.dropped:
        return ()
    full, kept = result.confirmation.arm("full"), result.confirmation.arm("kept")
    if not (full and kept and (loss := kept.versus_full)):
        return ()
    if loss.low is None or loss.high is None or loss.p is None:
        return ()

    margin = result.settings.margin
    statement = f"training on only {listed(kept.sources)} loses under {100 * margin:g} points"
    effect = Effect(loss.value, loss.low, loss.high, loss.p, kept.ap50, full.ap50)
    advice, plan = result.advice()[-1], partial(_plan, bench, kept.sources)
    return (Claim("affinity", statement, advice, effect, bench.lab, plan, bound=-margin),)


def _plan(bench: Bench, kept: list[str]) -> Plan:
    """The kept against the full pool, on the half of the target that had no say in the choice."""
    parts = choosing.halves(bench)
    assert parts is not None
    half, rows = parts.confirming, bench.rows_of([bench.names.index(name) for name in kept])
    pairs = [
        (bench.trial(rows, half.rows, repeat), bench.trial(bench.pool, half.rows, repeat))
        for repeat in range(choosing.FRESH, choosing.FRESH + PAIRS)
    ]
    return Plan(pairs, half.classes)
