"""Attributes that are spelt in file names."""

import re
from typing import NamedTuple

import polars as pl

from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.attributes import typed_columns, with_columns
from boxsift.formats.spreadsheet import column_name
from boxsift.wording import counted

_EXAMPLE = "such as '{night}_{altitude}_*'"
_PIECES = re.compile(r"\{([^{}]*)\}|(\*)|([^{}*]+|.)")


class _Field(NamedTuple):
    name: str
    meanings: dict[str, str]  # by code, in lower case


def add_name_attributes(dataset: Dataset, pattern: str) -> Dataset:
    """`pattern` is a template of `{attribute}` and `*`, or a regular expression with named groups.

    A template must fit the whole file name, with or without its suffix; with `/` it takes in
    folders too. `{attribute:0=day,1=night}` gives codes names.
    A regular expression is searched for in the name, then in the path.
    """
    paths = dataset.images["image"]
    is_regex = bool(re.search(r"\(\?P?<\w", pattern))
    regex, fields = (pattern, []) if is_regex else _template(pattern)
    files = paths.str.replace(r"^.*/", "")
    tries = [files.str.replace(r"\.[A-Za-z]\w{1,3}$", ""), files, paths] if is_regex else [paths]
    try:
        # Polars matches in linear time, whatever the pattern.
        best = max(tries, key=lambda texts: int(texts.str.contains(regex).sum()))
        texts = best.str.extract_groups(regex).struct.unnest()
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().rpartition("error: ")[2].partition("\n")[0]
        raise BoxsiftError(f"The name pattern {pattern!r} is not valid: {cause}.") from error
    if fields:
        texts = pl.DataFrame(map(_decoded, texts, fields))
    texts = pl.DataFrame(c.replace("", None) for c in texts if fields or not c.name.isdigit())
    unmatched = paths.filter(~best.str.contains(regex))
    if len(unmatched) == len(paths) > 0:
        raise BoxsiftError(f"The name pattern {pattern!r} fits no image, such as {paths[0]}.")
    columns, attributes, problems = typed_columns(texts, f"The name pattern {pattern!r}")
    if len(unmatched):
        message = f"{counted(len(unmatched), 'image')} that the name pattern does not fit"
        problems.append(Problem(".", f"{message} (first: {unmatched[0]})"))
    if fields and fields[-1].name in attributes:
        problems += _overrun(pattern, texts[fields[-1].name].drop_nulls())
    return with_columns(dataset, columns, attributes, problems)


def _template(pattern: str) -> tuple[str, list[_Field]]:
    regex, fields = "", []
    for braced, star, text in _PIECES.findall(pattern.replace("\\", "/")):
        if text:
            regex += pl.escape_regex(text)
        elif star or not braced.strip("_ "):
            regex += "[^/]*?"
        else:
            fields.append(_field(braced, pattern))
            regex += "([^/]+?)"
    if not fields or len({field.name for field in fields}) < len(fields):
        raise BoxsiftError(
            f"The name pattern {pattern!r} must name each attribute once, in braces, {_EXAMPLE}."
        )
    return rf"(?i)(?:^|/){regex}(?:\.[a-z]\w{{1,3}})?$", fields


def _field(braced: str, pattern: str) -> _Field:
    if "=" not in braced:
        return _Field(column_name(braced.strip()), {})
    name, _, codes = braced.partition(":")
    pairs = [[part.strip() for part in pair.split("=")] for pair in codes.split(",")]
    if not name.strip() or any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise BoxsiftError(
            f"The name pattern {pattern!r}: write the codes of {{{braced}}} as in "
            "'{timeofday:0=day,1=night}'."
        )
    return _Field(column_name(name.strip()), {code.lower(): meaning for code, meaning in pairs})


def _decoded(codes: pl.Series, field: _Field) -> pl.Series:
    """A code that was given no name stays as it is."""
    if field.meanings:
        codes = codes.str.to_lowercase().replace_strict(field.meanings, default=codes)
    return codes.rename(field.name)


def _overrun(pattern: str, values: pl.Series) -> list[Problem]:
    """A template that ends too soon leaves the rest of each name to its last attribute."""
    ending = re.search(r"([_. -])\{[^{}]*\}$", pattern)
    if not ending or values.n_unique() <= max(1, len(values) / 2):
        return []
    if not values.str.contains(ending[1], literal=True).all():
        return []
    message = f"`{values.name}` holds the rest of each name, such as {values[0]!r}"
    return [Problem(".", f"{message}: to leave that out, end the pattern with {ending[1]}*")]
