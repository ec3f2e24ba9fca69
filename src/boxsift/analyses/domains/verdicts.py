"""From measurements to verdicts."""

from boxsift.analyses.confirming.claims import LEARNED_NOTHING
from boxsift.analyses.domains.questions import Question
from boxsift.analyses.domains.results import Finding, Measurement, Verdict
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.statistics.effects import LEVEL, Effect, holm
from boxsift.wording import interval, listed, points


def judge(measured: dict[Question, Measurement], margin: float) -> list[Finding]:
    """A finding for each. They are judged together, because each is one more chance of a fluke."""
    tested = {question: m.own for question, m in measured.items() if m.own}
    corrected = dict(zip(tested, holm([effect.p for effect in tested.values()]), strict=True))
    findings = []
    for question, measurement in measured.items():
        if question not in tested:
            findings.append(too_few(question, f"boxes in {FEWEST_GROUPS} groups"))
            continue
        verdict, note = _verdict(tested[question], corrected[question], margin)
        if verdict == "inconclusive" and not note and measurement.has_few_groups:
            note = f"Its images come from only {measurement.groups} groups."
        findings.append(
            Finding(
                **vars(question),
                verdict=verdict,
                note=f"{note} {_imbalance(measurement)}".strip(),
                corrected_p=corrected[question],
                measurement=measurement,
            )
        )
    return findings


def too_few(question: Question, needs: str, images_needed: int | None = None) -> Finding:
    note = f"Needs at least {needs}."
    return Finding(
        **vars(question), verdict="too few images", note=note, images_needed=images_needed
    )


def _verdict(effect: Effect, corrected_p: float, margin: float) -> tuple[Verdict, str]:
    best = max(effect.ap50_with, effect.ap50_without)
    if best < LEARNED_NOTHING:
        return "inconclusive", (
            f"The detector learned next to nothing (AP50 {100 * best:.1f}). Check that the boxes "
            "sit on their objects; then raise --size if the objects are tiny, or --sample."
        )
    if corrected_p < 1 - LEVEL:
        return "helps" if effect.effect > 0 else "harms", ""
    if -margin <= effect.low and effect.high <= margin:
        return "no effect", ""
    return "inconclusive", ""


def _imbalance(measurement: Measurement) -> str:
    if not measurement.unbalanced:
        return ""
    kinds = listed(list(measurement.unbalanced))
    note = f"The sets with and without it could not be given equally many boxes ({kinds})"
    if rest := measurement.balanced_only:
        effect = f"{points(rest.effect)} ({interval(rest)})"
        return f"{note}; over the other classes the effect is {effect}."
    return f"{note}, which may be part of the effect."
