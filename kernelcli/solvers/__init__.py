"""Optimisers. They see a matrix through `SymmetricMatrix`, and never a kernel."""
