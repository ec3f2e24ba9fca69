"""The streets and amenities round some places, from an OpenStreetMap extract on this machine."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxsift.errors import BoxsiftError
from boxsift.experiments.places import in_space

Points = NDArray[np.float64]

FAST_ROADS = ("motorway", "trunk")
MAIN_ROADS = ("primary", "secondary", "tertiary")
STREETS = (*FAST_ROADS, *MAIN_ROADS, "residential", "living_street", "unclassified", "service")
FUEL, PARKING = ("fuel", "charging_station"), ("parking", "parking_space", "parking_entrance")
_TUNNELS = ("yes", "avalanche_protector")
_PIECE = 20  # metres; longer segments are cut, so that their middles find them
_CELL = 0.2  # degrees; what starts more than a cell from every image is not kept


class Lines:
    """Numbered lines of latitudes and longitudes. A point is one too. A ring has an inside."""

    def __init__(self, lines: list[Points]) -> None:
        from scipy.spatial import KDTree

        self._lines = lines = [line if len(line) > 1 else line[[0, 0]] for line in lines]
        none = [np.empty((0, 2))]
        starts = in_space(np.concatenate([line[:-1] for line in lines] + none))
        steps = in_space(np.concatenate([line[1:] for line in lines] + none)) - starts
        line = np.repeat(np.arange(len(lines)), [len(line) - 1 for line in lines] or 0)
        cuts = (np.linalg.norm(steps, axis=1) // _PIECE).astype(int) + 1
        whole = np.repeat(np.arange(len(cuts)), cuts)
        place = np.arange(len(whole)) - (np.cumsum(cuts) - cuts)[whole]
        self._steps, self._line = (steps / cuts[:, None])[whole], line[whole]
        self._starts = starts[whole] + place[:, None] * self._steps
        self._tree = KDTree(self._starts + self._steps / 2)

    def near(self, points: Points, reach: float) -> tuple[NDArray[np.int64], Points, Points]:
        """The pieces near the points: each one's line, distance from each point, and direction."""
        found = self._tree.query_ball_point(points, reach + _PIECE / 2)
        pieces = np.unique(np.concatenate(found)).astype(int)
        steps, offsets = self._steps[pieces], points[:, None] - self._starts[pieces]
        lengths = np.linalg.norm(steps, axis=1).clip(1e-6)
        along = ((offsets * steps).sum(axis=2) / lengths**2).clip(0, 1)
        distances = np.linalg.norm(offsets - along[..., None] * steps, axis=2)
        return self._line[pieces], distances.T, steps / lengths[:, None]

    def distance(self, place: Points, reach: float) -> float:
        """Metres from a latitude and longitude: 0 inside a ring, and infinite past `reach`."""
        lines, distances, _ = self.near(in_space(place[None]), reach)
        if any(_encloses(self._lines[line], place) for line in set(lines.tolist())):
            return 0.0
        nearest = float(distances.min(initial=np.inf))
        return nearest if nearest <= reach else np.inf


def _encloses(ring: Points, place: Points) -> bool:
    if len(ring) < 4 or (ring[0] != ring[-1]).any():
        return False
    corners = (ring - place) @ [1, 1j]
    return bool(abs(np.angle(corners[1:] * corners[:-1].conj()).sum()) > np.pi)


class StreetMap:
    """`kinds` and `is_tunnel` have an entry for each of `streets`. Nothing uses the network."""

    def __init__(self, path: Path, places: Points) -> None:
        centres = set(map(tuple, (places // _CELL).astype(int).tolist()))
        around = list(product((-1, 0, 1), repeat=2))
        cells = {_cell(north + up, east + right) for north, east in centres for up, right in around}
        lines: dict[str, list[Points]] = {"street": [], "fuel": [], "parking": []}
        kinds, tunnels = [], []
        for thing, nodes in _things(path):
            for line in _located(nodes, cells):
                tags = thing.tags
                kind = tags.get("highway", "").removesuffix("_link")
                if thing.is_way() and kind in STREETS:
                    lines["street"].append(line)
                    kinds.append(kind)
                    tunnels.append(tags.get("tunnel") in _TUNNELS)
                if (amenity := tags.get("amenity")) in FUEL + PARKING:
                    lines["fuel" if amenity in FUEL else "parking"].append(line)
        self.streets, self.fuel, self.parking = map(Lines, lines.values())
        self.kinds, self.is_tunnel = np.array(kinds, str), np.array(tunnels, bool)


def check_extract(path: Path) -> None:
    """Refuse what cannot be read, before any long work."""
    try:
        import osmium  # noqa: F401
    except ImportError as error:
        raise BoxsiftError("--osm needs pyosmium. Install it with: pip install osmium") from error
    if not path.is_file():
        raise BoxsiftError(f"--osm: there is no file {path}. Give a local .osm.pbf extract.")


def _things(path: Path) -> Iterator[tuple[Any, Iterable[Any]]]:
    """Each tagged point, way and outer ring, with its nodes."""
    check_extract(path)
    import osmium
    from osmium.filter import TagFilter

    amenities = [("amenity", value) for value in FUEL + PARKING]
    streets = [("highway", kind + link) for kind in STREETS for link in ("", "_link")]
    try:
        # An absolute path, because libosmium downloads a name that starts like a URL.
        file = osmium.io.File(str(path.absolute()), "".join(path.suffixes[-2:]).lower())
        reader = osmium.FileProcessor(file).with_areas(TagFilter(*amenities))
        for thing in reader.with_filter(TagFilter(*amenities, *streets)):
            if isinstance(thing, osmium.osm.Node):
                yield thing, [thing]
            elif isinstance(thing, osmium.osm.Way):
                yield thing, thing.nodes
            elif isinstance(thing, osmium.osm.Area) and not thing.from_way():
                yield from ((thing, ring) for ring in thing.outer_rings())
    except RuntimeError as error:
        raise BoxsiftError(
            f"{path} cannot be read as an OpenStreetMap extract ({error}). Give a whole .osm.pbf "
            "or .osm file."
        ) from error


def _cell(north: float, east: float) -> tuple[float, float]:
    return north, east % round(360 / _CELL)


def _located(nodes: Iterable[Any], cells: set[tuple[float, float]]) -> list[Points]:
    """The runs of nodes that have a place: an extract's edge cuts ways."""
    runs: list[list[tuple[float, float]]] = [[]]
    for node in nodes:
        place = node.location
        if not place.valid():
            runs.append([])
        elif runs[-1] or _cell(place.lat // _CELL, place.lon // _CELL) in cells:
            runs[-1].append((place.lat, place.lon))
        else:
            break
    return [np.array(run) for run in runs if run]
