"""Scene labels against a local OpenStreetMap extract (domain thesis, Tables 7 to 10)."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing import vocabulary
from boxsift.analyses.auditing.findings import AnyFinding, Checked, Relabel
from boxsift.analyses.auditing.street_map import FAST_ROADS, MAIN_ROADS, StreetMap, check_extract
from boxsift.analyses.auditing.vocabulary import (
    CITY,
    GAS_STATION,
    HIGHWAY,
    PARKING,
    RESIDENTIAL,
    TUNNEL,
    UNDEFINED,
    Labels,
)
from boxsift.dataset.model import ROUTE, ROUTE_SECONDS, Dataset
from boxsift.experiments.places import in_space
from boxsift.progress import progress
from boxsift.wording import counted

STREET_REACH, AMENITY_REACH = 20, 200  # metres
MOST_UNDEFINED = 100  # images without a scene that are offered one by each rule: the likeliest
_SHORTEST_TRACK = 15  # metres; a shorter one is a standing car's GPS wandering
_ALONG = np.cos(np.radians(35))  # a street at a wider angle to the track is one that it crosses
_NEARBY = 30  # metres from the image; this part of the track gives the heading
_MOST_TRACK_POINTS = 12
_CHECK = "scene"


class Surroundings(NamedTuple):
    """Distances are in metres, and infinite where there is nothing in reach."""

    street: str | None  # OpenStreetMap's kind for the street that the camera was on
    rivals: set[str]  # the kinds of all the streets that it may have been on
    tunnel: float  # to one that it may have been in
    is_street_a_tunnel: bool
    any_tunnel: float
    fuel: float
    parking: float
    is_tracked: bool


def check_scene(dataset: Dataset, osm: Path | None) -> Checked:
    """Check each attribute that holds scenes. An extract that cannot be read is an error."""
    if osm is not None:
        check_extract(osm := Path(osm).expanduser())
    if not (attributes := vocabulary.scenes(dataset)):
        return Checked(skipped={_CHECK: "no attribute has values such as highway and tunnel"})
    if not (tracks := _tracks(dataset)):
        return Checked(skipped={_CHECK: "no image has a place"})
    if osm is None:
        return Checked(skipped={_CHECK: "it needs an OpenStreetMap extract: give one with --osm"})

    streets, mapped = StreetMap(osm, np.array([track[0] for track in tracks.values()])), {}
    with progress("Matching streets", len(tracks)) as advance:
        for row, track in tracks.items():
            if around := surroundings(streets, track):
                mapped[row] = around
            advance(1)
    if not mapped:
        return Checked(skipped={_CHECK: f"{osm.name} has no street near any of the images"})

    findings = [f for labels in attributes for f in _findings(dataset, labels, mapped)]
    findings.sort(key=lambda finding: -finding.confidence)
    listed: list[AnyFinding] = []
    offers: Counter[str] = Counter()
    for finding in findings:
        is_offer = vocabulary.is_no_answer(finding.old or "")
        offers[finding.rule] += is_offer
        if not is_offer or offers[finding.rule] <= MOST_UNDEFINED:
            listed.append(finding)
    tracked = sum(around.is_tracked for around in mapped.values())
    note = (
        f"{len(mapped):,} of {counted(len(tracks), 'image')} with a place lie in {osm.name}, "
        f"{tracked:,} of them on a driven track"
    )
    if unlisted := len(findings) - len(listed):
        note += f"; {counted(unlisted, 'less likely scene')} for images without one are not listed"
    return Checked(listed, {_CHECK: note})


def surroundings(streets: StreetMap, track: NDArray[np.float64]) -> Surroundings | None:
    """None off the map. `track` has the image's place, then those just before and after it."""
    points = in_space(track)
    line, distance, _ = streets.streets.near(points[:1], AMENITY_REACH)
    if not (in_reach := distance[:, 0] <= AMENITY_REACH).any():
        return None
    any_tunnel = distance[in_reach & streets.is_tunnel[line], 0].min(initial=np.inf)

    heading = _heading(points)
    points = points[:1] if heading is None else points
    line, distance, direction = streets.streets.near(points, STREET_REACH)
    possible = distance[:, 0] <= STREET_REACH
    if heading is not None:
        possible &= np.abs(direction @ heading) >= _ALONG
    # Streets come in short ways, so the track is fitted to all those of one kind together.
    kinds, tunnels = streets.kinds[line], streets.is_tunnel[line]
    misfit = {}
    for kind, is_tunnel in set(
        zip(kinds[possible].tolist(), tunnels[possible].tolist(), strict=True)
    ):
        gaps = distance[(kinds == kind) & (tunnels == is_tunnel)].min(axis=0)
        misfit[kind, is_tunnel] = gaps.clip(max=STREET_REACH).mean() + gaps[0] / len(points)
    street, is_tunnel = min(sorted(misfit), key=misfit.__getitem__, default=(None, False))
    return Surroundings(
        street=street,
        rivals={kind for kind, _ in misfit},
        tunnel=distance[possible & tunnels, 0].min(initial=np.inf),
        is_street_a_tunnel=is_tunnel,
        any_tunnel=any_tunnel,
        fuel=streets.fuel.distance(track[0], AMENITY_REACH),
        parking=streets.parking.distance(track[0], AMENITY_REACH),
        is_tracked=heading is not None,
    )


