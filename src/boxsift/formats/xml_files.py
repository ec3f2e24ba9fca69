"""Parses XML that may come from anywhere."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from boxsift.errors import BoxsiftError

MOST_DEPTH = 32


def parse_xml(data: bytes | str) -> Element:
    """Raises ValueError with the cause and its line."""
    if b"<!ENTITY" in data if isinstance(data, bytes) else "<!ENTITY" in data:
        raise ValueError("it defines entities, which labels never need")
    try:
        return fromstring(data.lstrip())
    except (ParseError, LookupError) as error:
        raise ValueError(str(error)) from error


def read_xml(path: Path) -> Element:
    try:
        return parse_xml(path.read_bytes())
    except OSError as error:
        raise BoxsiftError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValueError as error:
        raise BoxsiftError(
            f"{path}: broken XML: {error}. Export or download the file again."
        ) from error


def text_of(element: Element, path: str) -> str | None:
    return (element.findtext(path) or "").strip() or None


def children(element: Element, skip: tuple[str, ...] = (), depth: int = 0) -> dict[str, Any]:
    """Each child as its text or as its own children; a repeated one as a list."""
    if depth > MOST_DEPTH:
        raise ValueError(f"it is nested more than {MOST_DEPTH} deep")
    found: dict[str, list[Any]] = {}
    for child in element:
        if child.tag not in skip:
            value = children(child, (), depth + 1) if len(child) else (child.text or "").strip()
            found.setdefault(child.tag, []).append(value)
    return {tag: values[0] if len(values) == 1 else values for tag, values in found.items()}
