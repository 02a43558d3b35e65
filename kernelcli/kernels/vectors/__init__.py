"""Kernels whose rows are numeric vectors, dense or sparse."""
