"""A user's Python function as a trainer."""

import inspect
import json
import os
import shutil
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from boxsift import storage
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.experiments.trainers.fingerprint import code_fingerprint, fingerprint
from boxsift.experiments.trainers.inputs import (
    SOURCES,
    Inputs,
    UnknowableError,
    key_never_reused,
    require_unchanged,
)
from boxsift.experiments.trainers.outside import Assignment, OutsideTrainer
from boxsift.experiments.trainers.workspace import LOG
from boxsift.formats.writers.exporting import check_format

KEYWORDS = ("seed", "effort", "size", "device", "scratch")


class FunctionTrainer(OutsideTrainer):
    """Calls `function(train, validation)` for each trial, with two `Dataset`s of copied images.

    It returns COCO results, as a list or the path of a file. It also gets any of the keywords
    `seed`, `effort`, `size`, `device` and `scratch` that it takes. Each dataset's `root` is a
    folder in `format`. Finished trials are reused until the function's code, or a value or file
    that it reads, changes. `version` stands for those values: change it when they change.
    """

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
        self._watched: dict[Path, str] = {}

    def key(self) -> str:
        """Worked out anew each time, since a notebook may have changed what the function reads."""
        inputs = Inputs()
        describe = fingerprint if self._version is None else code_fingerprint
        try:
            key = storage.digest(describe(self._function, inputs), inputs.key(), self._version)
        except UnknowableError as error:
            return key_never_reused(self.name, error)
        read_anew = SOURCES - {".py"}  # Python has its code already
        self._watched = {p: digest for p, digest in inputs.files.items() if p.suffix in read_anew}
        return key

    def carry_out(self, assignment: Assignment) -> None:
        values = {name: getattr(assignment, name) for name in self._keywords}
        require_unchanged(self.name, self._watched)
        try:
            results = self._function(assignment.train, assignment.validation, **values)
            if isinstance(results, str | os.PathLike):
                shutil.copyfile(results, assignment.out)
            elif results is not None:
                assignment.out.write_bytes(json.dumps(results, default=_plain).encode())
        except (Exception, SystemExit) as error:
            (assignment.folder / LOG).write_bytes(traceback.format_exc().encode(errors="replace"))
            raise TrialFailedError(f"It ended in {type(error).__name__}.") from error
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
