"""Texts, sequences, molecules and graphs, and how a column of them becomes a block of a sparse matrix.

Solvers, folds and model files only ever see numbers. A kernel asks for a column and an encoder (`request`), the
encoder counts its terms (`encoder`), and preprocessing fits that to the training rows (`encoding`).
"""
