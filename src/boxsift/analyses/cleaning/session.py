"""An audit's folder, open for review: its dataset, its findings and the decisions on them."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import get_args

from boxsift import limits
from boxsift.analyses.auditing.findings import KINDS, Duplicate, Leak, Relabel, is_guess, kind_of
from boxsift.analyses.auditing.results import merged
from boxsift.analyses.cleaning.cleaned import Cleaned, clean
from boxsift.analyses.cleaning.decisions import State
from boxsift.analyses.cleaning.exporting import CleanedCopy, write_cleaned
from boxsift.analyses.cleaning.labels import takes_any_text, values_of
from boxsift.analyses.cleaning.ledger import Ledger, Verdict, revision_of
from boxsift.analyses.cleaning.stored import AUDIT_FILE, audited_dataset, read_audit
from boxsift.analyses.splitting.grouping import has_images, seen_groups
from boxsift.errors import BoxsiftError
from boxsift.files import contains
from boxsift.wording import counted, listed


class OpenAudit:
    """Opening fails, with a way on, if the dataset has moved or changed since the audit."""

    def __init__(self, folder: Path, data: Path | None = None) -> None:
        self.folder = folder
        self.edition = revision_of(folder / AUDIT_FILE)
        self.stored = read_audit(folder)
        self.dataset = audited_dataset(folder, self.stored, data)
        self.findings = merged(self.stored.checked().values())
        self.ledger = Ledger(folder, self.findings)
        self._values: dict[str, list[str]] = {}

    def is_current(self) -> bool:
        """False once another audit has been stored in the folder."""
        return revision_of(self.folder / AUDIT_FILE) == self.edition

    def choices(self, number: int) -> Sequence[str]:
        """What can take the place of a finding's suggestion."""
        finding = self.findings[number]
        if isinstance(finding, Duplicate):
            return finding.images
        if isinstance(finding, Leak):
            return sorted(set(finding.splits), key=lambda split: (split != "train", split != "val"))
        if isinstance(finding, Relabel):
            if finding.attribute not in self._values:
                self._values[finding.attribute] = list(values_of(self.dataset, finding.attribute))
            return [value for value in self._values[finding.attribute] if value != finding.old]
        return self.dataset.classes if finding.new and len(self.dataset.classes) > 1 else ()

    def takes_any_text(self, number: int) -> bool:
        finding = self.findings[number]
        return isinstance(finding, Relabel) and takes_any_text(self.dataset, finding.attribute)

    def decide(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Save them all or, if one makes no sense, none. Gives those that nobody got to first."""
        longest = limits.TYPED_VALUE.most
        for number, state, choice, _ in verdicts:
            if not 0 <= number < len(self.findings):
                raise BoxsiftError(f"There is no finding {number}.")
            if choice is None:
                continue
            is_text = self.takes_any_text(number) and 0 < len(choice.strip()) <= longest
            if state != "accepted" or not (is_text or choice in self.choices(number)):
                raise BoxsiftError(f"{choice[:longest]!r} is no choice for that finding.")
        return self.ledger.record(verdicts)

    def accept_all(self, names: Collection[str]) -> str:
        """Accept the open findings of these kinds or rules, but guesses only by their rule's name.

        Gives a note on the guesses that were left open, if there are any.
        """
        rules = {finding.rule.lower() for finding in self.findings}
        wanted = set()
        for name in (name.strip().lower() for name in names):
            parts = {name} if name in rules else {part.strip() for part in name.split(",")}
            if unknown := parts - rules - {*KINDS, "all"}:
                raise BoxsiftError(
                    f"There is no kind or rule {min(unknown)!r} to accept. Choose from: "
                    f"{', '.join(['all', *KINDS, *sorted(rules)])}."
                )
            wanted |= parts
        verdicts, guesses = [], Counter[str]()
        for number, finding in enumerate(self.findings):
            is_of_kind = not wanted.isdisjoint(("all", kind_of(finding)))
            if finding.rule.lower() in wanted or (is_of_kind and not is_guess(finding)):
                verdicts.append(Verdict(number, "accepted"))
            elif is_of_kind and self.ledger.decisions[number].state == "open":
                guesses[finding.rule] += 1
        self.decide(verdicts)
        if not guesses:
            return ""
        rules_left = listed([f'{count:,} of "{rule}"' for rule, count in guesses.items()], 10)
        return (
            f"Left open, since these rules guess and are often wrong: {rules_left}. Look at them "
            "in the page, or name a rule with --accept to take all of its guesses."
        )

    def tally(self) -> dict[str, dict[str, int]]:
        """How many findings of each kind are in each state."""
        _, decisions = self.ledger.refresh()
        counts = Counter((kind_of(each.finding), each.state) for each in decisions)
        states = get_args(State)
        return {kind: {state: counts[kind, state] for state in states} for kind in KINDS}

    def cleaned(self) -> Cleaned:
        decisions = self.ledger.refresh()[1]
        mends = any(d.state == "accepted" and isinstance(d.finding, Leak) for d in decisions)
        # Two clips of one camera may each be a leak, and must not be mended into different splits.
        groups = seen_groups(self.dataset)[0] if mends and has_images(self.dataset) else None
        return clean(self.dataset, decisions, groups)

    def export(self, out: Path, *, to: str | None, images: bool, overwrite: bool) -> CleanedCopy:
        if contains(out, self.folder):
            raise BoxsiftError(f"{out} holds the audit and its decisions. Choose another folder.")
        cleaned, notes = self.cleaned(), self._notes()
        return write_cleaned(cleaned, out, to=to, images=images, overwrite=overwrite, notes=notes)

    def _notes(self) -> list[str]:
        notes = []
        waiting = [f"{n['open']:,} in {kind}" for kind, n in self.tally().items() if n["open"]]
        if waiting:
            notes.append(f"Open findings were left as they are: {', '.join(waiting)}.")
        if gone := sum(decision.state == "accepted" for decision in self.ledger.gone):
            notes.append(
                f"Not carried out: {counted(gone, 'accepted finding')} of an earlier audit that "
                "the last audit did not find."
            )
        if {"split", "where"} & set(self.stored.source.reading or ()):
            notes.append("Only the images that were audited (--split, --where) are in the copy.")
        return notes
