"""Turns findings into what to do about them, claiming no more than each verdict and interval."""

from collections import Counter
from dataclasses import dataclass, replace

from boxsift.analyses.confirming.claims import LEARNED_NOTHING
from boxsift.analyses.confirming.results import Confirmation
from boxsift.analyses.domains.actions import Action, action_for, is_small, usefulness
from boxsift.analyses.domains.results import Finding, Measurement, Relevance, Settings
from boxsift.analyses.relevance import MOST_PAIRS
from boxsift.report.numbers import percent, plain, with_interval
from boxsift.report.text import label
from boxsift.wording import counted, listed

_VERBS = {
    "helps": ("helps", "help"),
    "harms": ("harms", "harm"),
    "no effect": ("has no effect", "have no effect"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}
_SPARE = 1.5  # with fewer times the images that one training takes, each takes nearly all


@dataclass(frozen=True)
class Advice:
    finding: Finding
    action: Action
    share: float  # of the images that could be trained on
    text: str
    hints: str = ""  # what stands out beside the verdict


def advise(relevance: Relevance, images: int) -> dict[Action, list[Advice]]:
    """Each action's findings, the most useful first. `images` is how many could be trained on."""
    advice: dict[Action, list[Advice]] = {}
    for finding in sorted(relevance.results, key=usefulness):
        each = _advice(finding, finding.images / max(images, 1), relevance.settings)
        if _is_contradicted(relevance, finding):
            each = replace(each, text="Do not act on this: the slower trainer found the opposite.")
        advice.setdefault(each.action, []).append(each)
    return advice


def confirmation_of(relevance: Relevance | None, finding: Finding) -> Confirmation | None:
    """What a slower trainer made of it, if one was asked."""
    found = relevance.confirmations.results if relevance and relevance.confirmations else []
    return next((each for each in found if each.screening == finding.own), None)


def headline(relevance: Relevance) -> str:
    """The study in a sentence or two."""
    findings = relevance.results
    verdicts = Counter[str](finding.verdict for finding in findings)
    tested = len(findings) - verdicts["too few images"]
    if not tested:
        return "No condition has enough images to be tested."
    tally = [
        f"{verdicts[verdict]:,} {one if verdicts[verdict] == 1 else several}"
        for verdict, (one, several) in _VERBS.items()
        if verdicts[verdict]
    ]
    text = f"Of {counted(tested, 'condition')} tested, {listed(tally)}."
    top = min(findings, key=usefulness)
    if top.own and top.verdict in ("helps", "harms") and not _is_contradicted(relevance, top):
        text += (
            f" Training on {label(top.attribute, 40)} = {label(top.value, 40)} "
            f"{'is worth' if top.verdict == 'helps' else 'costs'} about "
            f"{plain(top.own.effect)} points of AP50 on such images."
        )
    return text


def _is_contradicted(relevance: Relevance, finding: Finding) -> bool:
    found = confirmation_of(relevance, finding)
    return found is not None and found.verdict == "contradicted"


def _advice(finding: Finding, share: float, settings: Settings) -> Advice:
    action, own, measured = action_for(finding, share, settings), finding.own, finding.measurement
    if not own or not measured or max(own.ap50_with, own.ap50_without) < LEARNED_NOTHING:
        return Advice(finding, action, share, "")  # its note says it all
    if action == "keep" and is_small(finding, settings):
        text = "The gain is real but within the margin. Keep these images; do not pay for more."
    elif action == "collect":
        text = (
            f"Only {percent(share)} of your images have it, against {percent(settings.share)} in "
            "the test. Keep them all, and look here first when you collect."
        )
    elif action == "keep":
        text = f"{percent(share)} of your images have it. Keep them in any subset you train on."
    elif action == "check":
        text = "Look for wrong or missing boxes in these images before you drop any."
        if is_small(finding, settings):
            text += " The loss is real but within the margin."
    elif action == "undecided":
        text = _to_decide(finding, measured, settings)
    else:
        text = ""
    return Advice(finding, action, share, text, _hints(measured, settings.margin))


def _hints(measured: Measurement, margin: float) -> str:
    """A mean over classes can hide one that gains or loses, and so can a gain hide its price."""
    classes = {name: effect for name, effect in measured.classes.items() if effect}
    hints = []
    if len(classes) > 1:
        name = max(classes, key=lambda name: max(classes[name].low, -classes[name].high))
        if classes[name].low > margin or classes[name].high < -margin:
            hints.append(f"{with_interval(classes[name])} for the class {label(name)}")
    if (rest := measured.rest) and (rest.low > 0 or rest.high < 0):
        hints.append(f"{with_interval(rest)} on the other images")
    return f"May be chance: {'; '.join(hints)}." if hints else ""


def _to_decide(finding: Finding, measured: Measurement, settings: Settings) -> str:
    own = finding.own
    assert own
    lean = ""
    if own.low > 0 or own.high < 0:
        towards = "helping" if own.low > 0 else "harming"
        lean = f"Leans towards {towards}, but with this many tests that may be chance. "
    if measured.pairs < settings.pairs:
        return f"{lean}Add images from more groups: its own fill only {measured.pairs} folds."
    if measured.has_few_groups:
        return f"{lean}Add images from more groups: it has only {measured.groups}."
    is_scarce = finding.images < _SPARE * settings.share * measured.training_images
    if is_scarce:
        return f"{lean}Add images with it: the test already uses most of them."
    if settings.pairs >= MOST_PAIRS:
        return f"{lean}Add images with it."
    return f"{lean}Run again with --pairs {min(2 * settings.pairs, MOST_PAIRS)}, or add images."
