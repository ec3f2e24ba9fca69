"""How large an input may be. docs/limits.md has a row for each limit here."""

from dataclasses import dataclass

from boxsift.errors import BoxsiftError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str  # follows the number, as in "100,000 boxes in an image"
    cure: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.what}"

    @property
    def cause(self) -> str:
        """For a message that names the file itself."""
        return f"over the limit of {self}; {self.cure}"

    def error(self, place: object) -> BoxsiftError:
        """`place` names the file, and the line or image in it."""
        return BoxsiftError(f"{place}: {self.cause}.")

    def check(self, amount: float, place: object) -> None:
        if amount > self.most:
            raise self.error(place)


_DAMAGED = "check that the file is not damaged"

# Images. Aerial sets such as DOTA reach 800 million pixels. PNG packs at most 8,256 in a byte.
PIXELS = Limit(1_000_000_000, "pixels in an image", "cut it into tiles")
PIXELS_A_BYTE = Limit(10_000, "pixels for each byte of a large image", _DAMAGED)
IMAGE_BYTES = Limit(4_000_000_000, "bytes in an image file", "cut it into tiles")

# Folders
FILES = Limit(20_000_000, "files in a dataset", "name a part of it")
FOLDER_DEPTH = Limit(32, "levels of folders", "name the dataset's own folder")
LINKS = Limit(1_000, "paths to one folder", "remove some of the links to it")

# Files of labels, attributes and detections
FILE_BYTES = Limit(16_000_000_000, "bytes in a file of labels or detections", "divide it")
SMALL_FILE_BYTES = Limit(256_000_000, "bytes in the labels of one image or sequence", _DAMAGED)
SETTINGS_BYTES = Limit(4_000_000, "bytes in a file of settings or class names", _DAMAGED)
LINE = Limit(10_000_000, "characters in a line of a table or a text file", _DAMAGED)
NESTING = Limit(100, "levels of nesting in JSON, XML or YAML", _DAMAGED)
COLUMNS = Limit(20_000, "columns in a table", _DAMAGED)  # a spreadsheet has 16,384
MISSING_CELLS = Limit(10_000_000, "cells missing from a table's short rows", _DAMAGED)

# What the labels hold. Crowd-counting sets reach some 25,000 heads in an image.
BOXES = Limit(100_000, "boxes in an image", "cut it into tiles")
CLASSES = Limit(100_000, "classes", "check that the class column holds classes")
ATTRIBUTES = Limit(2_000, "attributes in the labels", "check that no value is used as a name")
KEYPOINTS = Limit(10_000, "numbers for an object's keypoints", "correct `kpt_shape`")

# Queries
QUERY_SECONDS = Limit(120, "seconds for a query", "check its joins")
QUERY_BYTES = Limit(4_000_000_000, "bytes of memory for a query", "check its joins")

# Analyses
FOLDS = Limit(100, "folds in a split", "ask for fewer")
PAIRS = Limit(200, "pairs of trainings for a value", "ask for fewer")
REPEATS = Limit(50, "repeats of an affinity study", "ask for fewer")
SOURCES = Limit(64, "sources in an affinity study", "merge some")
HEAD_SOURCES = Limit(1_000, "sources in a detector's affinity head", "merge some")
DETECTIONS = Limit(2_000, "detections predicted in an image", "ask for fewer")
REVIEW_BYTES = Limit(64_000_000, "bytes in a request to the review page", "decide fewer at once")
TYPED_VALUE = Limit(200, "characters in a value typed in a review", "shorten it")
