"""The one exception that stands for bad input."""


class BoxsiftError(Exception):
    """Something the user can fix. The message names the file, the place, the cause and the cure."""


class TrialFailedError(BoxsiftError):
    """One training broke down. The message holds the end of its log, and where the rest is."""


class TooLittleError(BoxsiftError):
    """The data cannot answer this question, though nothing in it or in the options is wrong."""
