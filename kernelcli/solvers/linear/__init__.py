"""Linear algebra, and the solvers that work on explicit features."""
