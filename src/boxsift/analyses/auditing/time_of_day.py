"""Day and night labels against the sun, the image's look and its lightness (thesis, §3.1.3).

A label is flagged when every witness that the dataset offers speaks against it.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing import held_out, vocabulary
from boxsift.analyses.auditing.findings import AnyFinding, Checked, Relabel
from boxsift.analyses.auditing.lightness import cut_offs, is_lighter, lightness
from boxsift.analyses.auditing.vocabulary import DAY, NIGHT, TWILIGHT, Labels
from boxsift.dataset.model import Dataset
from boxsift.experiments.album import Album
from boxsift.experiments.embeddings import embeddings
from boxsift.statistics.sun import phase_of, sun_elevation
from boxsift.wording import counted

Mask = NDArray[np.bool_]

_PHASES = np.array([NIGHT, TWILIGHT, DAY])  # in the order of `phase_of`
_CLOCK_ERROR = np.timedelta64(1, "h")  # summer time, or a zone estimated from the longitude
_PAST_TWILIGHT = 12  # degrees above or below the horizon at which nobody says dawn or dusk
_TOO_MANY_CLASHES, _FEWEST_CLASHES = 0.2, 10
_LIKELY, _CONFIDENT = 0.5, 0.95  # of the look: with another witness, and alone
_SUN_ALONE = 0.7  # the confidence of a finding that no pixel supports


class _Sun(NamedTuple):
    elevation: NDArray[np.float64]  # NaN where the time or the place is unknown
    phase: NDArray[np.str_]  # empty there
    is_steady: Mask  # the phase would be the same if the clock were an hour off


class _Look(NamedTuple):
    phase: NDArray[np.str_]  # day or night, whichever the image looks more like
    chance: NDArray[np.float64]  # that this is right and the label wrong


def check_time_of_day(
    album: Album,
    *,
    backbone: str | None = None,
    device: str | None = None,
    ray: str | None = None,
    seed: int = 0,
) -> Checked:
    """Check each attribute that holds times of day, whatever its name and spelling."""
    attributes = vocabulary.times_of_day(album.dataset)
    if not attributes:
        return Checked(skipped={"time of day": "no attribute has values such as day and night"})
    vectors = cache(lambda: embeddings(album, backbone=backbone, device=device, ray=ray))
    checked = Checked()
    for labels in attributes:
        name = "time of day" if len(attributes) == 1 else f"time of day ({labels.attribute})"
        checked |= _check(album, labels, name, vectors, seed)
    return checked


def _check(
    album: Album, labels: Labels, name: str, vectors: Callable[[], NDArray[np.float32]], seed: int
) -> Checked:
    said, light = labels.meanings.copy(), lightness(album)
    for scene in vocabulary.scenes(album.dataset):  # rule 3 of Table 6
        said[scene.meanings == vocabulary.TUNNEL] = ""
    is_plain = np.isin(said, [DAY, NIGHT])  # rule 1
    ran, skipped = {}, {}

    sun = _sun(album.dataset, said, light)
    if isinstance(sun, str):
        skipped[f"{name}: sun"] = sun
        sun = _Sun(np.full(len(said), np.nan), np.full(len(said), ""), np.zeros(len(said), bool))
    else:
        ran[f"{name}: sun"] = (
            f"{counted(int(np.count_nonzero(sun.phase)), 'image')} with time and place"
        )
    has_sun = sun.phase != ""

    look, how = _look(album, said, light, vectors, seed)
    (ran if look else skipped)[f"{name}: look"] = how

    # The sun, where there is one, says what the label should be. The others may only object.
    new = np.where(has_sun, sun.phase, look.phase if look else "")
    doubted = np.isin(new, [DAY, NIGHT]) & (new != said)  # rule 2
    past_twilight = sun.is_steady & (np.abs(np.nan_to_num(sun.elevation)) > _PAST_TWILIGHT)
    doubted &= is_plain | ((said == TWILIGHT) & past_twilight)

    days, nights = (light[(said == phase) & ~doubted] for phase in (DAY, NIGHT))
    if lighter := is_lighter(days, nights):
        cuts = cut_offs(days, nights)
        doubted &= np.where(new == DAY, light >= cuts.light, light <= cuts.dark)
        ran[f"{name}: lightness"] = (
            f"cut-offs from the data: a night is at most {cuts.dark:.0f} of 100, and a day at "
            f"least {cuts.light:.0f}"
        )
    elif lighter is None:
        skipped[f"{name}: lightness"] = "too few days or nights to find cut-offs from"
    else:
        skipped[f"{name}: lightness"] = "nights are not darker than days, as in thermal images"

    if look:
        is_sure = look.chance >= (_LIKELY if lighter else _CONFIDENT)
        doubted &= (said == TWILIGHT) | ((look.phase == new) & (has_sun | is_sure))
    elif not lighter:
        doubted &= sun.is_steady
    seen = look.chance if look else np.zeros(len(said))
    by_sun = 1 - (1 - _SUN_ALONE) * (1 - seen) / (2 if lighter else 1)
    confidence = np.where(has_sun, by_sun, seen)

    findings: list[AnyFinding] = []
    for row in sorted(np.flatnonzero(doubted).tolist(), key=lambda row: -confidence[row]):
        evidence = {}
        if has_sun[row]:
            side = "above" if sun.elevation[row] > 0 else "below"
            evidence["sun"] = f"the sun was {abs(sun.elevation[row]):.0f}° {side} the horizon"
        if look and is_plain[row]:
            evidence["look"] = f"it looks like {new[row]}"
        if lighter:
            usual = np.median(days if new[row] == DAY else nights)
            evidence["lightness"] = (
                f"its lightness is {light[row]:.0f} (the usual {new[row]} has {usual:.0f})"
            )
        findings.append(
            Relabel(
                rule="position of the sun" if has_sun[row] else "looks like day or night",
                reason=f"It is labelled '{labels.values[row]}', but "
                f"{', and '.join(evidence.values())}.",
                confidence=float(confidence[row]),
                image=album.dataset.images[row, "image"],
                attribute=labels.attribute,
                old=labels.values[row],
                new=labels.spelt(str(new[row])),
            )
        )
    return Checked(findings, ran, skipped)


def _sun(dataset: Dataset, said: NDArray[np.str_], light: NDArray[np.float32]) -> _Sun | str:
    """The sun at each image, or why it is no witness."""
    images, needed = dataset.images, ("time", "latitude", "longitude")
    known = [name for name in needed if name in images.columns and name not in dataset.attributes]
    if len(known) < len(needed) or images.select(needed).drop_nulls().is_empty():
        return "no image has both a time and a place"
    if images.select((pl.col("time") == pl.col("time").dt.truncate("1d")).all()).item():
        return "the images have dates, but no times of day"
    time = images["time"].dt.replace_time_zone(None).to_numpy()
    place = images["latitude"].to_numpy(), images["longitude"].to_numpy()
    before, now, after = (sun_elevation(time + k * _CLOCK_ERROR, *place) for k in (-1, 0, 1))
    now[(place[0] == 0) & (place[1] == 0)] = np.nan  # a receiver without a fix
    phase = np.where(np.isnan(now), "", _PHASES[phase_of(now)])

    compared = np.isin(said, [DAY, NIGHT]) & np.isin(phase, [DAY, NIGHT])
    clashes = int((compared & (said != phase)).sum())
    if clashes >= max(_FEWEST_CLASHES, _TOO_MANY_CLASHES * compared.sum()) and not _sides_with_sun(
        light, compared & (said != phase), compared & (said == phase), phase
    ):
        return (
            f"it contradicts {clashes:,} of {counted(int(compared.sum()), 'label')} and the pixels "
            "do not bear it out, so the times may be local ones and not UTC"
        )
    is_steady = (phase_of(before) == phase_of(now)) & (phase_of(after) == phase_of(now))
    return _Sun(now, phase, is_steady)


def _sides_with_sun(
    light: NDArray[np.float32], clashing: Mask, agreeing: Mask, phase: NDArray[np.str_]
) -> bool:
    """Whether the images in dispute are as light, or as dark, as the sun says."""
    days, nights = phase == DAY, phase == NIGHT
    known = clashing | agreeing
    return bool(
        is_lighter(light[clashing & days], light[known & nights]) is not False
        and is_lighter(light[known & days], light[clashing & nights]) is not False
        and is_lighter(light[known & days], light[known & nights])
    )


def _look(
    album: Album,
    said: NDArray[np.str_],
    light: NDArray[np.float32],
    vectors: Callable[[], NDArray[np.float32]],
    seed: int,
) -> tuple[_Look | None, str]:
    """What each day and night looks like, and how that was judged or why it cannot be."""
    codes = np.select([said == NIGHT, said == DAY], [0, 1], -1)
    nights, days = light[codes == 0], light[codes == 1]
    if min(len(days), len(nights)) < held_out.FEWEST_IMAGES:
        return None, f"it needs {held_out.FEWEST_IMAGES} days and as many nights"
    labels, seen = counted(len(days) + len(nights), "label"), None
    if held_out.learnable(album, codes).all():
        scores = held_out.held_out_scores(album, vectors(), codes, seed)
        seen = held_out.opinion(scores, codes, album.groups)
        how = f"{labels}, each by a classifier that never saw its group"
    if (seen is None or not seen.apart.all(where=~np.eye(2, dtype=bool))) and is_lighter(
        days, nights
    ):
        lead = light - (np.median(days) + np.median(nights)) / 2
        seen = held_out.opinion(np.stack([0 * lead, lead], axis=1), codes, None)
        how = f"{labels}, by lightness alone: there are too few groups to train a classifier"
    if seen is None or not seen.apart.any():
        return None, "the pixels do not tell these days from these nights"
    return _Look(np.array([NIGHT, DAY])[seen.value], seen.chance), how
