"""Finds copies, frames that depend on each other, and leaks between splits."""

from dataclasses import dataclass

import polars as pl

from boxsift.analyses.auditing.findings import AnyFinding, Checked, Duplicate, Leak
from boxsift.experiments.album import Album


@dataclass(frozen=True)
class Thresholds:
    """The limits of the rules. The numbered rules are those of the domain thesis's Table 5."""

    same_spot_metres: float = 1.0  # rule 1
    same_spot_seconds: float = 86_400.0
    same_moment_metres: float = 1000.0  # rule 2
    same_moment_seconds: float = 10.0
    similarity: float = 0.98  # rule 3
    ride_metres: float = 1000.0  # rule 4
    ride_seconds: float = 600.0
    ride_similarity: float = 0.94  # rule 5-A
    ride_similarity_night: float = 0.95  # rule 5-B


def check_duplicates(
    album: Album, thresholds: Thresholds, *, backbone: str | None, device: str | None
) -> Checked:
    """`Duplicate` and `Leak` findings."""
    images = album.dataset.images.with_columns(key=pl.Series(album.keys))
    findings: list[AnyFinding] = []
    for by, rule in (("key", "identical file"), ("group", "shared group")):
        sets = images.drop_nulls(by).group_by(by, maintain_order=True).agg("image", "split")
        for _, names, splits in sets.filter(pl.col("image").list.len() > 1).iter_rows():
            said = {"rule": rule, "reason": f"{len(names)} images: {rule}.", "confidence": 1.0}
            if by == "key":
                findings.append(Duplicate(images=tuple(names), **said))
            if len(set(splits)) > 1 and None not in splits:
                findings.append(Leak(images=tuple(names), splits=tuple(splits), **said))
    return Checked(findings, {"identical files": f"{len(album):,} images"})
