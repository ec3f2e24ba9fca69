"""Writes the label database: `images.parquet` and `boxes.parquet`, which lose nothing."""

from boxsift.dataset.database import label_tables
from boxsift.formats.stored import write_stored
from boxsift.formats.writers.job import Job


def write(job: Job) -> None:
    """The tables include the counts that `--sql` sees; the header says which columns are not."""
    dataset = job.dataset
    tables = label_tables(dataset)
    origin, extra = job.origin
    write_stored(
        dataset.root / "images.parquet",
        tables["images"],
        dataset,
        columns=dataset.images.columns,
        origin=origin,
        extra=extra,
    )
    write_stored(
        dataset.root / "boxes.parquet", tables["boxes"], dataset, columns=dataset.boxes.columns
    )
