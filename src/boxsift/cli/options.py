"""The arguments and options that several commands share, declared once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A dataset folder or annotation file.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder to write to.")]
RequiredOut = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output in that folder.")]
Images = Annotated[bool, Option(help="Copy the images, or write only the labels.")]
ReplaceFile = Annotated[bool, Option("--overwrite", help="Replace that file if it exists.")]
To = Annotated[str, Option(metavar="FORMAT", help="coco, yolo, voc, bdd, hf or parquet.")]
OwnTo = Annotated[
    str | None,
    Option(
        metavar="FORMAT", help="coco, yolo, voc, bdd, hf or parquet (the dataset's own, or coco)."
    ),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same answer.")]
Backbone = Annotated[
    str | None,
    Option(metavar="NAME", help="A timm model, or a folder with one (resnet18.tv_in1k)."),
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="cpu, cuda or cuda:N (CUDA when present)."),
]
Size = Annotated[
    int | None,
    Option(
        metavar="PIXELS", help="The longer side that images are resized to (suited to the data)."
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

_READING = {
    "format": ("NAME", "The dataset's format, if it is not recognised."),
    "split": ("NAME", "Use only this split: train, val or test."),
    "where": ("CONDITION", "Use only the images that meet this SQL condition."),
    "attributes": ("FILE.csv", "More attributes: an image column, then any others."),
    "name_pattern": ("PATTERN", "Take attributes from the file names."),
    "group": ("ATTRIBUTE", "Keep images together that share this attribute's value."),
}
# A command that takes `**reading` gets all of these.
READING = {
    name: Annotated[str | None, Option(metavar=metavar, help=text)]
    for name, (metavar, text) in _READING.items()
}


def share(text: str) -> float:
    """`0.25` or `25%`."""
    number = float(text.removesuffix("%").replace(",", "."))
    return number / 100 if text.endswith("%") else number


def experiment_option(kind: Any, text: str, *flags: str, **details: Any) -> Any:
    details = {"metavar": {int: "N", float: "NUMBER"}.get(kind)} | details
    return Annotated[kind | None, Option(*flags, help=text, **details)]


# A command that takes `**options: Annotated[Any, TRAINING]` gets these too.
TRAINING = {
    "seed": experiment_option(int, "The same seed gives the same answer (0).", min=0),
    "trainer": experiment_option(
        str, "probe (the default), detector, ultralytics:MODEL or command:LINE.", metavar="TRAINER"
    ),
    "backbone": Backbone,
    "size": Size,
    "device": Device,
    "ray": experiment_option(
        str, "Spread the work over a Ray cluster: local, or its address.", metavar="ADDRESS"
    ),
}
SCREENING = TRAINING | {
    "confirm": experiment_option(
        str, "Test the main findings again with this slower trainer.", metavar="TRAINER"
    ),
}
RELEVANCE = {
    "by": experiment_option(
        list[str], "Test only this. May be repeated.", metavar="ATTRIBUTE[=VALUE]"
    ),
    "measured": experiment_option(
        bool,
        "Also test brightness, blur, crowding, object_size, season, place and cluster.",
        "--measured",
    ),
    "sample": experiment_option(
        float, "Share of the images in each sample (25%, at most 2,500).", parser=share
    ),
    "share": experiment_option(
        float, "Share of the sample that has the tested value (29%).", parser=share
    ),
    "pairs": experiment_option(int, "Folds, and so pairs of trainings, for each value (10)."),
    "redraw": experiment_option(
        bool,
        "Draw a new sample for each pair (the default), or one for all, as the thesis does.",
        "--redraw/--one-sample",
    ),
    "margin": experiment_option(
        float, "An interval this near zero is 'no effect' (1%: one point).", parser=share
    ),
} | SCREENING
