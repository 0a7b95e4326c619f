"""What is known of a 64-bit word that may become an address.

Every fact that these rules make follows from arithmetic alone, never from a branch, so it holds on
mispredicted paths too. `None` stands for a word of which nothing is known.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

# Bases. A union of buffers' bits means "one of these".
NUMBER, FRAME, IMAGE, CANARY, FLAG, FIRST_BUFFER = 0, 1, 2, 4, 8, 16

# Whether a word keeps to its interval, or may be above it, or on either side.
BOUNDED, RISING, ANYWHERE = 0, 1, 2

LINE = 64  # the largest stride
LIMIT = 1 << 62  # intervals stay below this, so that sums do not wrap


class Value(NamedTuple):
    """Three facts about one word.

    Unless it drifts, it is `base + n + x` modulo 2**64, where `low <= x <= high` and `n` is at most
    the size of the buffer `length` (or 0).

    The constants that were added to make it total from `low` to `top`. That only hints at which
    object an address came from. It is used only for ctpy's own code, and only without `spectre`.

    It is `p + s`, where `p` is public, `p % step == residue` and `0 <= s <= spread`. A spread of
    LINE says nothing. A buffer may lie anywhere, so its address is left out of `p`.
    """

    base: int = NUMBER
    length: int = 0
    low: int = 0
    top: int = 0
    high: int = 0
    drift: int = BOUNDED
    step: int = 1
    residue: int = 0
    spread: int = 0

    @property
    def exact(self) -> bool:
        return self.low == self.high and not (self.length or self.drift)

    def within(self, limit: int) -> bool:
        """Whether this is a plain number in `range(limit)`."""
        return not (self.base or self.length or self.drift) and self.low >= 0 and self.high < limit


PUBLIC = Value(drift=RISING)  # any public word


def buffer(index: int) -> int:
    return FIRST_BUFFER << index


def _make(
    base: int,
    length: int,
    low: int,
    top: int,
    high: int,
    drift: int,
    step: int,
    residue: int,
    spread: int,
) -> Value:
    if low <= -LIMIT or top >= LIMIT:
        low, top, drift = 0, 0, ANYWHERE
    if drift or high >= LIMIT:
        length, high, drift = 0, top, drift or RISING
    return Value(base, length, low, top, high, drift, step, residue % step, min(spread, LINE))


@lru_cache(maxsize=1 << 12)
def constant(number: int, base: int = NUMBER) -> Value:
    """A number, or an address in the frame (whose origin is 48 mod 64) or in the library."""
    number = (number + (1 << 63)) % (1 << 64) - (1 << 63)
    origin = 48 if base == FRAME else 0
    return _make(base, 0, number, number, number, BOUNDED, LINE, number + origin, 0)


def at_most(high: int, secret: bool, stride: int, step: int = 1) -> Value | None:
    """A multiple of `step` from 0 to `high`."""
    if secret or high < stride:
        return None if high >= LIMIT else _make(NUMBER, 0, 0, 0, high, BOUNDED, LINE, 0, high)
    return _make(NUMBER, 0, 0, 0, high, BOUNDED, step, 0, 0)


def add(a: Value | None, b: Value | None) -> Value | None:
    if a is None or b is None or (a.base and b.base):
        return None
    return _make(
        a.base | b.base,
        a.length | b.length,
        a.low + b.low,
        a.top + b.top,
        a.high + b.high,
        max(a.drift, b.drift, RISING if a.length and b.length else BOUNDED),
        min(a.step, b.step),
        a.residue + b.residue,
        a.spread + b.spread,
    )


def scale(a: Value | None, factor: int) -> Value | None:
    if a is None or factor == 1:
        return a
    if a.base or not factor or (factor < 0 and a.spread):
        return None
    if a.exact:
        return constant(a.low * factor)
    low, top = sorted((a.low * factor, a.top * factor))
    drift = ANYWHERE if factor < 0 else a.drift or (RISING if a.length else BOUNDED)
    step = min(a.step * (factor & -factor), LINE)
    return _make(
        NUMBER, 0, low, top, a.high * factor, drift, step, a.residue * factor, a.spread * factor
    )


def truncate(a: Value | None, bits: int) -> Value | None:
    """The low `bits` bits, extended with zeros."""
    if a is None or a.within(1 << bits):
        return a
    if a.base or a.spread:
        return None
    if a.exact:
        return constant(a.low % (1 << bits))
    return a if a.drift else a._replace(length=0, high=a.top, drift=RISING)


def sign_extend(a: Value | None, bits: int) -> Value | None:
    a = truncate(a, bits)
    if a is None or a.drift or a.high < 1 << bits - 1:
        return a
    return constant(a.low - (1 << bits)) if a.exact else None


def ceiling(a: Value | None, bits: int) -> int:
    """An upper bound on the low `bits` bits."""
    return a.high if a is not None and a.within(1 << bits) else (1 << bits) - 1


def alignment(a: Value | None) -> int:
    """A power of two that divides the word."""
    if a is None or a.spread or a.base > IMAGE:
        return 1
    return a.residue & -a.residue or a.step


def join(a: Value | None, b: Value | None) -> Value | None:
    """What holds of both, when the choice between them is public."""
    if a == b:
        return a
    if a is None or b is None:
        return None
    base, length, drift = a.base | b.base, a.length | b.length, max(a.drift, b.drift)
    if a.base != b.base and min(a.base, b.base) < FIRST_BUFFER:
        return None
    if base >= FIRST_BUFFER and a.length in (0, a.base) and b.length in (0, b.base):
        length = length and base  # whichever buffer it is, the length is its own
    elif a.base != b.base or (a.length and b.length and a.length != b.length):
        drift = drift or RISING
    gap = a.residue - b.residue
    step = min(a.step, b.step, gap & -gap or LINE)
    low, top, high = min(a.low, b.low), max(a.top, b.top), max(a.high, b.high)
    return _make(base, length, low, top, high, drift, step, a.residue, max(a.spread, b.spread))


def widen(old: Value | None, new: Value | None) -> Value | None:
    """A join that can change only a few times, for the heads of loops."""
    both = join(old, new)
    if both is None or old is None or both == old:
        return both
    if both.spread > old.spread:
        both = both._replace(spread=LINE)
    if (both.low, both.high) == (old.low, old.high) and not both.drift:
        return both._replace(top=old.top)
    drift = ANYWHERE if both.low < old.low else both.drift or RISING
    return both._replace(length=0, low=old.low, top=old.top, high=old.top, drift=drift)
