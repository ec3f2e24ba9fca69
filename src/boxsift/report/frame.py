"""What all pages share: sections from templates, in one HTML file with no network or script."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from boxsift.analyses.confirming.agreement import AGREEMENT
from boxsift.report import numbers, paths, sentences, style
from boxsift.report.text import fitted, label, shortened
from boxsift.wording import counted


@dataclass(frozen=True)
class Section:
    id: str
    heading: str
    html: Markup
    css: Markup  # what it needs beyond the shared styles
    trainer: str | None  # that its effects come from


def section(
    name: str, heading: str, root: Path, /, *, trainer: str | None = None, **values: Any
) -> Section:
    """From `templates/NAME.html` and, if there is one, `NAME.css`. `root` is the dataset's."""
    templates = environment(root)
    html = templates.get_template(f"{name}.html").render(values)
    sheet = style.TOKENS.with_name(f"{name}.css")
    css = sheet.read_text("utf-8") if sheet.exists() else ""
    return Section(name, heading, Markup(html), Markup(css), trainer)


def page(command: str, title: str, facts: str, root: Path, sections: Sequence[Section]) -> str:
    """`facts` is a line under the title. If a section rests on the probe, the page says so once."""
    frame = environment(root).get_template("frame.html")
    agreement = AGREEMENT if any(each.trainer == "probe" for each in sections) else None
    return frame.render(
        command=command, title=title, facts=facts, sections=sections, agreement=agreement
    )


@lru_cache(maxsize=4)
def environment(root: Path) -> Environment:
    def bounded(text: str) -> str:
        return shortened(paths.without_folders(text, root))

    environment = Environment(
        loader=PackageLoader("boxsift.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["colours"] = style.COLOURS
    # Whatever a user wrote goes through one of the first five, which bound its length.
    environment.filters |= {
        "name": lru_cache(4096)(label),
        "fitted": fitted,
        "file": lambda path, length=160: label(paths.file_name(path, root), length),
        "text": lambda text: sentences.sentence(bounded(text)),
        "instruction": lambda text: sentences.instruction(bounded(text)),
        "counted": counted,
        "points": numbers.points,
        "plain": numbers.plain,
        "interval": numbers.interval,
        "percent": numbers.percent,
        "p_value": numbers.p_value,
        "thousands": numbers.thousands,
        "figure": numbers.figure,
        "signed": numbers.signed,
    }
    return environment
