"""Gives each image its true size, and brings its boxes into those pixels."""

import polars as pl

from boxsift.dataset.building import CORNERS, EDGE_TOLERANCE
from boxsift.dataset.headers import Header, read_headers
from boxsift.formats.source import Source
from boxsift.progress import progress
from boxsift.wording import counted

STAND_IN_SIZE = (1000, 1000)
_ENOUGH_BOXES = 20  # that all keeping to one corner of their images is no chance
_EXIF_SCHEMA = pl.Schema(
    {
        "orientation": pl.Int8(),
        "time": pl.Datetime("us", "UTC"),
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
        "zone_estimated": pl.Boolean(),
    }
)
x1, y1, x2, y2 = map(pl.col, CORNERS)
width, height = pl.col("width"), pl.col("height")
stated_width, stated_height = pl.col("stated_width"), pl.col("stated_height")


def measure(
    source: Source, images: pl.DataFrame, boxes: pl.DataFrame, fractions: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Reads the header of every image that is `found`, with its EXIF time and place."""
    measured = _read_headers(source, images)
    stated = images.select(
        pl.when(width > 0, height > 0).then(side).name.prefix("stated_") for side in (width, height)
    )
    sizes = measured.hstack(stated).with_columns(
        width.fill_null(stated_width), height.fill_null(stated_height), file=images["label_file"]
    )
    images = images.with_columns(sizes.select("width", "height"))
    for name in ("time", "latitude", "longitude"):
        if name in measured.columns and measured[name].count():
            known = images.get_column(name, default=None)
            images = images.with_columns(
                measured[name] if known is None else known.fill_null(measured[name])
            )
    if not fractions:
        return images, _reconcile(source, sizes.with_columns(place=images["image"]), boxes)
    images = _assume_sizes(source, images)
    return images, scale_boxes(boxes, images["width"], images["height"])


def scale_boxes(boxes: pl.DataFrame, across: pl.Series, down: pl.Series) -> pl.DataFrame:
    """Multiplies each box by the factors in the row that its `image_id` gives."""
    across, down = across.gather(boxes["image_id"]), down.gather(boxes["image_id"])
    boxes = boxes.with_columns(x1 * across, y1 * down, x2 * across, y2 * down)
    return boxes.with_columns(pl.col("^area$") * across * down)


def _read_headers(source: Source, images: pl.DataFrame) -> pl.DataFrame:
    """A row for each image, null where it is absent or unreadable."""
    present = images.select("image", "found").with_row_index("row").filter("found")
    names = present["image"].to_list()
    rows, headers, unreadable = [], [], []
    with progress("Measuring images", len(names)) as advance:
        results = read_headers(source.absolute(names))
        for done, (row, name, header) in enumerate(
            zip(present["row"], names, results, strict=True)
        ):
            if isinstance(header, Header):
                rows.append(row)
                headers.append(header)
            else:
                unreadable.append((name, header))
            if done % 1000 == 999:
                advance(1000)
    faults = pl.DataFrame(unreadable, ["file", "place"], orient="row")
    source.report_rows(faults, "image", "that cannot be read: only the labels are kept")
    table = pl.DataFrame(
        {"row": rows, "width": [h[0] for h in headers], "height": [h[1] for h in headers]},
        {"row": pl.UInt32, "width": pl.Int32, "height": pl.Int32},
    )
    tags = [(row, *h.exif) for row, h in zip(rows, headers, strict=True) if h.exif]
    exif = pl.DataFrame(tags, {"row": pl.UInt32, **_EXIF_SCHEMA}, orient="row")
    if estimated := int(exif["zone_estimated"].sum()):
        message = "with an EXIF time but no time zone: the zone is estimated from the longitude"
        source.report(".", f"{counted(estimated, 'image')} {message}")
    every = pl.select(row=pl.int_range(images.height, dtype=pl.UInt32))
    for part in (table, exif):
        every = every.join(part, on="row", how="left", maintain_order="left")
    return every


def _assume_sizes(source: Source, images: pl.DataFrame) -> pl.DataFrame:
    if not (unknown := images["width"].null_count()):
        return images
    known = images.drop_nulls("width").group_by("width", "height").len()
    size = known.sort("len", "width", "height").row(-1)[:2] if known.height else STAND_IN_SIZE
    source.report(
        ".",
        f"{counted(unknown, 'image')} of unknown size, with boxes given as fractions: "
        f"taken as {size[0]}×{size[1]}, so their sizes in pixels are not real",
    )
    return images.with_columns(
        width.fill_null(size[0]), height.fill_null(size[1]), size_assumed=width.is_null()
    )


def _reconcile(source: Source, sizes: pl.DataFrame, boxes: pl.DataFrame) -> pl.DataFrame:
    """Where labels state another size than the image has, the boxes show which they were drawn in.

    Images with the same pair of sizes are judged together.
    """
    wrong = sizes.filter((width != stated_width) | (height != stated_height))
    if wrong.is_empty():
        return boxes
    right, bottom = (pl.max_horizontal(*sides) - EDGE_TOLERANCE for sides in ((x1, x2), (y1, y2)))
    pair = ["width", "height", "stated_width", "stated_height", "orientation"]
    evidence = (
        boxes.select("image_id", *CORNERS)
        .join(wrong.select("row", *pair), left_on="image_id", right_on="row")
        .group_by(pair)
        .agg(
            count=pl.len(),
            beyond_true=((right > width) | (bottom > height)).mean(),
            beyond_stated=((right > stated_width) | (bottom > stated_height)).mean(),
        )
    )
    lead = pl.col("beyond_true") - pl.col("beyond_stated")  # above 0 if the stated size fits better
    same_shape = (width / height / (stated_width / stated_height) - 1).abs() < 0.02
    enlarged = same_shape & (stated_width < width) & (pl.col("count") >= _ENOUGH_BOXES)
    swapped = (width == stated_height) & (height == stated_width)
    unturned = swapped & (pl.col("orientation") >= 5)
    cure = (
        pl.when(unturned & (lead >= 0))
        .then(pl.lit("turn"))
        .when(~swapped & ((lead > 0.05) | (enlarged & (pl.col("beyond_stated") < 0.02))))
        .then(pl.lit("scale"))
        .otherwise(pl.lit("keep"))
    )
    detail = pl.format("{} is {}×{}, not {}×{}", "place", *pair[:4])
    wrong = wrong.join(evidence, on=pair, how="left", nulls_equal=True, maintain_order="left")
    wrong = wrong.with_columns(cure=cure, place=detail)
    for name, outcome in (
        ("keep", "of another size than the labels say: boxes left as they are"),
        ("scale", "resized since labelling: boxes scaled to match"),
        ("turn", "labelled without the EXIF rotation: boxes turned to match"),
    ):
        source.report_rows(wrong.filter(cure=name), "image", outcome)

    sizes = sizes.join(wrong.select("row", "cure"), on="row", how="left", maintain_order="left")
    scaled = pl.col("cure") == "scale"
    factors = sizes.select(
        pl.when(scaled).then(true / said).otherwise(1.0)
        for true, said in ((width, stated_width), (height, stated_height))
    )
    boxes = scale_boxes(boxes, *factors)
    return _turn(boxes, sizes) if (wrong["cure"] == "turn").any() else boxes


def _turn(boxes: pl.DataFrame, sizes: pl.DataFrame) -> pl.DataFrame:
    """EXIF orientations 5 to 8 swap the axes, and then mirror neither, one or both."""
    frames = sizes.select("width", "height", pl.when(cure="turn").then("orientation"))
    right, bottom, orientation = (pl.lit(column.gather(boxes["image_id"])) for column in frames)
    across, down = orientation.is_in([6, 7]), orientation.is_in([7, 8])
    turned = orientation.is_not_null()
    return boxes.with_columns(
        x1=pl.when(across).then(right - y2).when(turned).then(y1).otherwise(x1),
        x2=pl.when(across).then(right - y1).when(turned).then(y2).otherwise(x2),
        y1=pl.when(down).then(bottom - x2).when(turned).then(x1).otherwise(y1),
        y2=pl.when(down).then(bottom - x1).when(turned).then(x2).otherwise(y2),
    )
