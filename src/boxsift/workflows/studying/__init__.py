"""The parts of `study`: its steps, its estimate of their time, and its result."""
