"""Tells from small grey thumbnails which images are copies, or show the same view."""
