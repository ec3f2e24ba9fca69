"""The parts of `pick`."""
