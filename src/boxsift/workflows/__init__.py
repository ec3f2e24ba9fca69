"""The public functions that run analyses and also write a page or plots."""
