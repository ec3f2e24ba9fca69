from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift.analyses.picking import clarity
from boxsift.analyses.subsets import scoring


@pytest.fixture(scope="package", autouse=True)
def brief_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_PROBE_CONVERGED", 0.3)
        patch.setattr(clarity, "_EFFORT", 0.5)
        yield


@pytest.fixture(scope="package")
def whole(shapes):
    """300 images in clips of two, without splits."""
    return boxsift.load(shapes)


@pytest.fixture(scope="package")
def with_splits(whole):
    def parted(train, val, test=0):
        split = np.repeat(["train", "val", "test"], [train, val, test])
        return replace(whole, images=whole.images.with_columns(split=pl.Series(split)))

    return parted


@pytest.fixture(scope="package")
def parted(with_splits):
    return with_splits(240, 60)
