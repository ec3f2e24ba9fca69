"""One module per format.

Each has `recognise(source)`, which lists the label files that are in its format, and
`read(source, files)`, which makes a `Dataset` of them. Where a folder holds several formats, the
first in `FORMATS` is read. A reader's `SUFFIXES` are the files that `--format` tries if none is
recognised.
"""

FORMATS = (
    "parquet",
    "flir",
    "label_studio",
    "labelme",
    "hf",
    "coco",
    "bdd",
    "cvat",
    "detrac",
    "voc",
    "uavdt",
    "visdrone",
    "kitti",
    "yolo",
    "open_images",
    "csv",
    "images",  # last, for a folder in which no other reader finds labels
)
