"""`cache`: what is cached, and how large?"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boxsift import storage
from boxsift.analyses.result import Result, Table
from boxsift.errors import BoxsiftError


@dataclass(frozen=True)
class CacheUsage(Result):
    """Sizes are in bytes."""

    folder: Path
    cap: int
    sizes: dict[str, int]  # of features, trials, answers and logs
    freed: int

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"folder": str(self.folder), "bytes": sum(self.sizes.values())}

    def tables(self) -> list[Table]:
        sizes = self.sizes | {"in all": sum(self.sizes.values()), "cap": self.cap}
        rows = [[name, f"{size / 1e6:,.1f}"] for name, size in sizes.items()]
        note = f"Freed {self.freed / 1e6:,.1f} MB." if self.freed else ""
        return [Table(f"Cache in {self.folder}", ["", "MB"], rows, note)]


def cache(action: str | None = None) -> CacheUsage:
    """The size of the cache, after emptying it if `action` is "clear". That loses only time."""
    if action not in (None, "clear"):
        raise BoxsiftError(f"The cache has no action {action!r}. Give none, or clear.")
    before = _sizes()
    if action:
        storage.trim(0)
    sizes = _sizes() if action else before
    freed = sum(before.values()) - sum(sizes.values())
    return CacheUsage(storage.cache_folder(), storage.cap_bytes(), sizes, freed)


def _sizes() -> dict[str, int]:
    return {kind: sum(s.st_size for s in storage.usage(kind).values()) for kind in storage.KINDS}
