"""Low-rank stand-ins for a Gram matrix: K ≈ ΦΦᵀ, with Φ built from a few basis functions."""

from kernelcli.approx.base import KINDS, Approximation
from kernelcli.approx.fourier import Fourier
from kernelcli.approx.nystrom import Nystrom

__all__ = ["KINDS", "Approximation", "Fourier", "Nystrom"]
