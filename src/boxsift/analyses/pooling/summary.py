"""The result of `pool`: the pool's counts, a row for each source, and what each class became."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from boxsift.analyses.convert import Conversion
from boxsift.analyses.pooling.aligning import Aligned
from boxsift.analyses.pooling.merging import SOURCE
from boxsift.analyses.pooling.slicing import LEFT, object_height
from boxsift.analyses.result import Table
from boxsift.dataset.model import Dataset
from boxsift.wording import counted, listed


@dataclass(frozen=True)
class SourceSummary:
    """A row of the paper's Table 1, and what was done to the source."""

    source: str
    format: str
    resolution: tuple[int, int] | None  # the commonest width and height
    object_height: float | None  # mean, as a share of the image's height
    images: int
    thinned: int  # frames left out
    sliced: int  # images cut into patches
    painted: int  # images with an ignore region
    aligned_images: int
    categories: int
    mapped_categories: list[str]
    instances: int
    unlabelled: list[str]  # pooled classes that this source never labels


@dataclass(frozen=True)
class ClassOutcome:
    """What one class of one source became: a pooled class, or None if it was dropped."""

    source: str
    name: str
    boxes: int
    became: str | None


@dataclass(frozen=True)
class Pool(Conversion):
    """The counts are of the pool as it was written."""

    sources: tuple[SourceSummary, ...]
    mapping: tuple[ClassOutcome, ...]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "sources": list(map(asdict, self.sources)),
            "mapping": list(map(asdict, self.mapping)),
        }

    def tables(self) -> list[Table]:
        # The sources' own attributes are many, and most are empty for most of the pool.
        totals = [table for table in super().tables() if not table.title.startswith("Attribute")]
        return [self._mapping_table(), self._source_table(), *totals]

    def _mapping_table(self) -> Table:
        names: dict[tuple[str, str], list[str]] = {}
        for outcome in sorted(self.mapping, key=lambda each: (not each.became, -each.boxes)):
            if outcome.boxes:
                entry = names.setdefault((outcome.source, outcome.became or "(dropped)"), [])
                entry.append(f"{outcome.name} {outcome.boxes:,}")
        order = [each.source for each in self.sources]
        rows = [
            [source, became, listed(names[source, became], 12)]
            for source, became in sorted(names, key=lambda pair: order.index(pair[0]))
        ]
        return Table("What each class became", ["source", "became", "classes and boxes"], rows)

    def _source_table(self) -> Table:
        columns = ["source", "resolution", "images", "images in pool", "classes", "kept", "boxes"]
        rows = [
            [
                each.source,
                "{}×{}".format(*each.resolution) if each.resolution else "",
                f"{each.images:,}",
                f"{each.aligned_images:,}",
                f"{each.categories:,}",
                f"{len(each.mapped_categories):,}",
                f"{each.instances:,}",
            ]
            for each in self.sources
        ]
        return Table("Sources", columns, rows, "\n".join(filter(None, map(_done, self.sources))))


def summarise_source(part: Aligned, pool: Dataset) -> SourceSummary:
    """Counts the source as it was, and its share of the pool as that was written."""
    original, share = part.original, pool.filter(pl.col(SOURCE) == part.name)
    sizes = original.images.select("width", "height").drop_nulls().group_by(pl.all()).len()
    patches = part.patches.images.drop_nulls(LEFT)
    regions = part.whole.filter(
        pl.col("image_id").is_in(part.whole.boxes.filter("ignore")["image_id"].implode())
    )
    labelled = set(part.whole.boxes["class"].unique())
    unlabelled = set(part.whole.images["unlabelled"].explode().unique()) - labelled
    return SourceSummary(
        source=part.name,
        format=original.format,
        resolution=sizes.sort("len", "width", "height").row(-1)[:2] if sizes.height else None,
        object_height=object_height(part.whole),
        images=len(original),
        thinned=part.thinned,
        sliced=patches["image"].n_unique(),
        painted=sum(path.is_file() for path in regions.paths()),
        aligned_images=len(share),
        categories=len(original.classes),
        mapped_categories=[name for name, pooled in part.becomes.items() if pooled],
        instances=share.boxes.height - int(share.boxes["ignore"].sum()),
        unlabelled=[name for name in pool.classes if name in unlabelled],
    )


def class_outcomes(part: Aligned) -> list[ClassOutcome]:
    """What became of each of the source's classes."""
    boxes = dict(part.original.boxes.filter(~pl.col("ignore"))["class"].value_counts().iter_rows())
    return [
        ClassOutcome(part.name, name, boxes.get(name, 0), pooled)
        for name, pooled in part.becomes.items()
    ]


def cautions(pool: Dataset) -> list[str]:
    """Faults that the sources brought with them, and that pooling does not mend."""
    return [*_apart(pool), *_leaks(pool)]


def _apart(pool: Dataset) -> list[str]:
    """Sources with no class in common with the others, which a map is likely to be missing for."""
    classes: dict[str, set[str]] = {name: set() for name in pool.images[SOURCE].unique().sort()}
    objects = pool.boxes.filter(~pl.col("ignore")).join(pool.images["image_id", SOURCE], "image_id")
    for source, name in objects.select(SOURCE, "class").unique().iter_rows():
        classes[source].add(name)
    sources_of = Counter(name for own in classes.values() for name in own)
    has_others = sum(map(bool, classes.values())) > 1
    return [
        f"{source} shares no class with another source. If they have other names for "
        f"{listed(sorted(own))}, join those with --map FILE."
        if own
        else f"{source} has no box in the pool, so a detector learns nothing from it."
        for source, own in classes.items()
        if not own or (has_others and all(sources_of[name] == 1 for name in own))
    ]


def _leaks(pool: Dataset) -> list[str]:
    groups = pool.images.drop_nulls("group").group_by(SOURCE, "group").agg(pl.n_unique("split"))
    leaks = groups.filter(pl.col("split") > 1)[SOURCE].value_counts().sort(SOURCE)
    return [
        f"{name} has {counted(number, 'group')} with images in more than one split, "
        "which flatters its scores."
        for name, number in leaks.iter_rows()
    ]


def _done(source: SourceSummary) -> str:
    never = listed(source.unlabelled, 8)
    steps = {
        f"{counted(source.thinned, 'video frame')} left out": source.thinned,
        f"{counted(source.sliced, 'image')} sliced": source.sliced,
        f"ignore regions painted in {counted(source.painted, 'image')}": source.painted,
        f"never labels {never}, which may therefore be in its images": source.unlabelled,
    }
    done = [step for step, happened in steps.items() if happened]
    return f"{source.source}: {'; '.join(done)}." if done else ""
