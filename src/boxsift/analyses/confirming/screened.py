"""A result whose conclusions a slower trainer can check."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from boxsift.analyses.confirming.claims import Claim
from boxsift.analyses.confirming.results import Confirmations
from boxsift.analyses.confirming.retraining import confirm_claims
from boxsift.analyses.result import Result, Table
from boxsift.experiments.trainers import TrainerChoice


@dataclass(frozen=True, kw_only=True)
class Screened(Result):
    claims: tuple[Claim, ...] = field(default=(), repr=False, compare=False)
    confirmations: Confirmations | None = field(default=None, repr=False)

    def confirmed_by(self, trainer: TrainerChoice) -> Self:
        """This result, with its main findings tested again by `trainer`. None changes nothing."""
        if trainer is None:
            return self
        return self.judged_by(confirm_claims(self.claims, trainer))

    def judged_by(self, found: Confirmations) -> Self:
        """With those of the confirmations that are about its own claims."""
        steps = {claim.step for claim in self.claims}
        own = [each for each in found.results if each.step in steps]
        return replace(self, confirmations=replace(found, results=own))

    def _amended(self, advice: list[str]) -> list[str]:
        return list(map(self.confirmations.amended, advice)) if self.confirmations else advice

    def _confirmation_tables(self) -> list[Table]:
        return self.confirmations.tables() if self.confirmations else []

    def _confirmation_values(self) -> dict[str, Any]:
        return {"confirmations": self.confirmations and self.confirmations.to_dict()}

    def _values(self) -> dict[str, Any]:
        """`asdict`, without the labs that the claims hold."""
        values = asdict(replace(self, claims=(), confirmations=None))
        del values["claims"]
        return values | self._confirmation_values()
