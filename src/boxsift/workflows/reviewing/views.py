"""What the review page is told: a line for every finding, and the whole of one when it is shown."""

from collections import Counter
from pathlib import PurePosixPath
from typing import Any

import msgspec

from boxsift.analyses.auditing.findings import (
    AnyFinding,
    Duplicate,
    Leak,
    WrongBox,
    images_of,
    is_guess,
    kind_of,
)
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.dataset.building import CORNERS
from boxsift.formats.writers.exporting import own_format
from boxsift.formats.writers.job import IMAGE_FOLDERS
from boxsift.report.evidence import pictured, suggestion, title, zoom_region
from boxsift.report.pictures import Region, jpeg

MOST_IMAGES, MOST_BOXES = 60, 300  # shown for a finding, and drawn on an image
_MOST_CHOICES, _LONGEST_SIDE = 5000, 2400


class Views:
    def __init__(self, opened: OpenAudit) -> None:
        self.opened, self._dataset = opened, opened.dataset
        self._rows = {image: row for row, image in enumerate(self._dataset.images["image"])}
        self._box_images = self._dataset.boxes["image_id"].rechunk()

    def overview(self) -> dict[str, Any]:
        opened, checks = self.opened, self.opened.stored.checks.values()
        return {
            "name": self._dataset.root.absolute().name,
            "edition": opened.edition,
            "findings": list(map(_line, opened.findings)),
            "skipped": {name: why for check in checks for name, why in check.skipped.items()},
            "formats": list(IMAGE_FOLDERS),
            "format": own_format(self._dataset),
            "out": str(opened.folder / "cleaned"),
            **self.states(None),
        }

    def states(self, known_revision: str | None) -> dict[str, Any]:
        """Each finding's state and choice, unless the page has them already."""
        revision, decisions = self.opened.ledger.refresh()
        if revision == known_revision:
            return {"revision": revision}
        return {"revision": revision, "states": [(each.state, each.choice) for each in decisions]}

    def finding(self, number: int) -> dict[str, Any]:
        decision = self.opened.ledger.decisions[number]
        finding = decision.finding
        shown = pictured(finding, MOST_IMAGES)
        if isinstance(finding, Duplicate) and decision.choice not in (None, *shown):
            shown.insert(0, str(decision.choice))
        images = [self._image(image) for image in shown]
        size = images[0]["width"], images[0]["height"]
        choices = shown if isinstance(finding, Duplicate) else self.opened.choices(number)
        return msgspec.structs.asdict(finding) | {
            "kind": kind_of(finding),
            "title": title(finding),
            "suggestion": suggestion(finding),
            "images": images,
            "splits": Counter(finding.splits if isinstance(finding, Leak) else ()),
            "more": max(0, len(images_of(finding)) - len(shown)),
            "zoom": zoom_region(finding, size) if isinstance(finding, WrongBox) else None,
            "choices": choices[:_MOST_CHOICES],
            "any_text": self.opened.takes_any_text(number),
        }

    def jpeg(self, row: int, side: int, region: Region | None) -> bytes:
        image, *size = self._dataset.images.select("image", "width", "height").row(row)
        side = min(max(side, 16), _LONGEST_SIDE)
        return jpeg(self._dataset.root / image, (size[0], size[1]), side, region, quality=88)

    def _image(self, name: str) -> dict[str, Any]:
        row = self._dataset.images.row(self._rows[name], named=True)
        start, stop = (
            self._box_images.search_sorted(row["image_id"], s) for s in ("left", "right")
        )
        boxes = self._dataset.boxes[start:stop]
        return {
            "number": self._rows[name],
            **{key: row[key] for key in ("image", "width", "height", "split")},
            "attributes": {
                key: str(row[key]) for key in self._dataset.attributes if row[key] is not None
            },
            "box_count": boxes.height,
            "boxes": boxes.head(MOST_BOXES).select("class", "ignore", *CORNERS).rows(),
        }


def _line(finding: AnyFinding) -> tuple[str, str, str, str, bool]:
    file = PurePosixPath(images_of(finding)[0]).name
    return kind_of(finding), finding.rule, title(finding), file, is_guess(finding)
