"""Refuses an option that is out of range, in the same words everywhere."""

from boxsift.errors import BoxsiftError


def require(option: str, given: object, is_fine: bool, wanted: str) -> None:
    if not is_fine:
        raise BoxsiftError(f"--{option} is {given}; it must be {wanted}.")


def require_between(option: str, given: int, lowest: int, highest: int) -> None:
    require(option, given, given in range(lowest, highest + 1), f"from {lowest:,} to {highest:,}")


def check_seed(seed: int) -> None:
    require("seed", seed, seed >= 0, "0 or more")


def check_margin(margin: float) -> None:
    require("margin", margin, 0 < margin < 1, "AP50 from 0 to 1, so one point is 0.01 or 1%")


def check_sample(sample: float | None) -> None:
    is_fine = sample is None or 0 < sample <= 1
    require("sample", sample, is_fine, "a share of the images, such as 0.25 or 25%")


def check_export(to: str | None, out: object) -> None:
    if to is not None and out is None:
        raise BoxsiftError(f"--to {to} needs a folder to write to: give --out DIR.")
