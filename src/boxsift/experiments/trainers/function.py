"""A user's Python function as a trainer."""

import inspect
import json
import os
import shutil
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from boxsift import storage
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.experiments.trainers.fingerprint import code_fingerprint, fingerprint
from boxsift.experiments.trainers.inputs import Inputs, UnknowableError
from boxsift.experiments.trainers.outside import Assignment
from boxsift.experiments.trainers.watching import WatchedTrainer
from boxsift.experiments.trainers.workspace import LOG
from boxsift.formats.writers.exporting import check_format

KEYWORDS = ("seed", "effort", "size", "device", "scratch")
# A function may change values that it holds, such as a list of losses, and be the same trainer.
_fingerprint_before_trials: dict[str, str] = {}


class FunctionTrainer(WatchedTrainer):
    """Calls `function(train, validation)` for each trial, with two `Dataset`s of copied images.

    It returns COCO results, as a list or the path of a file. It also gets any of the keywords
    `seed`, `effort`, `size`, `device` and `scratch` that it takes. Each dataset's `root` is a
    folder in `format`. Finished trials are reused until the function's code, or a value or file
    that it reads, changes. `version` stands for those values: change it when they change.
    """

    is_program = False

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        format: str = "coco",
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        own_name = getattr(getattr(function, "func", function), "__name__", "")
        self.name = name or f"{own_name if own_name.isidentifier() else 'custom'} model"
        self.format, self._function, self._version = check_format(format), function, version
        self._keywords = _keywords_of(function)
        self._fingerprint = ""

    def described(self) -> tuple[str, Inputs]:
        inputs, self._fingerprint = Inputs(), ""
        found = self._describe(inputs)
        self._fingerprint = _fingerprint_before_trials.get(found, found)
        return storage.digest(self._fingerprint, self._version), inputs

    def _describe(self, inputs: Inputs) -> str:
        return (fingerprint if self._version is None else code_fingerprint)(self._function, inputs)

    def call(self, assignment: Assignment) -> None:
        values = {name: getattr(assignment, name) for name in self._keywords}
        try:
            results = self._function(assignment.train, assignment.validation, **values)
            if isinstance(results, str | os.PathLike):
                shutil.copyfile(results, assignment.out)
            elif results is not None:
                assignment.out.write_bytes(json.dumps(results, default=_plain).encode())
        except (Exception, SystemExit) as error:
            (assignment.folder / LOG).write_bytes(traceback.format_exc().encode(errors="replace"))
            raise TrialFailedError(f"It ended in {type(error).__name__}.") from error
        finally:
            if self._fingerprint:
                with suppress(UnknowableError):
                    _fingerprint_before_trials[self._describe(Inputs())] = self._fingerprint
        if results is None:
            raise TrialFailedError("It returned None. Return COCO results, or their file's path.")


def _keywords_of(function: Callable[..., Any]) -> list[str]:
    """Those that it takes, other than any that `functools.partial` has fixed."""
    try:
        signature = inspect.signature(function, follow_wrapped=not isinstance(function, partial))
        kinds = {parameter.kind for parameter in signature.parameters.values()}
        takes_any = inspect.Parameter.VAR_KEYWORD in kinds
        taken = [name for name in KEYWORDS if takes_any or name in signature.parameters]
        keywords = [name for name in taken if name not in getattr(function, "keywords", ())]
        signature.bind(None, None, **dict.fromkeys(keywords))
    except (TypeError, ValueError) as error:
        raise BoxsiftError(
            "A trainer must be a function of (train, validation), and may take the keywords "
            f"{', '.join(KEYWORDS)}: {error}."
        ) from error
    return keywords


def _plain(value: Any) -> Any:
    """Arrays, tensors, paths and generators, as JSON can hold them."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)
