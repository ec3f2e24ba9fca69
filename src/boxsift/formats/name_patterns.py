"""Attributes that are spelt in file names."""

import re

import polars as pl

from boxsift.dataset.model import Dataset, Problem
from boxsift.dataset.problems import counted
from boxsift.errors import BoxsiftError
from boxsift.formats.attributes import typed_columns, with_columns
from boxsift.formats.spreadsheet import column_name

_EXAMPLE = "such as '{night}_{altitude}_*'"
_PIECES = re.compile(r"\{([^{}]*)\}|(\*)|([^{}*]+|.)")


def add_name_attributes(dataset: Dataset, pattern: str) -> Dataset:
    """`pattern` is a template of `{attribute}` and `*`, or a regular expression with named groups.

    A template must fit the whole file name, with or without its suffix; with `/` it takes in
    folders too. A regular expression is searched for in the name, then in the path.
    """
    paths = dataset.images["image"]
    is_regex = bool(re.search(r"\(\?P?<\w", pattern))
    regex, names = (pattern, None) if is_regex else _template(pattern)
    files = paths.str.replace(r"^.*/", "")
    tries = [files.str.replace(r"\.[A-Za-z]\w{1,3}$", ""), files, paths] if is_regex else [paths]
    try:
        # Polars matches in linear time, whatever the pattern.
        best = max(tries, key=lambda texts: int(texts.str.contains(regex).sum()))
        texts = best.str.extract_groups(regex).struct.unnest()
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().rpartition("error: ")[2].partition("\n")[0]
        raise BoxsiftError(f"The name pattern {pattern!r} is not valid: {cause}.") from error
    if names:
        texts.columns = names
    texts = pl.DataFrame(c.replace("", None) for c in texts if names or not c.name.isdigit())
    unmatched = paths.filter(~best.str.contains(regex))
    if len(unmatched) == len(paths) > 0:
        raise BoxsiftError(f"The name pattern {pattern!r} fits no image, such as {paths[0]}.")
    columns, attributes, problems = typed_columns(texts, f"The name pattern {pattern!r}")
    if len(unmatched):
        message = f"{counted(len(unmatched), 'image')} that the name pattern does not fit"
        problems.append(Problem(".", f"{message} (first: {unmatched[0]})"))
    return with_columns(dataset, columns, attributes, problems)


def _template(pattern: str) -> tuple[str, list[str]]:
    regex, names = "", []
    for name, star, text in _PIECES.findall(pattern.replace("\\", "/")):
        if text:
            regex += pl.escape_regex(text)
        elif star or not name.strip("_ "):
            regex += "[^/]*?"
        else:
            names.append(column_name(name.strip()))
            regex += "([^/]+?)"
    if not names or len(set(names)) < len(names):
        raise BoxsiftError(
            f"The name pattern {pattern!r} must name each attribute once, in braces, {_EXAMPLE}."
        )
    return rf"(?i)(?:^|/){regex}(?:\.[a-z]\w{{1,3}})?$", names
