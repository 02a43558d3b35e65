"""Kernel experiments on a from-scratch SMO solver."""

__version__ = "0.1.0"
