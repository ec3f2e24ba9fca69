"""The parts of `split`: what it balances, what it returns, and how it is written."""
