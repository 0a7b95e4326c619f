"""Arithmetic modulo P on exact integers, in Montgomery's form: a·R stands for a, with R = 2**256.

An `Element` is any number below R. A `Reduced` one is below P, which takes a little more work.
"""

from typing import TypeAlias

import ctpy as ct
from ctpy.primitives.p256._curve import P

Element: TypeAlias = int
Reduced: TypeAlias = int

R = 2**256
ONE = R % P
_WORD = 2**64 - 1


def over_r(value: int) -> int:
    """A number that is congruent to value/R, at least value/R, and less than value/R + P."""
    low = value & R - 1
    for _ in ct.unroll(range(4)):  # P is -1 modulo 2**64, so adding P times a word clears it.
        low = (low >> 64) + (low & _WORD) * (P + 1 >> 64)
    return (value >> 256) + low


def reduced(value: int) -> Reduced:
    """The remainder of any value in 0..2**287."""
    times = (value >> 256) + 1  # so many times P leaves a number in -P..P - 1
    # `times` times R - P, word by word
    excess = times | (-times << 32 & _WORD) << 64 | _WORD << 128 | (times << 32) - times - 1 << 192
    return _raised((value & R - 1) + (excess & R - 1) - R)


def in_montgomery_form(number: int) -> Reduced:
    return reduced(over_r(number * (R * R % P)))


def multiply(a: Element, b: Element) -> Element:
    return _lowered(over_r(a * b))


def add(a: Element, b: Reduced) -> Element:
    return _lowered(a + b)


def subtract(a: Element, b: Reduced) -> Element:
    """It is reduced if `a` is."""
    return _raised(a - b)


def half(a: Reduced) -> Reduced:
    return a + _p_if(-(a & 1)) >> 1


def _raised(value: int) -> Element:
    """From a value in -P..R - 1: P is added if it is negative."""
    return value + _p_if(value >> 256) & R - 1


def _lowered(value: int) -> Element:
    """From a value in 0..R + P - 1: P is subtracted if it is R or more."""
    return value - _p_if(-(value >> 256)) & R - 1


def _p_if(mask: int) -> int:
    """P for -1, and 0 for 0. This is `P & mask`, in fewer instructions."""
    word = mask & _WORD
    return word | word >> 32 << 64 | (word & P >> 192) << 192
