"""The parts of `contrast`: how each value is sampled, and what is returned."""
