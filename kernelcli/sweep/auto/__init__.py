"""`--kernel auto`: `candidates` says which kernels suit a table, and `search` spends a budget on them."""
