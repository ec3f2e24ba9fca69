"""A user's own program as a trainer."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trainers.inputs import Inputs, digest_of
from boxsift.experiments.trainers.outside import Assignment
from boxsift.experiments.trainers.watching import WatchedTrainer
from boxsift.experiments.trainers.words import split_words
from boxsift.experiments.trainers.workspace import run_process
from boxsift.formats.writers.exporting import check_format

_NEEDED = ("train", "validation", "out")
PLACEHOLDERS = (*_NEEDED, "seed", "effort", "size", "device", "classes", "scratch")
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{(\w+)\}")  # `{{word}}` is the text `{word}`
_INTERPRETER = re.compile(r"(?i)(python[\d.]*|py|bash|sh|torchrun)(\.exe)?")


class CommandTrainer(WatchedTrainer):
    """Runs a program for each trial, in the present working directory and never through a shell.

    `command` is a line or a list of words, with `{train}` and `{validation}`, which become folders
    in `format`, and `{out}`, the file for its COCO results. Finished trials are reused until the
    command or a file that it depends on changes. `version` stands for what boxsift cannot see, such
    as a container or a large folder: change it when that changes.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        format: str = "coco",
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        words = split_words(command) if isinstance(command, str) else list(map(str, command))
        _check_placeholders(words)
        self.format, self._version, self._cwd = check_format(format), version, Path.cwd()
        self._program, self._arguments = _program(words[0]), words[1:]
        self.name = name or f"{(self._script() or self._program).name} model"

    def described(self) -> tuple[str, Inputs]:
        home = self._program.parent.parent  # of the environment, if the program is in one
        inputs = Inputs([*home.glob("lib/python*/site-packages"), *home.glob("Lib/site-packages")])
        if not _INTERPRETER.fullmatch(self._program.name):  # each machine may have its own build
            inputs.files.add(self._program)
        texts = {
            text for word in self._arguments for text in (word, word.partition("=")[2]) if text
        }
        for text in texts:
            inputs.add_text(text, self._cwd)
        if self._version is None:
            inputs.folders.update(inputs.absent)  # any word that is no file may be a folder
        for source in (*self._arguments, " " + " ".join(self._arguments)):  # as after -c or -m
            inputs.add_source(source, self._cwd)
        program = self._program, digest_of(self._program)
        return storage.digest(program, self._arguments, self._version), inputs

    def call(self, assignment: Assignment) -> None:
        values = {
            "train": assignment.train.root,
            "validation": assignment.validation.root,
            "out": assignment.out,
            "seed": assignment.seed,
            "effort": f"{assignment.effort:g}",
            "size": assignment.size,
            "device": assignment.device,
            "classes": len(assignment.train.classes),
            "scratch": assignment.scratch,
        }
        arguments = [
            _PLACEHOLDER.sub(lambda match: match[1] or str(values[match[2]]), word)
            for word in self._arguments
        ]
        command = [str(self._program), *arguments]
        run_process(command, assignment.folder, cwd=self._cwd, environment=os.environ)

    def _script(self) -> Path | None:
        """The file that an interpreter is told to run."""
        if not _INTERPRETER.fullmatch(self._program.name):
            return None
        for word in self._arguments:
            if word in ("-c", "-m"):
                return None
            if word.endswith((".py", ".sh")):
                if not (self._cwd / word).is_file():
                    raise BoxsiftError(f"--trainer: there is no script {word} in {self._cwd}.")
                return Path(word)
        return None


def named(argument: str) -> Trainer:
    """`LINE`, `FORMAT:LINE` or `FORMAT@VERSION:LINE`. One letter before a colon is a drive."""
    if prefix := re.match(r"(\w{2,})(?:@([\w.-]+))?:", argument):
        return CommandTrainer(argument[prefix.end() :], format=prefix[1], version=prefix[2])
    return CommandTrainer(argument)


def _check_placeholders(words: Sequence[str]) -> None:
    used = {name for word in words[1:] for _, name in _PLACEHOLDER.findall(word) if name}
    if unknown := used.difference(PLACEHOLDERS):
        known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
        raise BoxsiftError(
            f"--trainer has {{{min(unknown)}}}, but the placeholders are {known}. "
            "Double the braces to pass them on as text."
        )
    if missing := [f"{{{name}}}" for name in _NEEDED if name not in used]:
        raise BoxsiftError(
            f"--trainer: the command lacks {' and '.join(missing)}. It should be like "
            '"command:python train.py {train} {validation} {out}".'
        )


def _program(word: str) -> Path:
    """Links stay, since a virtual environment's Python is one."""
    if found := shutil.which(word):
        return Path(found).absolute()
    if re.match(r"\w+=", word):
        raise BoxsiftError("--trainer: no shell reads the command. Set its variables for boxsift.")
    if Path(word).is_file():
        raise BoxsiftError(
            f"--trainer: {word} cannot be run by itself. Put its interpreter, such as python, "
            "before it, or give its path and make it executable."
        )
    raise BoxsiftError(
        f"--trainer: there is no program {word!r}. Give its path, in quotes if that has spaces."
    )
