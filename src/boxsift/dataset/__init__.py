"""The one model of a detection dataset, and the one place that reads pixels."""
