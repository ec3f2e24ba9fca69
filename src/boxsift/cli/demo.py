"""`boxsift demo`."""

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Backbone, Device, Out, Seed


def demo(
    out: Out = None, seed: Seed = 0, backbone: Backbone = None, device: Device = None
) -> Result:
    """Study a small generated dataset in which one condition matters and one is a placebo."""
    return boxsift.demo(out=out, seed=seed, backbone=backbone, device=device)
