"""The section of `--confirm`: each finding's effect as screened, beside the slower trainer's."""

from collections import Counter
from pathlib import Path

from boxsift.analyses.confirming.results import Confirmations
from boxsift.analyses.confirming.screened import Screened
from boxsift.report.effects import axis_for
from boxsift.report.frame import Section, section
from boxsift.wording import counted, listed

_OUTCOMES = {"confirmed": "confirmed", "contradicted": "contradicted", "inconclusive": "left open"}


def confirm_section(result: Confirmations, root: Path = Path("/")) -> Section:
    """Paths in the text are given from `root`, the dataset's."""
    effects = [e for each in result.results for e in (each.screening, each.effect) if e]
    margin = max([0.004, *(abs(each.bound) for each in result.results)])
    return section(
        "confirm",
        "Confirmation",
        root,
        result=result,
        headline=_headline(result),
        axis=axis_for(effects, margin),
    )


def confirm_sections(result: Screened, root: Path) -> list[Section]:
    """That section, if a slower trainer was asked."""
    return [confirm_section(result.confirmations, root)] if result.confirmations else []


def _headline(result: Confirmations) -> str:
    if not result.results:
        return "No advice rests on an effect, so there was nothing to confirm."
    verdicts = Counter[str](each.verdict for each in result.results)
    tally = [
        f"{verdicts[verdict]:,} {'was' if verdicts[verdict] == 1 else 'were'} {outcome}"
        for verdict, outcome in _OUTCOMES.items()
        if verdicts[verdict]
    ]
    return f"Of {counted(len(result.results), 'finding')} tested again, {listed(tally)}."
