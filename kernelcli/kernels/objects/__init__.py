"""Kernels on texts, sequences, molecules and graphs."""
