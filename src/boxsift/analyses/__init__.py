"""One module per question. Each takes a dataset and returns a typed result."""
