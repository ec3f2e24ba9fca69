"""What each finding of `relevance` calls for. Its short advice and the page both go by this."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from boxsift.analyses.domains.results import Finding, Settings

Action = Literal["collect", "keep", "check", "replaceable", "undecided", "untested"]

_ACTIONS: dict[str, Action] = {
    "helps": "keep",
    "harms": "check",
    "no effect": "replaceable",
    "inconclusive": "undecided",
    "too few images": "untested",
}
_RARE = 0.5  # of the share that the test trained with


def action_for(finding: "Finding", share: float, settings: "Settings") -> Action:
    """`share` is that of the images that could be trained on."""
    action = _ACTIONS[finding.verdict]
    is_rare = share < _RARE * settings.share
    return "collect" if action == "keep" and is_rare and not is_small(finding, settings) else action


def is_small(finding: "Finding", settings: "Settings") -> bool:
    """Whether the whole interval lies within the margin."""
    return finding.own is not None and max(-finding.own.low, finding.own.high) <= settings.margin


def usefulness(finding: "Finding") -> tuple[bool, float]:
    """Decided before undecided, then by size; the untested by how near they are to a test."""
    is_decided = finding.verdict in ("helps", "harms")
    return not is_decided, -abs(finding.own.effect) if finding.own else 1 / (1 + finding.images)
