"""A budget as people type it."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self
from unicodedata import normalize

from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.wording import counted

_COUNT = re.compile(r"[0-9]{1,12}|[1-9][0-9]{0,2}([,_ '][0-9]{3}){1,3}")
_PERCENT = re.compile(r"([0-9]{0,3}[.,]?[0-9]{1,9}) ?%")


@dataclass(frozen=True)
class Budget:
    text: str
    number: Decimal
    is_percent: bool

    @classmethod
    def of(cls, given: int | str) -> Self:
        """From `500`, `1,000` or `25%`. A bare 0.25 or 1.000 could mean either, and is refused."""
        text = normalize("NFKC", str(given)).strip()
        if _COUNT.fullmatch(text) and (count := Decimal(re.sub(r"\D", "", text))):
            return cls(text, count, False)
        if match := _PERCENT.fullmatch(text):
            percent = Decimal(match[1].replace(",", "."))
            if 0 < percent <= 100:
                return cls(text, percent, True)
        raise BoxsiftError(
            f"--budget {given}: give a whole number above zero, such as 500, or a share up to "
            "100%, such as 25%."
        )

    def among(self, total: int, noun: str) -> int:
        """The number that it means, of `total` images or boxes."""
        if not self.is_percent and self.number > total:
            raise TooLittleError(
                f"--budget {self.text}: there {'is' if total == 1 else 'are'} only "
                f"{counted(total, noun)} to choose from."
            )
        return max(1, round(self.number * total / 100)) if self.is_percent else int(self.number)
