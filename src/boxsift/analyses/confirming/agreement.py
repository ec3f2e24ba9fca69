"""How well the probe predicts a real detector, as `benchmarks/agreement.py` measured it."""

AGREEMENT = (
    "On ten training sets from BDD100K, it ranked the sets much as a briefly fine-tuned detector "
    "did: Spearman 0.94, where two seeds of that detector agree at 0.89. That figure is not from "
    "your data."
)
