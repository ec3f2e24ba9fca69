"""The colours of `tokens.css`, for plots that must also stand alone as files."""

import re
from pathlib import Path

TOKENS = Path(__file__).with_name("templates") / "tokens.css"
COLOURS: dict[str, str] = dict(re.findall(r"--([\w-]+): (#\w{6});", TOKENS.read_text("utf-8")))
# For kinds without an order. The first four differ in lightness too; yellow shows only on a photo.
PALETTE = tuple(
    COLOURS[name] for name in ("blue", "orange", "vermilion", "sky", "green", "purple", "yellow")
)
