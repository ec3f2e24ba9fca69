"""Reads the label map that the user gives: a built-in name, a CSV, YAML or JSON file, or a dict."""

from collections.abc import Collection, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from boxsift import limits
from boxsift.analyses.pooling.label_map import ANY, LabelMap, key, rule_key, vehicle_map
from boxsift.errors import BoxsiftError
from boxsift.formats.json_files import read_json
from boxsift.formats.spreadsheet import LINE, find_column, read_table
from boxsift.formats.texts import read_text
from boxsift.formats.yaml_files import parse_yaml

MapChoice = str | PathLike[str] | Mapping[str, Any] | None
_Rule = tuple[str, str | None, str, str | None]  # place, source, class, pooled class
_FROM = (
    "from", "class", "old", "old name", "old class", "original", "source class", "label", "name",
    "source",
)  # fmt: skip
_TO = (
    "to", "new", "new name", "new class", "pooled", "pooled class", "target", "target class",
    "becomes", "mapped",
)  # fmt: skip
_NOTHING = ("", "-", "~", "null", "none", "drop")


def read_map(
    choice: MapChoice, sources: Collection[str], classes: Collection[str] = ()
) -> LabelMap:
    """The rules that `choice` stands for. Without one, every class keeps its name.

    `classes` are those of the sources: a word such as `drop` means the class where there is one.
    """
    if choice is None:
        return {ANY: ANY}
    if isinstance(choice, str) and choice.lower() in ("vehicle", "vehicles"):
        return vehicle_map()
    rules = _nested_rules(choice, "The map") if isinstance(choice, Mapping) else _file_rules(choice)
    return _collect(rules, sources, set(_NOTHING) - set(map(key, classes)) | {""})


def _file_rules(file: str | PathLike[str]) -> Iterator[_Rule]:
    path = Path(file).expanduser()
    if not path.is_file():
        raise BoxsiftError(f"--map {path}: no such file. The one built-in map is `vehicle`.")
    limits.SETTINGS_BYTES.check(path.stat().st_size, path)
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return _table_rules(path)
    is_json = path.suffix.lower() == ".json"
    content = read_json(path, object) if is_json else parse_yaml(path, read_text(path))
    if not isinstance(content, dict):
        raise BoxsiftError(f"{path}: expected entries such as `van: car` or `car: [van, taxi]`.")
    return _nested_rules(content, str(path))


def _table_rules(path: Path) -> Iterator[_Rule]:
    def is_header(cells: Collection[str]) -> bool:
        return bool(find_column(cells, *_FROM) and find_column(cells, *_TO))

    table = read_table(path, header=False, is_header=is_header, lines=True)
    if is_header([cell or "" for cell in table.drop(LINE).row(0)]):
        table = read_table(path, is_header=is_header, lines=True)
        old, new = find_column(table.columns, *_FROM), find_column(table.columns, *_TO)
        source = find_column(set(table.columns) - {old}, "source", "dataset")
    elif set(table.columns) == {LINE, "column_1", "column_2"}:
        old, new, source = "column_1", "column_2", None
    else:
        raise BoxsiftError(
            f"{path}, line {table[0, LINE]}: expected the columns `from` and `to`, and perhaps "
            "`source`, or two columns without a header."
        )
    for row in table.iter_rows(named=True):
        place = f"{path}, line {row[LINE]}"
        if not row[str(old)]:
            raise BoxsiftError(f"{place}: the class to map from is missing.")
        yield place, row.get(source or ""), row[str(old)], row[str(new)]


def _nested_rules(entries: Mapping[str, Any], place: str, source: str = "") -> Iterator[_Rule]:
    """`van: car`, or `car: [van, taxi]`, or either under the name of a source."""
    for name, value in entries.items():
        if isinstance(value, Mapping) and not source:
            yield from _nested_rules(value, place, str(name))
        elif value is None or isinstance(value, str):
            yield place, source, str(name), value
        elif isinstance(value, list | tuple) and all(isinstance(old, str | int) for old in value):
            yield from ((place, source, str(old), str(name)) for old in value)
        else:
            raise BoxsiftError(f"{place}: {name!r} must map to a class name or a list of them.")


def _collect(rules: Iterator[_Rule], sources: Collection[str], nothing: set[str]) -> LabelMap:
    by_key = {name.casefold(): name for name in sources}
    collected: LabelMap = {}
    for place, source, name, pooled in rules:
        if source and source != ANY and source.casefold() not in by_key:
            raise BoxsiftError(f"{place}: no source is called {source!r}: {', '.join(sources)}.")
        pooled = None if (pooled or "").strip().casefold() in nothing else str(pooled).strip()
        earlier = collected.setdefault(
            rule_key(name, by_key.get((source or "").casefold())), pooled
        )
        if key(earlier or "") != key(pooled or ""):
            raise BoxsiftError(f"{place}: {name!r} is mapped to both {earlier!r} and {pooled!r}.")
    return collected
