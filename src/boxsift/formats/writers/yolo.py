"""Writes Ultralytics YOLO: `data.yaml`, `images/SPLIT` and `labels/SPLIT`."""

import polars as pl
import yaml

from boxsift.formats.writers.holding_out import hold_out
from boxsift.formats.writers.job import X1, X2, Y1, Y2, Job
from boxsift.formats.writers.text import filled, number, per_image, write_texts
from boxsift.wording import counted

DECIMALS = 7  # a hundredth of a pixel at 100,000 pixels
# Ultralytics runs `download` as code. The others would point at the source's folders or classes.
_NOT_PASSED = {"download", "path", "train", "val", "validation", "test", "minival", "names", "nc"}
_SMALLEST_SIDE = 10
WIDTH, HEIGHT = pl.col("width"), pl.col("height")


class _Name(str):
    """Always quoted: YAML's versions disagree on whether `1e3`, `0o7` and `y` are text."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _Name, lambda dumper, name: dumper.represent_scalar("tag:yaml.org,2002:str", name, '"')
)


def write(job: Job) -> None:
    """Every image gets a label file, which is empty if it has no objects."""
    objects = job.boxes.filter(~pl.col("ignore"))
    row = filled("% %\n", "label", _fields(job, objects))
    for part in job.parts:
        job.folder(f"images/{part}")
        folder = job.folder(f"labels/{part}")
        for images, boxes in job.batches(part, job.images, objects):
            sizes = images.select("image_id", WIDTH, HEIGHT)
            boxes = boxes.drop("width", "height", strict=False)
            boxes = boxes.join(sizes, on="image_id", maintain_order="left")
            write_texts(folder, images["stem"] + ".txt", per_image(images, boxes, row))
    if tiny := job.images.filter(pl.min_horizontal(WIDTH, HEIGHT) < _SMALLEST_SIDE).height:
        job.notes.append(
            f"Ultralytics will skip {counted(tiny, 'image')} under {_SMALLEST_SIDE} pixels a side."
        )
    _write_yaml(job)


def _fields(job: Job, boxes: pl.DataFrame) -> pl.Expr:
    """A row after its class. All rows are of one kind, or Ultralytics drops their image."""

    def numbers(*values: pl.Expr) -> pl.Expr:
        return pl.concat_str([number(value, DECIMALS) for value in values], separator=" ")

    left, top, right, bottom = X1 / WIDTH, Y1 / HEIGHT, X2 / WIDTH, Y2 / HEIGHT
    sides = ((right - left).clip(10**-DECIMALS), (bottom - top).clip(10**-DECIMALS))
    box = numbers((left + right) / 2, (top + bottom) / 2, *sides)
    own = pl.col("extra").str.json_path_match("$.fields").str.extract_all(r"\S+")
    if shape := job.extra.get("kpt_shape"):
        no_points = " ".join(["0"] * (int(shape[0]) * int(shape[1])))
        return filled("% %", box, own.list.slice(4).list.join(" ").fill_null(no_points))
    if boxes["extra"].null_count() == boxes.height:
        return box
    inside = number(pl.element().cast(pl.Float64).clip(0, 1), DECIMALS)
    corners = numbers(left, top, right, top, right, bottom, left, bottom)
    return own.list.eval(inside).list.join(" ").fill_null(corners)


def _write_yaml(job: Job) -> None:
    # Without `path`, Ultralytics looks beside the YAML file, so the folder can be moved.
    folders = {"train": None, "val": None} | {part: f"images/{part}" for part in job.parts}
    warning = ""
    if folders["train"] and not folders["val"]:
        lists, warning = hold_out(job)
        folders |= lists
        job.notes.append(warning)
    passed = {key: value for key, value in job.extra.items() if key not in _NOT_PASSED}
    settings = folders | {"names": dict(enumerate(map(_Name, job.dataset.classes)))} | passed
    text = yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    comment = f"# {warning}\n" if warning else ""
    (job.dataset.root / "data.yaml").write_bytes((comment + text).encode())
