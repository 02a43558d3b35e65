"""Low-rank stand-ins for a Gram matrix: K ≈ ΦΦᵀ, with Φ built from a few basis functions."""

from kernelcli.gram.low_rank.base import KINDS, Approximation
from kernelcli.gram.low_rank.fourier import Fourier
from kernelcli.gram.low_rank.nystrom import Nystrom

__all__ = ["KINDS", "Approximation", "Fourier", "Nystrom"]
