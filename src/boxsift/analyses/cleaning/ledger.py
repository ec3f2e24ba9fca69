"""`decisions.jsonl`: every decision ever made in a folder, a line each, the last one standing.

Lines are only added, under a lock, and reach the disk before the caller goes on. So several
programs can share the file, a kill costs at most a line that was never confirmed, and the file can
be kept in version control.
"""

import codecs
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from boxsift.analyses.auditing.findings import AnyFinding
from boxsift.analyses.cleaning.decisions import Decision, State, identity, standing
from boxsift.errors import BoxsiftError

DECISIONS_FILE, FORMAT_VERSION = "decisions.jsonl", 1
_LOCK_FILE, _LOCK_SECONDS = ".decisions.lock", 20


class _Version(msgspec.Struct):
    format_version: int


class _Line(_Version):
    state: State
    finding: AnyFinding
    choice: str | None = None
    time: str = ""


class Verdict(NamedTuple):
    """A decision on the finding of this number, by someone who saw it as `seen`."""

    number: int
    state: State
    choice: str | None = None
    seen: tuple[State, str | None] = ("open", None)


class Ledger:
    """The decisions in a folder, as they bear on these findings. Threads may share it.

    `decisions` has one for each finding, and `gone` those on findings that are not among them.
    `revision` changes whenever they do.
    """

    def __init__(self, folder: Path, findings: Sequence[AnyFinding]) -> None:
        self.path, self.findings = folder / DECISIONS_FILE, findings
        self.decisions: list[Decision] = []
        self.gone: list[Decision] = []
        self.revision = ""
        self._lock, self._whole_bytes = RLock(), 0
        self._alike: dict[object, list[int]] = {}
        for number, finding in enumerate(findings):
            self._alike.setdefault(identity(finding), []).append(number)
        self.refresh()

    def refresh(self) -> tuple[str, list[Decision]]:
        """Take in what other programs have written. Gives the revision and its decisions."""
        with self._lock:
            if (revision := revision_of(self.path)) != self.revision:
                history, self._whole_bytes = _read(self.path)
                self.decisions, self.gone = standing(self.findings, history)
                self.revision = revision
            return self.revision, list(self.decisions)

    def record(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Save the verdicts, but none on a finding that someone else has decided meanwhile.

        Gives those that were saved.
        """
        with self._exclusive():
            self.refresh()
            saved = [v for v in verdicts if v.seen == self._view(v.number)]
            made = [Decision(v.state, self._shown(v), v.choice) for v in saved]
            if made:
                self._append(made)
            for verdict, decision in zip(saved, made, strict=True):
                for number in self._alike[identity(self.findings[verdict.number])]:
                    self.decisions[number] = decision
            return saved

    def _view(self, number: int) -> tuple[State, str | None]:
        return self.decisions[number].state, self.decisions[number].choice

    def _shown(self, verdict: Verdict) -> AnyFinding:
        """An accepted finding is shown as it was accepted, which may be an earlier audit's form."""
        if verdict.state == "accepted":
            return self.decisions[verdict.number].finding
        return self.findings[verdict.number]

    def _append(self, decisions: Sequence[Decision]) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        lines = [_Line(FORMAT_VERSION, d.state, d.finding, d.choice, time) for d in decisions]
        text = msgspec.json.Encoder().encode_lines(lines)
        with self.path.open("a+b") as file:
            file.truncate(self._whole_bytes)  # what a killed program left half written
            file.seek(max(self._whole_bytes - 1, 0))
            is_ended = file.read(1) in (b"", b"\n")
            file.seek(0, os.SEEK_END)
            file.write(text if is_ended else b"\n" + text)
            file.flush()
            os.fsync(file.fileno())
            self._whole_bytes = file.tell()
        self.revision = revision_of(self.path)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with self._lock, FileLock(self.path.with_name(_LOCK_FILE), timeout=_LOCK_SECONDS):
                yield
        except OSError as error:
            cause = "another program holds it" if isinstance(error, Timeout) else error.strerror
            raise BoxsiftError(
                f"Cannot write {self.path}: {cause}. Earlier decisions are safe."
            ) from error


def revision_of(path: Path) -> str:
    """Text that changes when the file does."""
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    return f"{stat.st_size}-{stat.st_mtime_ns}"


def _read(path: Path) -> tuple[list[Decision], int]:
    """The decisions, and the length of the file without a last line that was cut short."""
    try:
        contents = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return [], 0
    except OSError as error:
        raise BoxsiftError(f"Cannot read {path}: {error.strerror}.") from error
    lines = contents.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    history: list[Decision] = []
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            version = msgspec.json.decode(text, type=_Version).format_version
            if version > FORMAT_VERSION:
                raise BoxsiftError(
                    f"{path}, line {number}, has format version {version}, and this boxsift reads "
                    f"up to {FORMAT_VERSION}. Upgrade boxsift."
                )
            line = msgspec.json.decode(text, type=_Line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if _is_cut_short(text) and not isinstance(error, msgspec.ValidationError):
                return history, len(contents) - len(text)
            raise BoxsiftError(
                f"{path}, line {number}, is not a decision ({error}). Mend or delete that line, "
                "and save the file as UTF-8; the other lines are not affected."
            ) from error
        history.append(Decision(line.state, line.finding, line.choice))
    return history, len(contents)


def _is_cut_short(line: bytes) -> bool:
    """A kill leaves the start of a line, and a power cut may leave zeros."""
    start = b'{"format_version":'
    return not line.endswith((b"\n", b"\r")) and start.startswith(line[: len(start)].rstrip(b"\0"))