def _heading(points: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The line that the track follows at the image, if the camera was moving."""
    offsets = points - points[0]
    lengths = np.linalg.norm(offsets, axis=1)
    if lengths.max() < _SHORTEST_TRACK:
        return None
    near = offsets[lengths <= max(_NEARBY, lengths[lengths >= _SHORTEST_TRACK].min())]
    return np.linalg.svd(near - near.mean(axis=0))[2][0]


def _tracks(dataset: Dataset) -> dict[int, NDArray[np.float64]]:
    """For each row with a place. The track is the sensors', or else that of the clip's frames."""
    images, place = dataset.images.with_row_index("#row"), ["latitude", "longitude"]
    if not set(place) <= set(images.columns) - set(dataset.attributes):
        return {}
    images = images.filter(pl.all_horizontal(pl.col(place).is_finite()))
    images = images.filter(pl.any_horizontal(pl.col(place) != 0))  # both are 0 without a fix
    rows, places = images["#row"].to_list(), images.select(place).to_numpy().astype(float)
    around = _neighbours(images, places) if "time" not in dataset.attributes else {}
    if set(ROUTE) <= set(images.columns):
        routes = enumerate(images.select(ROUTE).iter_rows())
        around |= {at: np.array(route).T for at, route in routes if route[0]}
    tracks = {}
    for at, row in enumerate(rows):
        others = around.get(at, places[:0])
        tracks[row] = np.vstack([places[at], others[:: len(others) // _MOST_TRACK_POINTS + 1]])
    return tracks


def _neighbours(
    images: pl.DataFrame, places: NDArray[np.float64]
) -> dict[int, NDArray[np.float64]]:
    if "time" not in images.columns:
        return {}
    clip = pl.coalesce(name for name in ("sequence", "group") if name in images.columns)
    frames = images.select(clip=clip, ms=pl.col("time").dt.epoch("ms")).with_row_index("at")
    clips = frames.drop_nulls().sort("ms", maintain_order=True).group_by("clip").agg("at", "ms")
    found: dict[int, NDArray[np.float64]] = {}
    for _, members, times in clips.iter_rows():
        ms, path, reach = np.array(times), places[members], 1000 * ROUTE_SECONDS
        spans = zip(ms.searchsorted(ms - reach), ms.searchsorted(ms + reach, "right"), strict=True)
        found |= {at: path[start:end] for at, (start, end) in zip(members, spans, strict=True)}
    return found


def _findings(
    dataset: Dataset, labels: Labels, mapped: dict[int, Surroundings]
) -> Iterator[Relabel]:
    names = dataset.images["image"].to_list()
    for row, around in mapped.items():
        if (old := labels.values[row]) is None:
            continue
        if verdicts := list(_rules(str(labels.meanings[row]), around, labels.has(CITY))):
            confidence, rule, new, evidence = max(verdicts, key=lambda verdict: verdict[0])
            yield Relabel(
                rule=rule,
                reason=f"It is labelled '{old}', but on the map {evidence}.",
                confidence=float(confidence),
                image=names[row],
                attribute=labels.attribute,
                old=old,
                new=new and labels.spelt(new),
            )


def _rules(
    said: str, around: Surroundings, has_city: bool
) -> Iterator[tuple[float, str, str | None, str]]:
    """Each rule that fires: its confidence, its name, the scene that it offers and why."""
    street, fuel, parking = around.street, around.fuel, around.parking
    was = "the track runs along" if around.is_tracked else "it was taken on"
    if said != TUNNEL and around.tunnel <= STREET_REACH:  # Table 8
        # A street above the tunnel may be where the camera was.
        sureness = 0.4 + 0.3 * around.is_street_a_tunnel + 0.1 * around.is_tracked
        evidence = f"there is a road tunnel {around.tunnel:.0f} m away"
        yield sureness - around.tunnel / 200, "tunnel on the map", TUNNEL, evidence
    if said in (UNDEFINED, PARKING) and street == "service" and fuel <= AMENITY_REACH:  # Table 7
        evidence = f"{was} a service road, {fuel:.0f} m from a gas station"
        sureness = 0.2 + 0.5 * _closeness(fuel) - 0.1 * (parking < fuel)
        yield sureness, "gas station on the map", GAS_STATION, evidence
    is_borne_out = {TUNNEL: around.tunnel <= STREET_REACH, GAS_STATION: fuel <= parking}
    may_be_parking = said in (UNDEFINED, TUNNEL, GAS_STATION) and not is_borne_out.get(said)
    if may_be_parking and parking <= AMENITY_REACH:  # Table 9
        sureness = 0.1 + 0.4 * _closeness(parking) + 0.1 * (street in ("service", None))
        yield sureness, "parking on the map", PARKING, f"there is parking {parking:.0f} m away"

    # Table 10. Where the labels have city streets, most main roads are such, and tell nothing.
    highways = {*FAST_ROADS, *(() if has_city else MAIN_ROADS)}
    on = None
    if around.rivals and around.rivals <= highways:
        on = HIGHWAY
    elif around.rivals == {"residential"}:
        on = RESIDENTIAL
    if (said, on) in ((RESIDENTIAL, HIGHWAY), (CITY, HIGHWAY), (HIGHWAY, RESIDENTIAL)):
        sureness = (0.3 if said == CITY or street in MAIN_ROADS else 0.6) + 0.1 * around.is_tracked
        if said != CITY or street == "motorway":  # trunk roads run through cities too
            yield sureness, "street on the map", on, f"{was} a {street} road"
    nearest = {TUNNEL: around.any_tunnel, GAS_STATION: fuel, PARKING: parking}
    if nearest.get(said, 0) > AMENITY_REACH:
        sureness = 0.05 if around.street is None else 0.09
        yield sureness, "not on the map", on, f"there is no {said} within {AMENITY_REACH} m"


def _closeness(metres: float) -> float:
    return 1 / (1 + (metres / 40) ** 2)
