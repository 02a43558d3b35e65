"""Searches over settings: the grid, its journal, and the local and Dask executors."""
