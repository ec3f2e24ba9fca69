"""The parts that `--ratios` or `--folds` ask for, however they are typed."""

import math
import re
from collections.abc import Sequence

from boxsift import limits
from boxsift.analyses.arguments import require_between
from boxsift.errors import BoxsiftError
from boxsift.formats.splits import SPLITS

USUAL_RATIOS = "80/20"


def wanted_parts(ratios: str | Sequence[float] | None, folds: int | None) -> dict[str, float]:
    """Each part's name and share."""
    if folds is not None:
        if ratios is not None:
            raise BoxsiftError("Give --ratios or --folds, not both.")
        require_between("folds", folds, 2, limits.FOLDS.most)
        return {f"fold{number + 1}": 1 / folds for number in range(folds)}
    ratios = USUAL_RATIOS if ratios is None else ratios
    try:
        numbers = [float(each) for each in (_words(ratios) if isinstance(ratios, str) else ratios)]
    except (TypeError, ValueError):
        numbers = []
    parts = {name: n for name, n in zip(SPLITS, numbers, strict=False) if n}
    has_parts = len(numbers) <= len(SPLITS) and len(parts) > 1 and "train" in parts
    if not has_parts or min(numbers) < 0 or not _adds_up(numbers):
        raise BoxsiftError(
            f"--ratios {ratios}: give train/val or train/val/test, adding up to 100, such as "
            "80/20 or 70/20/10."
        )
    return shares(parts)


def shares(parts: dict[str, float]) -> dict[str, float]:
    """Rounded, so that 70/20/10 and 0.7/0.2/0.1 give the same split."""
    return {name: float(f"{number / sum(parts.values()):.12g}") for name, number in parts.items()}


def _adds_up(numbers: list[float]) -> bool:
    """4/1 and 8/1/1 are ratios too, but 80/30 is a slip."""
    total = sum(numbers)
    is_whole = any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100))
    return is_whole or (total <= 10 and all(number.is_integer() for number in numbers))


def _words(ratios: str) -> list[str]:
    """`80/20`, `80:20`, `80%, 20%` or `0,8/0,2`."""
    text = ratios.replace("%", "").strip()
    if re.search(r"[/:;-]", text):
        return re.split(r"[/:;-]", text.replace(",", "."))
    return text.replace(",", " ").split()
