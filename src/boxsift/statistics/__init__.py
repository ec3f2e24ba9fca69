"""Pure functions on arrays: matching, average precision, tests and intervals."""
