"""How well the probe predicts a real detector, as `benchmarks/agreement.py` measured it."""

AGREEMENT = (
    "How well the probe predicts a fine-tuned detector has been measured on a sample of BDD100K, "
    "not on your data."
)
