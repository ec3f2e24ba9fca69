"""What to keep, given what was measured, and why in words."""

from typing import NamedTuple

import numpy as np

from boxsift.analyses.sources.choosing import WEAKEST
from boxsift.analyses.sources.results import Confirmation, Source, Verdict
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.wording import counted, listed

COVERED = 0.9  # without a test, the kept sources have this much of the shares


class Decision(NamedTuple):
    keep: list[str]
    verdict: Verdict
    conclusion: str


def by_shares(sources: list[Source], why: str) -> Decision:
    """`sources` are by falling share, and `why` says why nothing was tested."""
    names, covered = [s.name for s in sources], np.cumsum([s.share.value for s in sources])
    if not covered[-1]:
        return Decision(
            names, "untested", "Nothing was detected in the target, so none has a share."
        )
    count = int(np.searchsorted(covered, COVERED - 1e-9)) + 1
    return Decision(
        names[:count],
        "untested",
        f"The kept have {covered[count - 1]:.0%} of the shares, and their accuracy is untested, "
        f"because {why}.",
    )


def by_trials(confirmation: Confirmation, margin: float) -> Decision:
    """A choice that loses more than the margin on fresh images is not kept."""
    full, kept = confirmation.arm("full"), confirmation.arm("kept")
    assert full is not None
    assert kept is not None
    loss, within = kept.versus_full, f"within {100 * margin:g} points"
    weakest = min(full.ap50, confirmation.search[0].ap50)
    if weakest < WEAKEST:
        return Decision(
            full.sources,
            "inconclusive",
            f"The full pool reaches only {100 * weakest:.1f} points of AP50 on half of the target, "
            "too little to tell which sources matter.",
        )
    if loss is None:
        said = f"No smaller set that was tried came safely {within} of the full pool's AP50."
        return Decision(full.sources, "keep all", said)
    figures = f"AP50 changes by {loss.as_points()} points on images that had no say in the choice"
    if loss.low is not None and loss.low >= -margin:
        return Decision(kept.sources, "holds", f"With those alone, {figures}.")
    if loss.value < -margin:
        said = f"The confirmation failed. With only {listed(kept.sources)}, {figures}."
        return Decision(full.sources, "fails", said)
    if loss.low is None:
        groups = counted(confirmation.confirming_groups, "group")
        lack = f"those images are of {groups}, and an interval needs {FEWEST_GROUPS}"
    else:
        lack = f"it takes more labelled target images to show that the loss is {within}"
    return Decision(
        kept.sources, "inconclusive", f"The choice is not confirmed. {figures}; {lack}."
    )
