"""What all pages share: sections from templates, in one HTML file with no network or script."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from boxsift.dataset.problems import counted
from boxsift.report import effects, gallery, numbers, paths, style
from boxsift.sampling.balancing import TOLERANCE

_LONGEST_NAME, _LONGEST_TEXT = 80, 600


@dataclass(frozen=True)
class Section:
    id: str
    heading: str
    html: Markup
    css: Markup  # what it needs beyond the shared styles


def section(name: str, heading: str, root: Path, /, **values: Any) -> Section:
    """From `templates/NAME.html` and, if there is one, `NAME.css`. `root` is the dataset's."""
    templates = environment(root)
    html = templates.get_template(f"{name}.html").render(values)
    css = templates.select_template([f"{name}.css", templates.from_string("")]).render()
    return Section(name, heading, Markup(html), Markup(css))


def page(command: str, title: str, facts: str, root: Path, sections: Sequence[Section]) -> str:
    """`facts` is a line under the title."""
    frame = environment(root).get_template("frame.html")
    return frame.render(command=command, title=title, facts=facts, sections=sections)


@lru_cache(maxsize=4)
def environment(root: Path) -> Environment:
    environment = Environment(
        loader=PackageLoader("boxsift.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"style": style, "gallery": gallery, "tolerance": TOLERANCE}
    # Whatever a user wrote goes through `name`, `text` or `file`, which bound its length.
    environment.filters |= {
        "name": lru_cache(None)(partial(style.label, length=_LONGEST_NAME)),
        "text": lambda text: style.label(paths.without_folders(text, root), _LONGEST_TEXT),
        "file": lambda path: style.label(paths.file_name(path, root), 2 * _LONGEST_NAME),
        "counted": counted,
        "shade": effects.shade,
        "by_attribute": effects.by_attribute,
        "points": numbers.points,
        "plain": numbers.plain,
        "interval": numbers.interval,
        "percent": numbers.percent,
        "p_value": numbers.p_value,
        "thousands": numbers.thousands,
    }
    return environment
