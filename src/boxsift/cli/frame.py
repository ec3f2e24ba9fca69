"""Turns plain functions into commands, and every failure into a message and an exit code."""

import atexit
import functools
import gc
import inspect
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn, get_args

import typer

from boxsift.analyses.result import Result
from boxsift.cli.options import READING, Json
from boxsift.cli.printing import print_json, print_tables
from boxsift.errors import BoxsiftError
from boxsift.report.text import printable

BAD_INPUT, OWN_FAULT, CHECK_FAILED, INTERRUPTED = 2, 1, 1, 130


def build_app(commands: Sequence[str]) -> typer.Typer:
    """An app with the function `boxsift.cli.NAME.NAME` for each name."""
    # Plain help fits 80 columns, where Rich's boxes leave a third of them for the text.
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False,
        rich_markup_mode=None, context_settings={"max_content_width": 100},
    )  # fmt: skip
    app.callback()(_root)
    for name in commands:
        function = getattr(import_module(f"boxsift.cli.{name}"), name)
        app.command(name, short_help=function.__doc__.split("\n\n")[0])(as_command(function))
    return app


def as_command(function: Callable[..., Result]) -> Callable[..., None]:
    """Add `--json`, put the shared options in place of `**options`, and print the result.

    Those are the reading options, and any that the annotation of `**options` carries. One that is
    not given is not passed on, so that its default stands in the library alone. A result whose
    `failed` is true ends the command with 1.
    """

    @functools.wraps(function)
    def command(*, json: bool, **arguments: Any) -> None:
        given = {
            name: value
            for name, value in arguments.items()
            if name in declared or value is not None
        }
        result = function(**given)
        (print_json if json else print_tables)(result)
        if getattr(result, "failed", None):
            raise typer.Exit(CHECK_FAILED)

    def option(name: str, annotation: Any, default: Any) -> inspect.Parameter:
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, kind, annotation=annotation, default=default)

    declared = inspect.signature(function, eval_str=True).parameters
    parameters = [each for each in declared.values() if each.kind is not each.VAR_KEYWORD]
    parameters.append(option("json", Json, False))
    for each in declared.values():
        if each.kind is each.VAR_KEYWORD:
            shared = dict(*get_args(each.annotation)[1:]) | READING
            parameters += [
                option(name, shared[name], None) for name in shared if name not in declared
            ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def run(app: typer.Typer, arguments: Sequence[str] | None) -> None:
    """Run the app. No traceback reaches the user unless `BOXSIFT_DEBUG` is set."""
    if arguments is None:  # the process is ours
        # The collector would keep visiting the libraries' objects as they load, and again at exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Being told to stop then tidies up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # On Windows the `*` of a query or a name pattern would otherwise expand to file names.
        app(arguments, prog_name="boxsift", windows_expand_args=False)
    except SystemExit:
        raise
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BaseException as error:  # a panic in a Rust library is no `Exception`
        if os.environ.get("BOXSIFT_DEBUG"):
            raise
        _fail(error)


def _fail(error: BaseException) -> NoReturn:
    code, message = BAD_INPUT, str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    elif isinstance(error, MemoryError):
        message = (
            "Out of memory. Close other programs, or use fewer images with --split or --where."
        )
    elif not isinstance(error, BoxsiftError | OSError):
        code = OWN_FAULT
        message = (
            f"This is a fault in boxsift ({type(error).__name__}: {error}). "
            "Please report it, with what the same command prints when BOXSIFT_DEBUG=1 is set."
        )
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(code)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("boxsift", version("boxsift"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure which data an object detector needs."""
