import numpy as np
import pytest

from boxsift.statistics.planted import Sample, fault_chances


def rows(scores):
    return np.column_stack([np.ones(len(scores)), scores])


def test_chances_count_the_real_faults():
    random = np.random.default_rng(0)
    suspects = rows([*random.normal(0, 1, 20_000), *random.normal(4, 1, 300)])
    planted = Sample(rows(random.normal(4, 1, 2000)), 0.1)
    chance = fault_chances(suspects, planted, Sample(suspects, 1), np.array([-4.0, 2]))
    is_real = np.arange(len(chance)) >= 20_000
    assert is_real[chance > 0.5].mean() > 0.9
    assert (chance[is_real] > 0.3).mean() > 0.5
    assert chance.sum() == pytest.approx(300, rel=0.5)


def test_evidence_that_means_nothing_convicts_nobody():
    random = np.random.default_rng(0)
    suspects, planted = rows(random.normal(0, 1, 5000)), rows(random.normal(0, 1, 500))
    chance = fault_chances(suspects, Sample(planted, 0.1), Sample(suspects, 1), np.array([-4.0, 2]))
    assert chance.max() < 0.1
