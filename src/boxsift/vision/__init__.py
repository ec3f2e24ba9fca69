"""Backbone, feature cache and probe. Arrays in, arrays out."""
