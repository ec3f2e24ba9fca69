"""The steps of `pool`, after section 3 of Becker and others' paper on dataset affinity."""
