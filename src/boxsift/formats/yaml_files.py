"""Parses YAML that may come from anywhere."""

from typing import Any

from boxsift import limits
from boxsift.errors import BoxsiftError


def parse_yaml(place: object, text: str) -> Any:
    """Lists, mappings and text: a class called `no` or `010` stays so, and nothing is run."""
    import yaml

    try:
        content = yaml.load(text, yaml.BaseLoader)
        size = _size(content, {}, 1)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise BoxsiftError(f"{place}{line}: broken YAML: {cause}.") from error
    except (ValueError, OverflowError) as error:
        raise BoxsiftError(f"{place}: broken YAML: it has a bad escape.") from error
    except RecursionError as error:
        raise limits.NESTING.error(place) from error
    limits.SETTINGS_BYTES.check(size, f"{place}, with its aliases written out")
    return content


def _size(value: Any, known: dict[int, int], depth: int) -> int:
    """About the characters that a value would take without aliases, which share one object."""
    if not isinstance(value, list | dict):
        return len(value or "") + 1
    if depth > limits.NESTING.most:
        raise RecursionError
    if id(value) not in known:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_size(part, known, depth + 1) for part in parts)
    return known[id(value)]
