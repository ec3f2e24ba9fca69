"""Tells the files that a user's trainer reads from those that it writes, by watching its trials.

A file that a trial makes is an output for as long as it stays as the trial left it. One that was
there before is an output only if every trial writes it: any other change is someone else's.
"""

import os
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.answers import recall, remember
from boxsift.experiments.trainers.inputs import (
    SCRIPTS,
    SOURCES,
    Inputs,
    Outputs,
    UnknowableError,
    digest_of,
)
from boxsift.experiments.trainers.outside import Assignment, OutsideTrainer
from boxsift.progress import say

_TRIALS_TO_TELL = 2
_WEIGHTS = {".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".weights"}
_OF_THE_MACHINE = {"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "PWD", "OMP_NUM_THREADS"}
Stamps = dict[Path, tuple[int, int]]


class WatchedTrainer(OutsideTrainer):
    """The user's own code, which may read and write any file."""

    is_program = True  # each trial reads its code anew
    _watch: "_Watch | None" = None
    _has_warned = False

    @abstractmethod
    def described(self) -> tuple[str, Inputs]:
        """A digest of the trainer itself, and what it names."""

    @abstractmethod
    def call(self, assignment: Assignment) -> None:
        """As `carry_out`."""

    def key(self) -> str:
        """Worked out anew each time, since the user may have edited something between two calls."""
        try:
            self._watch = _Watch(self.name, *self.described(), self.is_program)
        except UnknowableError as error:
            if not self._has_warned:
                say(
                    f"Whether the {self.name} has changed cannot be told ({error}), so no earlier "
                    "trial is reused. See `version` in the manual's page on trainers."
                )
            self._watch, self._has_warned = None, True
            return uuid.uuid4().hex
        return self._watch.key

    def carry_out(self, assignment: Assignment) -> None:
        if self._watch is None:
            self.call(assignment)
            return
        with self._watch.trial(), self._watch.variables():
            self.call(assignment)


class _Watch:
    def __init__(self, name: str, description: str, inputs: Inputs, is_program: bool) -> None:
        self._name, self._inputs, given = name, inputs, set(inputs.files)
        scripts = sorted(map(digest_of, _ending_in(SCRIPTS, given)))
        self._record = storage.digest("outputs", Path.cwd(), description, scripts)
        self.key = storage.digest(description, inputs.key(self._outputs()))

        found = {path for path, digest in inputs.digests.items() if digest}
        named, handed = found & inputs.files, found & given
        code = _ending_in(SCRIPTS, named)
        self._guarded = _ending_in(SOURCES, found) | _ending_in(_WEIGHTS, named)
        self._read_only: set[Path] = set()
        if is_program:
            self._guarded |= handed - _ending_in({".log"}, handed)
            # Weights that a trial is given and writes over would carry its labels into the next.
            self._read_only = code | _ending_in(_WEIGHTS, handed)
        else:
            self._guarded -= code
        self._finished = 0
        self._ever_written: set[Path] = set()
        self._always_written: set[Path] = set()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """It raises unless the trial ran on the files that the key stands for."""
        outputs = self._outputs()
        rewritten = set(map(Path, map(os.fsdecode, outputs.rewritten)))
        self._require_unchanged(self._guarded - self._ever_written - rewritten)
        before = self._stamps(outputs)
        own = {path for path in before if outputs.before_trials(path) == ""}
        try:
            yield
        finally:
            after = self._stamps(outputs)
            written = {path for path in before | after if before.get(path) != after.get(path)}
            self._ever_written |= written
            if made := (after.keys() - before.keys() - self._guarded) | (written & own):
                outputs.made |= {bytes(path): digest_of(path) for path in made}
                remember(self._record, outputs)
        new, folders = after.keys() - before.keys(), self._inputs.folders
        written |= {each for each in folders if any(path.is_relative_to(each) for path in new)}
        written -= self._read_only
        self._always_written = written & self._always_written if self._finished else written
        self._finished += 1
        self._learn(outputs)
        self._require_unchanged(self._guarded - self._always_written)

    def variables(self) -> AbstractContextManager[object]:
        """A cluster's worker has its own environment, and the key stands for the user's."""
        other = {
            name: value
            for name, value in self._inputs.variables.items()
            if os.environ.get(name) != value and name not in _OF_THE_MACHINE
        }
        return patch.dict(os.environ, other) if other else nullcontext()

    def _learn(self, outputs: Outputs) -> None:
        digests, always = self._inputs.digests, self._always_written
        known = outputs.rewritten
        if self._finished < _TRIALS_TO_TELL:
            always = {path for path in always if bytes(path) in known}
        files = {path for path in always if not path.is_dir()}
        outputs.rewritten = {bytes(path): digests.get(path, "") for path in files}
        for folder in always - files:
            held = [path for path in digests if digests[path] and path.is_relative_to(folder)]
            outputs.growing[bytes(folder)] = list(map(bytes, held))
        if always or known:
            remember(self._record, outputs)

    def _outputs(self) -> Outputs:
        """From the cache each time, since other workers add to it."""
        return recall(self._record, Outputs) or Outputs()

    def _stamps(self, outputs: Outputs) -> Stamps:
        paths = self._inputs.absent.union(self._inputs.digests)
        for folder in self._inputs.folders:
            with suppress(UnknowableError, OSError):  # the next key will say so
                paths.update(outputs.files_in(folder))
        stamps = {}
        for path in filter(os.path.isfile, paths):
            with suppress(OSError):
                stamps[path] = (stat := path.stat()).st_size, stat.st_mtime_ns
        return stamps

    def _require_unchanged(self, paths: Iterable[Path]) -> None:
        for path in sorted(paths):
            if digest_of(path) != self._inputs.digests[path]:
                raise BoxsiftError(
                    f"{path} is missing here or has changed since the run began, so trials of the "
                    f"{self._name} would not be comparable. Put it back or leave it changed, and "
                    "run again. If the trainer itself writes that file, let it write into its "
                    "scratch folder."
                )


def _ending_in(suffixes: set[str], paths: set[Path]) -> set[Path]:
    return {path for path in paths if path.suffix.lower() in suffixes}
