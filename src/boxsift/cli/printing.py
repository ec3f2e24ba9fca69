"""Results on stdout, as JSON or as tables."""

import sys

from boxsift.analyses.result import Result
from boxsift.report.text import printable


def print_json(result: Result) -> None:
    """UTF-8 whatever the terminal's encoding. A number that is not finite becomes null."""
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result.to_dict())) + b"\n")
    sys.stdout.buffer.flush()


def print_tables(result: Result) -> None:
    """Each table under its title. All text is literal, never Rich markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def text(words: str, style: str = "") -> Text:
        # A pipe on Windows cannot carry every character.
        carried = printable(words).encode(console.encoding, "backslashreplace")
        return Text(carried.decode(console.encoding), style=style)

    # A pipe has no width, and what reads it wants each row on one line.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    for number, table in enumerate(result.tables()):
        if number:
            console.print()
        console.print(text(table.title, "bold"), soft_wrap=True)
        if table.rows:
            grid = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(table.columns))
            for column, name in enumerate(table.columns):
                numeric = table.holds_figures(column)
                grid.add_column(text(name), justify="right" if numeric else "left", overflow="fold")
            for row in table.rows:
                grid.add_row(*map(text, row))
            console.print(grid)
        for line in table.note.splitlines():
            console.print(text(line), soft_wrap=True)
