"""The one exception that stands for bad input, and its two kinds."""

import os
import traceback


class BoxsiftError(Exception):
    """Something the user can fix. The message names the file, the place, the cause and the cure."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of a traceback."""
        if os.environ.get("BOXSIFT_DEBUG"):
            return traceback.format_exception(self)
        return [f"{type(self).__name__}: {self}"]


class TrialFailedError(BoxsiftError):
    """One training broke down. The message holds the end of its log, and where the rest is."""


class TooLittleError(BoxsiftError):
    """The data cannot answer this question, though nothing in it or in the options is wrong."""
