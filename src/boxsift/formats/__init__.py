"""One module per format, to and from `Dataset`."""
