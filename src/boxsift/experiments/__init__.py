"""Trials: training images, validation images, a trainer and a seed give detections."""
