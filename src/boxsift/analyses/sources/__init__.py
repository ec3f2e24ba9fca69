"""The parts of `affinity`: shares, the choice of sources, and what resembles no source."""
