"""Machines that factor the whole Gram matrix, and give every row a coefficient."""
