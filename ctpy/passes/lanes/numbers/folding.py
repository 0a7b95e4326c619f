"""Remainders in lanes by a constant that is somewhat below a power of two.

Each limb above the modulus is multiplied by the remainder of its weight. For `2**255 - 19` those
have one limb each. Other moduli get Barrett's method before they come to lanes.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir.nodes import Value
from ctpy.passes.lanes.numbers.limbs import Wide, bits_of
from ctpy.passes.lanes.numbers.multiplier import Multiplier
from ctpy.passes.lanes.numbers.words import most

_LONGEST = 530  # bits; the constants grow with the square of this
_GAIN = 16  # bits that a fold at the modulus's own length must take off


def folds(modulus: int | None) -> bool:
    if modulus is None or not 1 << 64 < modulus < 1 << _LONGEST:
        return False
    bits = modulus.bit_length()
    return (1 << bits) - modulus < 1 << bits - _GAIN


class Folding:
    """All that it gives is congruent to what it takes."""

    def __init__(self, multiplier: Multiplier, modulus: int) -> None:
        self.multiplier, self.limbs, self.modulus = multiplier, multiplier.limbs, modulus
        self._bits = modulus.bit_length()
        self.loose_bits = self._bits + 2
        self._room = self.limbs.count(self.loose_bits) * self.limbs.radix

    def natural(self, x: Wide) -> Sequence[Value]:
        return self.limbs.absorbed(Wide(x.limbs, x.offset % self.modulus))

    def short(self, x: Wide) -> Wide:
        """With no more limbs than the modulus needs."""
        is_short = self.limbs.most(x.limbs) + self.modulus < 1 << self._room
        return x if is_short else Wide(self.loose(x))

    def loose(self, x: Wide) -> list[Value]:
        """Strict limbs, of at most `loose_bits`."""
        limbs = self.natural(x)
        while (bits := self.limbs.most(limbs).bit_length()) > self.loose_bits:
            is_long = bits > self._room + self.limbs.radix
            limbs = self._fold(limbs, self._room if is_long else self._bits)
        return self.limbs.carried(limbs)

    def canonical(self, x: Wide) -> Wide:
        limbs, w, bits = self.limbs, self.limbs.w, self._bits
        below_twice = Wide(self._fold(self.loose(x), bits))
        raised = limbs.low(Wide(below_twice.limbs, (1 << bits) - self.modulus), bits + 1)
        is_over = w.mask_of(bits_of(w, raised, limbs.radix, bits, 1))
        less, same = (Wide(limbs.low(each, bits)) for each in (Wide(raised), below_twice))
        return limbs.select(is_over, less, same)

    def _fold(self, limbs: Sequence[Value], cut: int) -> list[Value]:
        """What is left below the cut is under twice `2**cut`."""
        radix = self.limbs.radix
        top, within = divmod(cut, radix)
        large = (at for at, limb in enumerate(limbs) if most(limb) << radix * at >> cut - 2)
        limbs = self.limbs.carried(limbs, min(next(large, top), top))
        upper = self.limbs.cut(limbs, radix, cut, radix * len(limbs))
        lower = [*limbs[:top], *(self.limbs.w.low(x, within) for x in limbs[top : top + 1])]
        weights = [(1 << cut + radix * index) % self.modulus for index in range(len(upper))]
        return self.multiplier.add_rows(lower, upper, weights)
