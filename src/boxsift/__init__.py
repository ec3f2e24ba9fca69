"""boxsift measures which data an object detector needs.

Every command is a function of the same name here. They load on first use, so that importing the
package does not import PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boxsift.analyses.cache import cache as cache
    from boxsift.analyses.convert import convert as convert
    from boxsift.analyses.curve import curve as curve
    from boxsift.analyses.evaluate import evaluate as evaluate
    from boxsift.analyses.measured import with_measured as with_measured
    from boxsift.analyses.pick import pick as pick
    from boxsift.analyses.pool import pool as pool
    from boxsift.analyses.pooling.label_map import apply_pool_map as apply_pool_map
    from boxsift.analyses.predict import predict as predict
    from boxsift.analyses.relevance import relevance as relevance
    from boxsift.analyses.split import split as split
    from boxsift.analyses.train import train as train
    from boxsift.dataset.model import Dataset as Dataset
    from boxsift.errors import BoxsiftError as BoxsiftError
    from boxsift.errors import TrialFailedError as TrialFailedError
    from boxsift.experiments.trainers.command import CommandTrainer as CommandTrainer
    from boxsift.experiments.trainers.function import FunctionTrainer as FunctionTrainer
    from boxsift.formats.loading import load as load
    from boxsift.vision.detector.affinity_head import AffinityHead as AffinityHead
    from boxsift.workflows.affinity import affinity as affinity
    from boxsift.workflows.audit import audit as audit
    from boxsift.workflows.compare import compare as compare
    from boxsift.workflows.contrast import contrast as contrast
    from boxsift.workflows.demo import demo as demo
    from boxsift.workflows.review import review as review
    from boxsift.workflows.stats import stats as stats
    from boxsift.workflows.study import study as study

_HOMES = {
    "train": "analyses.train",
    "predict": "analyses.predict",
    "AffinityHead": "vision.detector.affinity_head",
    "evaluate": "analyses.evaluate",
    "BoxsiftError": "errors",
    "TrialFailedError": "errors",
    "CommandTrainer": "experiments.trainers.command",
    "FunctionTrainer": "experiments.trainers.function",
    "Dataset": "dataset.model",
    "load": "formats.loading",
    "apply_pool_map": "analyses.pooling.label_map",
    "convert": "analyses.convert",
    "pool": "analyses.pool",
    "affinity": "workflows.affinity",
    "relevance": "analyses.relevance",
    "contrast": "workflows.contrast",
    "with_measured": "analyses.measured",
    "split": "analyses.split",
    "pick": "analyses.pick",
    "curve": "analyses.curve",
    "compare": "workflows.compare",
    "cache": "analyses.cache",
    "audit": "workflows.audit",
    "review": "workflows.review",
    "demo": "workflows.demo",
    "study": "workflows.study",
    "stats": "workflows.stats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxsift' has no attribute {name!r}")
    return getattr(import_module(f"boxsift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
