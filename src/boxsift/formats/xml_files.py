"""Parses XML that may come from anywhere."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from boxsift import limits
from boxsift.errors import BoxsiftError
from boxsift.formats.texts import read_bytes

Element: TypeAlias = Any  # lxml's, which is imported only when there is XML to read
_DECLARATION = re.compile(rb"<\?xml[^>]*\?>")


def parse_xml(data: bytes) -> Element:
    """In the encoding that it declares, without namespaces. Raises ValueError with the cause."""
    from lxml import etree

    if b"<!ENTITY" in data:
        raise ValueError("it defines entities, which labels never need")
    data = data.lstrip()
    # Plain text needs no encoding, and .NET declares UTF-16 for what it then saves as UTF-8.
    if (said := _DECLARATION.match(data)) and (data.isascii() or b"utf-16" in said[0].lower()):
        data = data[said.end() :]
    parser, is_too_deep = _tools()
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = " ".join(error.msg.split())
        raise ValueError(limits.NESTING.cause if "Excessive depth" in cause else cause) from error
    if is_too_deep(root):
        raise ValueError(limits.NESTING.cause)
    if root.nsmap:
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


def read_xml(path: Path) -> Element:
    try:
        return parse_xml(read_bytes(path))
    except ValueError as error:
        raise BoxsiftError(f"{path}: cannot read the XML: {error}.") from error


def child(element: Element, tag: str) -> Element | None:
    """`find`, without the time that lxml takes to read a tag as a path."""
    return next(element.iterchildren(tag), None)


def text_of(element: Element, tag: str) -> str | None:
    found = child(element, tag)
    return None if found is None else (found.text or "").strip() or None


def children(element: Element, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each child as its text or as its own children; a repeated one as a list."""
    found: dict[str, list[Any]] = {}
    for each in element:
        if (tag := each.tag) not in skip:
            value = children(each) if len(each) else (each.text or "").strip()
            found.setdefault(tag, []).append(value)
    return {tag: values[0] if len(values) == 1 else values for tag, values in found.items()}


@cache
def _tools() -> tuple[Any, Callable[[Element], bool]]:
    from lxml import etree

    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
    )
    return parser, etree.XPath(f"boolean({'/*' * (limits.NESTING.most + 1)})")
