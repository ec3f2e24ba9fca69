"""Lays effects out: the forest plots' axis, and the tables of value against value and class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from boxsift.analyses.domains.results import Finding
from boxsift.report.axis import Axis
from boxsift.statistics.effects import Effect

MOST_ROWS = 120
_MOST_CELLS = 4000  # in each of the two kinds of table
_BLOCK = 8  # columns that fit a sheet of paper
_REACH = 3  # times the largest effect or the usual interval; past it an interval ends in an arrow


@dataclass(frozen=True)
class Grid:
    """Effects by finding and column, in blocks of columns. A block has only rows with effects."""

    blocks: list[tuple[list[str], list[tuple[Finding, list[Effect | None]]]]]
    columns_left_out: int


def axis_for(effects: Sequence[Effect], margin: float = 0.004) -> Axis:
    """One scale for them all and for ±`margin`, which no boundless interval flattens."""
    usual = median([(e.high - e.low) / 2 for e in effects] or [0.0])
    reach = _REACH * max([margin, usual, *(abs(e.effect) for e in effects)])
    ends = [end for e in effects for end in (e.low, e.effect, e.high) if abs(end) <= reach]
    least = max(1.3 * margin, 0.001)
    return Axis.over(min([-least, *ends]), max([least, *ends]), steps=7)


def foremost(findings: Sequence[Finding], most: int) -> list[Finding]:
    """Those with an effect, in their order. If there are too many, the decided and the largest."""
    ranks = {
        place: (finding.verdict not in ("helps", "harms"), -abs(finding.own.effect))
        for place, finding in enumerate(findings)
        if finding.own
    }
    return [findings[place] for place in sorted(sorted(ranks, key=ranks.__getitem__)[:most])]


def by_attribute(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    grouped: dict[str, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault(finding.attribute, []).append(finding)
    return grouped


def class_grid(findings: Sequence[Finding], boxes: Mapping[str, int]) -> Grid:
    """Each value against each scored class, the commonest first."""
    rows = [(f, f.measurement.classes) for f in findings if f.measurement]
    scored = {name for _, effects in rows for name, effect in effects.items() if effect}
    return _grid(rows, sorted(scored, key=lambda name: (-boxes.get(name, 0), name)), len(rows))


def cross_grids(findings: Sequence[Finding]) -> dict[str, Grid]:
    """For each attribute, value removed against value tested, in one order to give a diagonal."""
    grids = {}
    for attribute, values in by_attribute(findings).items():
        rows = [(f, f.measurement.on_values) for f in values if f.measurement]
        scored = dict.fromkeys(name for _, effects in rows for name in effects)
        removed = [finding.value for finding in values if finding.value in scored]
        if scored:
            grids[attribute] = _grid(rows, list(dict.fromkeys([*removed, *scored])), len(findings))
    return grids


def shade(effect: Effect, margin: float) -> str:
    """A cell's CSS classes: tinted only if its interval excludes zero, and deeper if large."""
    if effect.low <= 0 <= effect.high:
        return "flat"
    depth = 1 + sum(abs(effect.effect) > times * margin for times in (1, 3))
    return f"{'gain' if effect.effect > 0 else 'loss'} depth-{depth}"


def _grid(
    rows: Sequence[tuple[Finding, Mapping[str, Effect | None]]], columns: list[str], all_rows: int
) -> Grid:
    shown = columns[: max(_BLOCK, _MOST_CELLS // max(all_rows, 1))]
    blocks = []
    for start in range(0, len(shown), _BLOCK):
        names = shown[start : start + _BLOCK]
        cells = [(finding, [effects.get(name) for name in names]) for finding, effects in rows]
        blocks.append((names, [row for row in cells if any(row[1])]))
    return Grid(blocks, len(columns) - len(shown))
