"""A one-stage detector whose backbone is fine-tuned, with the affinity paper's heads (§2)."""
