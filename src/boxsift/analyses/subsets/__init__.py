"""What `pick`, `compare` and `curve` share: they train on subsets and score them elsewhere."""
