"""High and low bits, and the hints that recover the high ones (FIPS 204, section 7.4)."""

from ctpy.primitives.mldsa._parameters import D, Parameters
from ctpy.primitives.mldsa._ring import Coefficients


def power2round(r: Coefficients) -> tuple[Coefficients, Coefficients]:
    """Algorithm 35, for r in 0..q-1."""
    r1 = (r + (1 << D - 1) - 1) >> D
    return r1, r - (r1 << D)


def decompose(p: Parameters, r: Coefficients) -> tuple[Coefficients, Coefficients]:
    """Algorithm 36, for r in 0..q-1."""
    alpha = 2 * p.gamma2
    r1 = (r + 127 >> 7) * ((1 << 31) // alpha) + (1 << 23) >> 24  # r / alpha, with halves down
    wraps = p.w1_values - 1 - r1 >> 31
    return r1 & ~wraps, r - r1 * alpha + wraps


def make_hint(p: Parameters, r1: Coefficients, r0: Coefficients) -> Coefficients:
    """Algorithm 39: negative where r1·2γ2 + r0 has other high bits than r1. |r0| is below 2γ2.

    The range of low bits leaves out -γ2, except where r1 is 0.
    """
    return (p.gamma2 - r0) | (r0 + p.gamma2 + (0 - r1 >> 31))


def use_hint(p: Parameters, hint: Coefficients, r: Coefficients) -> Coefficients:
    """Algorithm 40, for hints of 0 or 1."""
    r1, r0 = decompose(p, r)
    step = (r0 - 1 >> 31) | 1
    r1 += step & (0 - hint)
    r1 += r1 >> 31 & p.w1_values
    return r1 & (r1 - p.w1_values >> 31)


def excess(x: Coefficients, bound: int) -> Coefficients:
    """Negative in each lane where |x| is `bound` or more."""
    return (bound - 1 - x) | (bound - 1 + x)
