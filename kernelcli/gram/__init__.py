"""Kernel matrices: computed in blocks, cached, and inspected."""
