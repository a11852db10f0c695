"""Least-squares approximation (LSA) on a basis, and multiresolution approximation (MSA)."""

from statlssvm_fast.approximation._bases import Fourier, Gaussians, Splines
from statlssvm_fast.approximation._least_squares import Approximation, lsa
from statlssvm_fast.approximation._wavelets import Wavelets, msa

__all__ = ["Approximation", "Fourier", "Gaussians", "Splines", "Wavelets", "lsa", "msa"]
