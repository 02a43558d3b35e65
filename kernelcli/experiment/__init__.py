"""Experiments: a config goes in, and a result of plain data comes out."""
