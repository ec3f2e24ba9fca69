"""The parts of `relevance`: the domain thesis's test of which conditions a detector needs."""
