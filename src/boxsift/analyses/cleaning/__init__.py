"""From an audit to a cleaned dataset: the stored findings, the decisions, and their effects."""
