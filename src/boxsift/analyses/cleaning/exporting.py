"""Writes a cleaned copy of a dataset, with the list of every change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boxsift.analyses.cleaning.changes import CHANGES_FILE, Change, write_changes
from boxsift.analyses.cleaning.cleaned import Cleaned
from boxsift.analyses.result import Table
from boxsift.analyses.stats import Stats, count
from boxsift.files import atomic_folder
from boxsift.formats.writers.exporting import check_format, copy_images, export, own_format
from boxsift.formats.writers.screening import with_images_present, with_known_sizes


@dataclass(frozen=True)
class CleanedCopy(Stats):
    """The counts of what was written, and of each kind of change."""

    out: Path
    changes: dict[str, int]
    unmended: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        more = {"changes": self.changes, "unmended": self.unmended, "notes": list(self.notes)}
        return super().to_dict() | {"out": str(self.out)} | more

    def tables(self) -> list[Table]:
        rows = [[change, f"{number:,}"] for change, number in self.changes.items()]
        listed = f"{CHANGES_FILE} lists each one." if rows else "Nothing was changed."
        return [
            super().tables()[0],
            Table("Changes", ["", ""], rows, listed),
            Table(f"Written to {self.out}", [], [], "\n".join(self.notes)),
        ]


def write_cleaned(
    cleaned: Cleaned,
    out: Path,
    *,
    to: str | None = None,
    images: bool = True,
    overwrite: bool = False,
    notes: Sequence[str] = (),
) -> CleanedCopy:
    """The folder appears whole or not at all."""
    source = cleaned.dataset
    to = check_format(to or own_format(source))
    dataset = with_known_sizes(source, to)
    with atomic_folder(out, sources=[dataset.root], overwrite=overwrite) as folder:
        if images:
            dataset, _ = with_images_present(dataset)
        written = export(dataset, to, folder, copy_images if images else None)
        paths = dict(written.dataset.images.select("image_id", "image").iter_rows())
        names = source.images.select("image", "image_id").iter_rows()
        exported_as = {image: paths.get(number, "") for image, number in names}
        changes = cleaned.changes + [
            Change(image, "image left out", reason="It is absent or cannot be read.")
            for image, path in exported_as.items()
            if not path
        ]
        # What reading mended, and what the format cannot hold, also differs from the original.
        remarks = [Change(p.file, "note", reason=p.message) for p in written.dataset.problems]
        write_changes(folder / CHANGES_FILE, changes + remarks, exported_as)
    losses = [each.message for each in written.dataset.problems if each not in source.problems]
    return CleanedCopy(
        **vars(count(written.dataset)),
        out=out,
        changes=dict(Counter(change.change for change in changes)),
        unmended=cleaned.unmended,
        notes=(*cleaned.notes, *notes, *written.notes, *dict.fromkeys(losses)),
    )
