"""Writes Pascal VOC: `Annotations`, `JPEGImages` and `ImageSets/Main`."""

import re
from typing import Any

import msgspec
import polars as pl

from boxsift.formats.writers.job import X1, X2, Y1, Y2, Job
from boxsift.formats.writers.text import by_label, filled, number, per_image, write_texts

# Many loaders read these without checking that they are there.
_OBJECT_FIELDS = {"pose": "Unspecified", "truncated": "0", "difficult": "0"}
_IMAGE_FIELDS = {"segmented": "0"}
_NOT_PASSED = {"folder", "filename", "path", "size", "object", "name", "bndbox"}
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_IMAGE = (
    "<annotation>\n\t<folder>JPEGImages</folder>\n\t<filename>%</filename>\n"
    "\t<size><width>%</width><height>%</height><depth>3</depth></size>\n\t%\n%</annotation>\n"
)
_OBJECT = (
    "\t<object><name>%</name>%"
    "<bndbox><xmin>%</xmin><ymin>%</ymin><xmax>%</xmax><ymax>%</ymax></bndbox></object>\n"
)


def write(job: Job) -> None:
    """VOC counts pixels from 1 and includes the last, so only the near edges move."""
    objects = job.whole_pixel_boxes(job.boxes.filter(~pl.col("ignore")))
    object_text = filled(
        _OBJECT,
        by_label(map(_escaped, job.dataset.classes)),
        "fields",
        *(number(edge, 2) for edge in (X1 + 1, Y1 + 1, X2, Y2)),
    )
    image_text = filled(
        _IMAGE,
        pl.col("name").str.replace_many(_ESCAPES),
        pl.col("width").fill_null(0),
        pl.col("height").fill_null(0),
        "fields",
        "objects",
    )
    job.folder("JPEGImages")
    folder = job.folder("Annotations")
    for part in job.parts:
        for images, boxes in job.batches(part, job.images, objects):
            boxes = boxes.with_columns(fields=_fields(boxes["extra"], _OBJECT_FIELDS))
            texts = images.with_columns(
                objects=per_image(images, boxes, object_text),
                fields=_fields(images["extra"], _IMAGE_FIELDS),
            ).select(image_text)
            write_texts(folder, images["stem"] + ".xml", texts.to_series())
        listed = (job.images.filter(part=part)["stem"] + "\n").str.join()
        write_texts(job.folder("ImageSets/Main"), pl.Series([f"{part}.txt"]), listed)


def _fields(extra: pl.Series, defaults: dict[str, str]) -> pl.Expr:
    """The further child elements of each row. Rows mostly share a few, which are built once."""

    def children(text: str) -> str:
        fields = defaults | msgspec.json.decode(text)
        return _elements({tag: fields[tag] for tag in fields if tag not in _NOT_PASSED})

    built = {text: children(text) for text in extra.drop_nulls().unique()}
    plain = pl.lit(_elements(defaults))
    return pl.col("extra").replace_strict(built, default=plain) if built else plain


def _elements(fields: dict[str, Any]) -> str:
    return "".join(
        f"<{tag}>{_elements(value) if isinstance(value, dict) else _escaped(value)}</{tag}>"
        for tag, values in fields.items()
        if re.fullmatch(r"[^\W\d][\w.-]*", tag)
        for value in (values if isinstance(values, list) else [values])
    )


def _escaped(value: object) -> str:
    text = "" if value is None else str(value)
    return re.sub(_NOT_XML, "\ufffd", text).translate(str.maketrans(_ESCAPES))
