"""Keeps count of the trials that broke down, so that the others can go on."""

from boxsift import storage
from boxsift.errors import TrialFailedError

_FIRST, _IN_A_ROW = 2, 5  # so many failures say that the rest would fail too
_PATHS_SHOWN = 10


class Failures:
    def __init__(self, trials: int) -> None:
        self._trials, self._finished, self._in_a_row = trials, 0, 0
        self._errors: dict[str, TrialFailedError] = {}

    def __bool__(self) -> bool:
        return bool(self._errors)

    def add_success(self) -> None:
        self._finished, self._in_a_row = self._finished + 1, 0

    def add(self, key: str, error: TrialFailedError) -> None:
        self._errors[key], self._in_a_row = error, self._in_a_row + 1

    @property
    def is_hopeless(self) -> bool:
        return self._in_a_row >= (_IN_A_ROW if self._finished else _FIRST)

    def as_error(self) -> TrialFailedError:
        """The first failure in full, and a file in the cache for each of the others."""
        (_, first), *others = self._errors.items()
        if self._trials == 1:
            return first
        tried = self._finished + len(self._errors)
        lines = [
            f"{len(self._errors)} of {tried} trials failed"
            + (f", so the other {self._trials - tried} were given up" * (tried < self._trials))
            + ". Finished trials are kept, and the same command tries the rest again.",
            f"The first failure: {first}",
        ]
        for key, error in others:
            storage.write(storage.entry("logs", key), f"{error}\n".encode(errors="replace"))
        if others:
            paths = [f"  {storage.entry('logs', key)}" for key, _ in others[:_PATHS_SHOWN]]
            lines += ["The others' logs:", *paths, *["  …"] * (len(others) > _PATHS_SHOWN)]
        return TrialFailedError("\n".join(lines))
