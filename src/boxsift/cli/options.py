"""The arguments and options that several commands share, declared once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A dataset folder or annotation file.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder to write to.")]
RequiredOut = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output in that folder.")]
To = Annotated[str, Option(metavar="FORMAT", help="coco, yolo, voc, bdd, hf or parquet.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same answer.")]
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
    name: Annotated[str | None, Option(metavar=metavar, help=text, rich_help_panel="Reading")]
    for name, (metavar, text) in _READING.items()
}
