"""The steps of a study. Each is one of the public commands, given what earlier steps found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from boxsift import storage
from boxsift.analyses.affinity import measure_affinity
from boxsift.analyses.audit import run_audit
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.cleaning.stored import labels_digest, store_audit
from boxsift.analyses.convert import convert
from boxsift.analyses.curve import Curve, curve
from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.measured import MEASURES, measure, worth_testing
from boxsift.analyses.pick import pick
from boxsift.analyses.picking.results import Pick
from boxsift.analyses.relevance import relevance
from boxsift.analyses.sources.results import Affinity
from boxsift.analyses.split import split
from boxsift.analyses.splitting.results import Split
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.lab import LabOptions
from boxsift.workflows.contrast import Contrast, contrast

MOST_MEASURED_VALUES = 8  # each costs twenty trainings


@dataclass(frozen=True, eq=False)
class Steps:
    """`dataset` is `load(data, **reading)`. `options` are those of `relevance`."""

    dataset: Dataset
    data: Any
    reading: Any
    options: Mapping[str, Any]
    folder: Path
    target: Dataset | None
    osm: Any
    budget: int | str
    to: str
    images: bool

    def audit(self) -> Audit:
        # Doubtful boxes are ranked by the probe, whichever trainer the experiments use.
        found = run_audit(
            self.dataset, osm=self.osm, **self._chosen("backbone", "size", "device", "ray")
        )
        return store_audit(found, self.dataset, self.folder, self.data, self.reading)

    def split(self) -> Split:
        return self._split

    def contrast(self) -> Contrast:
        chosen = self._chosen("by", "measured", "backbone", "device", "ray")
        return contrast(self.measured[0], split=self.reading["split"], **chosen)

    def relevance(self) -> Relevance:
        dataset, options = self.measured[0], dict(self.options)
        if not (self.dataset.attributes or options.get("by") or options.get("measured")):
            options["by"] = worth_testing(dataset, MOST_MEASURED_VALUES)
        return relevance(dataset, split=self.reading["split"], **options)

    def affinity(self) -> Affinity:
        if self.target is None:
            raise TooLittleError("Give --target DATA to learn which of the sources it rests on.")
        chosen = self._chosen(*LabOptions.__annotations__)
        return measure_affinity(self.dataset, self.target, use_test=self._is_named, **chosen)

    def curve(self) -> Curve:
        return curve(self._safely_split(), **self._chosen("margin", *LabOptions.__annotations__))

    def pick(self) -> Pick:
        chosen = self._chosen(*LabOptions.__annotations__)
        found = pick(self._safely_split(), budget=self.budget, target=self.target, **chosen)
        picked = found.dataset()
        # Named by its contents, so that no run replaces a folder that someone may be working in.
        name = storage.digest(labels_digest(picked), Album(picked).keys, self.to, self.images)
        out, notes = self.folder / f"picked-{len(found.images)}-{name[:8]}", found.notes
        if not out.exists():
            notes += convert(picked, to=self.to, out=out, images=self.images).notes
        return replace(found, out=out, notes=notes)

    @cached_property
    def measured(self) -> tuple[Dataset, dict[str, str]]:
        """With measured conditions where they are wanted, and why any could not be measured."""
        is_wanted = self.options.get("measured") or not self.dataset.attributes
        model: Any = {name: self.options.get(name) for name in ("backbone", "device", "ray")}
        kinds = MEASURES if is_wanted and not self.options.get("by") else ()
        return measure(self.dataset, kinds, **model, **self._chosen())

    @cached_property
    def _split(self) -> Split:
        return split(self.dataset, resplit_test=self._is_named, **self._chosen())

    def _safely_split(self) -> Dataset:
        """The dataset's own split if it has a val and no leak, and else the new one."""
        try:
            new = self._split
        except TooLittleError:
            return self.dataset
        has_val = set(self.dataset.images["split"].unique()) >= {"train", "val"}
        return self.dataset if has_val and not new.before.groups else new.dataset()

    @property
    def _is_named(self) -> bool:
        """Naming a split, `test` too, is asking to use it."""
        return self.reading["split"] is not None

    def _chosen(self, *names: str) -> dict[str, Any]:
        """The seed, and those of these options that were given."""
        return {"seed": 0} | {n: self.options[n] for n in ("seed", *names) if n in self.options}
