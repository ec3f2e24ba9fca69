"""Sets the plain sentences of results as HTML."""

import re

from markupsafe import Markup

from boxsift.analyses.result import as_html

_OPTION = re.compile(r"(?<![^\s(])--[a-z][a-z-]*")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d+\.\d[ ),.])")
_INTERVAL = re.compile(r"\((?:95% interval )?[+−]?[\d.]+%? to [+−]?[\d.]+%?\)")
_AFTER_THE_ACTION = re.compile(r"(?<=[:.])(?= )")


def sentence(text: str) -> Markup:
    """With options as code, true minus signs, and no line break within an interval."""
    html = _MINUS.sub("−", as_html(text))
    html = _INTERVAL.sub(r'<span class="whole">\g<0></span>', html)
    return Markup(_OPTION.sub(r"<code>\g<0></code>", html))


def instruction(text: str) -> Markup:
    """Advice reads `Do this: because of that`. What to do stands out."""
    action, *reason = _AFTER_THE_ACTION.split(text, maxsplit=1)
    return Markup("<strong>{}</strong>{}").format(sentence(action), sentence("".join(reason)))
