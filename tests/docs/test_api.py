"""docs/api.md, and the examples in docstrings, agree with the code."""

import ast
import dataclasses
import doctest
import inspect
import re
import sys
from pathlib import Path
from typing import get_args

import pytest

import boxsift
from boxsift.analyses.audit import run_audit
from boxsift.analyses.compare import compare_samplers
from boxsift.dataset.model import BOX_SCHEMA, IMAGE_SCHEMA
from boxsift.experiments.lab import LabOptions
from boxsift.formats.loading import ReadOptions

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
SIGNATURES = {
    name: (parameters, returned)
    for name, parameters, returned in re.findall(
        r"(?ms)^```text\n(\w+)\((.*?)\)(?: -> (\w+))?\n```", PAGE
    )
}
# Each table by its first heading, with the names in its first column.
TABLES = {
    title: set(re.findall(r"`(\w+)", "".join(row.split("|")[1] for row in rows.splitlines())))
    for title, rows in re.findall(r"(?m)^\| `?([^|`]+)`? \|.*\n\|[-|]+\n((?:\|.*\n)+)", PAGE)
}
PUBLIC = {name: getattr(boxsift, name) for name in boxsift.__all__}
ERRORS = {"BoxsiftError", "TrialFailedError"}
SHARED = {
    "reading": dict.fromkeys(ReadOptions.__annotations__),
    "training": dict.fromkeys(LabOptions.__annotations__) | {"seed": 0},
}
# Where the keywords that a function passes on have their defaults.
PASSED_TO = {"audit": run_audit, "compare": compare_samplers, "study": boxsift.relevance}
INTERNAL_FIELDS = {"claims", "checks", "digests", "export", "part_of", "source", "unstored"}


def real_defaults(name):
    defaults = {}
    for parameter in inspect.signature(PUBLIC[name]).parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD:
            defaults[parameter.name] = parameter.default
            continue
        inner = inspect.signature(PASSED_TO[name]).parameters if name in PASSED_TO else {}
        for key in get_args(parameter.annotation)[0].__annotations__:
            defaults[key] = inner[key].default if key in inner else None
    return defaults


def documented_signature(name):
    """With the shared options written out."""
    written = re.sub(
        r"\*\*(\w+)",
        lambda shared: ", ".join(f"{key}={value}" for key, value in SHARED[shared[1]].items()),
        SIGNATURES[name][0].replace("data, **", "data, *, **"),
    )
    return inspect.signature(eval(f"lambda {' '.join(written.split())}: None"))


def positional(signature):
    return [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]


def members(kind):
    return {*dir(kind), *(name for base in kind.__mro__ for name in inspect.get_annotations(base))}


def test_every_public_name_is_there_and_no_other():
    assert SIGNATURES.keys() == PUBLIC.keys() - ERRORS - {"Dataset"}
    assert TABLES["Error"] == ERRORS


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_is_the_real_one(name):
    written, real = documented_signature(name), inspect.signature(PUBLIC[name])
    assert {key: p.default for key, p in written.parameters.items()} == real_defaults(name)
    assert positional(written) == positional(real)
    if returned := real.return_annotation:
        assert SIGNATURES[name][1] == returned.__name__


def test_shared_options_and_columns_are_complete():
    assert TABLES["Reading option"] == SHARED["reading"].keys()
    assert TABLES["Training option"] == SHARED["training"].keys()
    assert TABLES["Column of images"] == IMAGE_SCHEMA.keys()
    assert TABLES["Column of boxes"] == BOX_SCHEMA.keys()


@pytest.mark.parametrize("name", [name for name in SIGNATURES if name.islower()])
def test_every_field_of_a_result_is_there(name):
    kind = inspect.signature(PUBLIC[name]).return_annotation
    listed = set().union(*(TABLES.get(base.__name__, ()) for base in kind.__mro__))
    fields = {field.name for field in dataclasses.fields(kind) if field.name[0] != "_"}
    assert not fields - listed - INTERNAL_FIELDS - {"problems", "notes", "confirmations"}


@pytest.mark.parametrize("title", [t for t in TABLES if " " not in t and t != "Error"])
def test_every_member_that_is_listed_exists(title):
    modules = [module for name, module in sys.modules.items() if name.startswith("boxsift.")]
    namesakes = [vars(module)[title] for module in modules if title in vars(module)]
    assert any(TABLES[title] <= members(kind) for kind in namesakes)


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_a_docstrings_example_fits_the_signatures(name):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(PUBLIC[name]))
    called = set()
    for node in ast.walk(ast.parse("".join(example.source for example in examples))):
        if isinstance(node, ast.Call) and (callee := getattr(node.func, "id", "")) in SIGNATURES:
            documented_signature(callee).bind(*node.args, **{k.arg: k for k in node.keywords})
            called.add(callee)
        if isinstance(node, ast.Attribute) and isinstance(call := node.value, ast.Call):
            function = PUBLIC.get(getattr(call.func, "id", ""))
            assert not function or node.attr in members(function.__annotations__["return"])
    assert name in called
