"""The label database: a dataset's tables with per-image counts, and read-only SQL over them."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from boxsift import limits
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

SIZES = ("small", "medium", "large")
COCO_SIZE = (
    pl.when(pl.col("area") < 32**2)
    .then(pl.lit("small"))
    .when(pl.col("area") < 96**2)
    .then(pl.lit("medium"))
    .when(pl.col("area").is_not_null())
    .then(pl.lit("large"))
    .cast(pl.Enum(SIZES))
    .alias("size")
)
# Each costs four columns of `images`. Rarer classes are still in `boxes`.
MAX_COUNTED_CLASSES = 200
_COLUMNS_LISTED = 80
_SANDBOX: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,  # else a query could name a Python variable
    "temp_directory": "",  # never spill to disk
    "memory_limit": f"{limits.QUERY_BYTES.most}B",
}
# Answers reach Polars and JSON in a few plain types; any other becomes text.
_PLAIN = re.compile(r"(BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|VARCHAR)(\[\])*")


def objects(dataset: Dataset) -> pl.DataFrame:
    """`image_id`, `class` and COCO `size` of each box that is one object."""
    boxes = dataset.boxes.lazy().filter(~pl.col("ignore"))
    return boxes.select("image_id", "class", COCO_SIZE).collect()


def label_tables(dataset: Dataset) -> dict[str, pl.DataFrame]:
    """The tables `images` and `boxes`, as `--sql` and `--where` see them.

    `images` gains the counts `boxes`, `ignored`, `small`, `medium` and `large`, and for a class
    `traffic light` the counts `traffic_light`, `traffic_light_small` and so on. `boxes` gains
    `image`, `width`, `height` and `size`.
    """
    names = dataset.images.select("image_id", "image")
    boxes = dataset.boxes.join(names, on="image_id", maintain_order="left").with_columns(
        COCO_SIZE.cast(pl.String),
        width=pl.col("x2") - pl.col("x1"),
        height=pl.col("y2") - pl.col("y1"),
    )
    return {"images": dataset.images.hstack(_counts(dataset)), "boxes": boxes}


def query(dataset: Dataset, sql: str) -> pl.DataFrame:
    """The answer to one SELECT (DuckDB's dialect) over `label_tables`. It can touch no file."""

    def select(connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        kinds = [statement.type.name for statement in connection.extract_statements(sql)]
        if kinds not in (["SELECT"], ["MULTI"]):  # a PIVOT is MULTI
            raise BoxsiftError("--sql takes one SELECT query: the label database is read-only.")
        return connection.sql(sql)

    return _answer(dataset, select, f"--sql {sql}")


def where(dataset: Dataset, condition: str) -> Dataset:
    """The images that meet an SQL condition on the columns of the `images` table."""

    def select(connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        return connection.table("images").filter(condition).select("image_id")

    chosen = _answer(dataset, select, f"--where {condition}")["image_id"]
    return dataset.filter(pl.col("image_id").is_in(chosen.implode()))


def _counts(dataset: Dataset) -> list[pl.Series]:
    taken = {name.lower() for name in dataset.images.columns}

    def column(name: str, image_ids: pl.Series) -> pl.Series:
        # SQL names ignore letter case, and a class may be called `time` or `small`.
        name = re.sub(r"\W+", "_", name).strip("_") or "class"
        while name.lower() in taken:
            name += "_boxes"
        taken.add(name.lower())
        counts = np.bincount(rows[image_ids.to_numpy()], minlength=len(dataset))
        return pl.Series(name, counts, dtype=pl.Int32)

    def by_size(prefix: str, boxes: pl.DataFrame) -> list[pl.Series]:
        return [column(prefix + size, boxes.filter(size=size)["image_id"]) for size in SIZES]

    image_ids = dataset.images["image_id"].to_numpy()
    rows = np.zeros(int(image_ids.max(initial=0)) + 1, np.int64)
    rows[image_ids] = np.arange(len(dataset))
    boxes = objects(dataset)
    found = {name: part for (name,), part in boxes.partition_by("class", as_dict=True).items()}
    by_class = {name: found.get(name, boxes.clear()) for name in dataset.classes}
    commonest = set(sorted(by_class, key=lambda name: -len(by_class[name]))[:MAX_COUNTED_CLASSES])
    counted = {name: part for name, part in by_class.items() if name in commonest}
    columns = [
        column("boxes", boxes["image_id"]),
        column("ignored", dataset.boxes.filter("ignore")["image_id"]),
        *by_size("", boxes),
    ]
    totals = [column(name, part["image_id"]) for name, part in counted.items()]
    for total, part in zip(totals, counted.values(), strict=True):
        columns += by_size(f"{total.name}_", part)
    return columns[:5] + totals + columns[5:]


class _ArrowStream:
    """Hides that a table is Polars's, for which DuckDB would want PyArrow installed."""

    def __init__(self, table: pl.DataFrame) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


def _answer(
    dataset: Dataset, select: "Callable[[DuckDBPyConnection], DuckDBPyRelation]", asked: str
) -> pl.DataFrame:
    import duckdb

    tables = label_tables(dataset)
    with duckdb.connect(config=_SANDBOX) as connection:
        for name, table in tables.items():
            connection.register(name, _ArrowStream(table))
        # The same answer on every machine, and no query can lift the limits above.
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        connection.execute("SET lock_configuration = true")
        try:
            _interruptibly(connection, lambda: select(connection).to_table("answer"))
            answer = connection.table("answer")
            columns = map(_plain_column, answer.columns, map(str, answer.types))
            return pl.DataFrame(answer.select(", ".join(columns)))
        except duckdb.PermissionException as error:
            raise BoxsiftError(f"{asked}: a query can read only `images` and `boxes`.") from error
        except duckdb.OutOfMemoryException as error:
            raise limits.QUERY_BYTES.error(asked) from error
        except TimeoutError as error:
            raise limits.QUERY_SECONDS.error(asked) from error
        except duckdb.Error as error:
            cause = str(error).split("\n")[0]
            raise BoxsiftError(f"{asked}: {cause}\n{_help(tables)}") from error


def _interruptibly(connection: "DuckDBPyConnection", work: Callable[[], object]) -> None:
    """DuckDB may not look for Ctrl-C until a long query ends, so this thread waits for it."""
    deadline = time.monotonic() + limits.QUERY_SECONDS.most
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        try:
            while not running.done():
                if time.monotonic() > deadline:
                    raise TimeoutError
                wait([running], timeout=0.1)  # on Windows an endless wait ignores Ctrl-C too
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], timeout=0.1)
        running.result()


def _plain_column(name: str, kind: str) -> str:
    if kind == "HUGEINT":  # what `sum` gives for whole numbers
        kind = "BIGINT"
    elif re.fullmatch(r"DECIMAL\(.*\)", kind):
        kind = "DOUBLE"
    elif not _PLAIN.fullmatch(kind):
        kind = "VARCHAR"
    quoted = '"' + name.replace('"', '""') + '"'
    return f"CAST({quoted} AS {kind}) AS {quoted}"


def _help(tables: dict[str, pl.DataFrame]) -> str:
    lines = ["Text goes in single quotes ('night'), a column such as \"group\" in double quotes."]
    for name, table in tables.items():
        more = " ... (`--sql 'DESCRIBE images'` lists all)" * (table.width > _COLUMNS_LISTED)
        lines.append(f"Columns of {name}: {', '.join(table.columns[:_COLUMNS_LISTED])}{more}")
    return "\n".join(lines)
