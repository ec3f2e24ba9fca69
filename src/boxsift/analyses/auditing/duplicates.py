"""Finds copies, frames that depend on each other, and leaks between splits."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from boxsift import storage
from boxsift.analyses.auditing.findings import Checked, Duplicate
from boxsift.analyses.auditing.keeping import Evidence, Removals, keeping_order
from boxsift.analyses.auditing.leaks import Splits, shared_clips
from boxsift.analyses.auditing.similarity import Similarity
from boxsift.analyses.auditing.thresholds import Thresholds
from boxsift.errors import BoxsiftError
from boxsift.experiments import groups
from boxsift.experiments.album import Album
from boxsift.experiments.answers import remembered
from boxsift.experiments.places import Places, Reach
from boxsift.wording import counted

__all__ = ["Thresholds", "check_duplicates", "check_with"]

_MODULES = "copies dependent duplicates findings footage keeping leaks similarity vocabulary"
_CODE = (
    *(f"analyses/auditing/{name}.py" for name in _MODULES.split()),
    *groups.CODE,
    *("statistics/neighbours.py", "formats/naming.py", "formats/shapes.py"),
)
_LOOKS, _PLACE = "similar images", "images close in time and place"
_RIDE_LOOKS, _RIDE_PLACE = "similar images of a ride", "close images of a ride"
_MOST_FIGURES = 3  # in a reason


def check_duplicates(
    album: Album,
    thresholds: Thresholds,
    *,
    backbone: str | None,
    device: str | None,
    ray: str | None = None,
) -> Checked:
    """`Duplicate` and `Leak` findings.

    Removing all but the first image of every `Duplicate` leaves, for each image removed, a copy of
    it or a frame that it depends on.
    """
    try:
        similarity = Similarity.of(album, backbone, device, ray)
    except BoxsiftError as error:
        if backbone or device or ray:
            raise
        checked = check_with(album, thresholds, None)  # offline, copies and leaks are still found
        return checked | Checked(skipped=dict.fromkeys((_LOOKS, _RIDE_LOOKS), str(error)))
    return check_with(album, thresholds, similarity)


def check_with(album: Album, thresholds: Thresholds, similarity: Similarity | None) -> Checked:
    """Without `similarity`, the rules on embeddings are left out and no network is needed."""
    dataset = album.dataset
    key = storage.digest(
        album.pictures.key, album.keys, thresholds, dataset.attributes,
        dataset.images.drop("extra", strict=False).write_json(),
        dataset.boxes.select("image_id", "x1", "y1", "x2", "y2", "ignore").to_numpy(),
        *(vars(similarity).values() if similarity else ()), storage.code_digest(*_CODE),
    )  # fmt: skip
    return remembered(key, Checked, lambda: _check(album, thresholds, similarity))


def _check(album: Album, limits: Thresholds, similarity: Similarity | None) -> Checked:
    from boxsift.analyses.auditing.copies import find_copies
    from boxsift.analyses.auditing.dependent import Rules
    from boxsift.analyses.auditing.footage import Footage

    dataset, footage = album.dataset, Footage(album, limits)
    order, places = keeping_order(dataset), Places(dataset.images)
    copies = find_copies(footage, order, limits)
    # An image that has copies goes first, so that it is seldom removed along with them.
    originals = {keeper for keeper, _ in copies.values()}
    left = [row for row in order.tolist() if row not in copies]
    rules = Rules(footage, places, similarity, limits)
    dependent = rules.apply(sorted(left, key=lambda row: row not in originals))
    dependent |= {row: dependent[of] for row, (of, _) in copies.items() if of in dependent}

    names, splits = dataset.images["image"].to_list(), Splits(dataset)
    checked = _coverage(album, places, splits, similarity, int(rules.is_fixed.sum()))
    for rows, rule, reason, confidence in (*_sets(copies), *_sets(dependent)):
        images = tuple(names[row] for row in rows)
        checked.findings.append(
            Duplicate(images=images, rule=rule, reason=f"{reason}.", confidence=confidence)
        )
        checked.findings.extend(splits.leak(np.array(rows), rule, reason, confidence))
    if splits.count > 1:
        original, keeper = (
            np.array([removals.get(row, (row,))[0] for row in range(len(album))])
            for removals in (copies, copies | dependent)
        )
        reaches = (
            Reach(limits.same_moment_metres, limits.same_moment_seconds),
            Reach(limits.same_spot_metres, limits.same_spot_seconds),
        )
        ties = groups.Ties.of(dataset, album.pictures, limits.same_view, reaches)
        checked.findings.extend(shared_clips(dataset, ties, original, keeper))
    return checked


def _sets(removals: Removals) -> Iterator[tuple[list[int], str, str, float]]:
    """For each kept image and rule: the rows with the kept one first, rule, reason, confidence."""
    from boxsift.analyses.auditing.copies import ALTERED, IDENTICAL

    altered = {keeper for keeper, evidence in removals.values() if evidence.rule == ALTERED}
    sets: dict[tuple[int, str], dict[int, Evidence]] = defaultdict(dict)
    for row, (keeper, evidence) in sorted(removals.items()):
        is_mixed = evidence.rule == IDENTICAL and keeper in altered
        sets[keeper, ALTERED if is_mixed else evidence.rule][row] = evidence
    for (keeper, rule), found in sorted(sets.items()):
        weakest_first = sorted(found.values(), key=lambda evidence: evidence.confidence)
        figures = list(dict.fromkeys(evidence.figures for evidence in weakest_first))
        shown = "; ".join(figures[:_MOST_FIGURES] + ["…"] * (len(figures) > _MOST_FIGURES))
        kind = (
            "hold one picture" if rule in (IDENTICAL, ALTERED) else f"depend on each other, {rule}"
        )
        reason = f"{len(found) + 1:,} images {kind} ({shown})"
        yield [keeper, *found], rule, reason, round(weakest_first[0].confidence, 3)


def _coverage(
    album: Album, places: Places, splits: Splits, similarity: Similarity | None, fixed: int
) -> Checked:
    """Which rules can run, on what."""
    rides = album.dataset.group_codes()
    is_in_ride = np.bincount(rides)[rides] > 1
    no_place = "no image has a time, a latitude and a longitude; --attributes can add them"
    no_ride = "no two images share a ride, clip or group; --group or --attributes can name them"
    checks = {
        "copies": (len(album), ""),
        _PLACE: (len(places.rows), no_place),
        _RIDE_PLACE: (is_in_ride[places.rows].sum(), no_ride if len(places.rows) else no_place),
        "leaks": (len(album) * (splits.count > 1), "it has fewer than two splits"),
    }
    if similarity:
        checks |= {_LOOKS: (len(album), ""), _RIDE_LOOKS: (is_in_ride.sum(), no_ride)}
    ran = {name: counted(int(count), "image") for name, (count, _) in checks.items() if count}
    for name in ran.keys() & {_LOOKS, _RIDE_LOOKS} if fixed else ():
        ran[name] += f"; frames of a video or fixed camera ({fixed:,}) count only if nothing moved"
    return Checked([], ran, {name: why for name, (count, why) in checks.items() if not count})
