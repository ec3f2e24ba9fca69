"""Parses YAML that may come from anywhere."""

from typing import TYPE_CHECKING, Any

from boxsift import limits
from boxsift.errors import BoxsiftError

if TYPE_CHECKING:
    from yaml import Node


def parse_yaml(place: object, text: str, *, last_key_wins: bool = False) -> Any:
    """Lists, mappings and text: a class called `no` or `010` stays so, and nothing is run."""
    import yaml

    sizes: dict[Node, int] = {}

    def size(node: "Node", depth: int) -> int:
        """About the characters that it would take without aliases, which share one node."""
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1
        if depth > limits.NESTING.most:
            raise RecursionError
        if node not in sizes:
            parts = node.value
            if isinstance(node, yaml.MappingNode):
                parts = [part for pair in node.value for part in pair]
                if not last_key_wins:
                    _refuse_repeats(place, parts[::2])
            sizes[node] = 1 + sum(size(part, depth + 1) for part in parts)
        return sizes[node]

    try:
        loader = yaml.BaseLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        limits.SETTINGS_BYTES.check(size(root, 1), f"{place}, with its aliases written out")
        return loader.construct_document(root)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise BoxsiftError(f"{place}{line}: broken YAML: {cause}.") from error
    except (ValueError, OverflowError) as error:
        raise BoxsiftError(f"{place}: broken YAML: it has a bad escape.") from error
    except RecursionError as error:
        raise limits.NESTING.error(place) from error


def _refuse_repeats(place: object, keys: "list[Node]") -> None:
    """PyYAML would keep the last entry and say nothing."""
    first: dict[str, Node] = {}
    for key in keys:
        if isinstance(key.value, str) and first.setdefault(key.value, key) is not key:
            raise BoxsiftError(
                f"{place}, line {key.start_mark.line + 1}: {key.value!r} is given twice. "
                "Join the two entries."
            )
