"""Remainders in lanes by a wide constant.

Each limb above the modulus is *folded*: multiplied by the remainder of its weight, and added below.
For `2**255 - 19` those have one limb each. The last few bits are folded too if the modulus is just
below a power of two, and otherwise a multiple of it is taken off.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir.nodes import Value
from ctpy.passes.lanes.numbers.limbs import Columns, Wide, bits_of
from ctpy.passes.lanes.numbers.multiplier import EVERY_COLUMN, Multiplier
from ctpy.passes.lanes.numbers.words import most

_LONGEST = 530  # bits; the constants grow with the square of this
_GAIN = 16  # bits that a fold at the modulus's own length must take off
_SPARE = 4  # bits that the limbs have beyond the modulus, for sums


def folds(modulus: int | None) -> bool:
    """Any other modulus gets Barrett's method before it comes to lanes."""
    return modulus is not None and 1 << 64 < modulus < 1 << _LONGEST


def room_for(modulus: int, radix: int) -> int:
    """The bits of the limbs that hold a residue."""
    return -(-(modulus.bit_length() + _SPARE) // radix) * radix


class Folding:
    """All that it gives is congruent to what it takes."""

    def __init__(self, multiplier: Multiplier, modulus: int) -> None:
        self.multiplier, self.limbs, self.modulus = multiplier, multiplier.limbs, modulus
        self._bits, self._room = modulus.bit_length(), room_for(modulus, self.limbs.radix)
        self.loose_bits = self._bits + 2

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
            is_long = bits > self._room + self.limbs.radix + _SPARE
            limbs = self._fold(limbs, self._room) if is_long else self._shrink(limbs)
        return self.limbs.carried(limbs)

    def canonical(self, x: Wide) -> Wide:
        limbs, w, bits = self.limbs, self.limbs.w, self._bits
        below_twice = Wide(self._shrink(self.loose(x)))
        raised = limbs.low(Wide(below_twice.limbs, (1 << bits + 1) - self.modulus), bits + 2)
        is_over = w.mask_of(bits_of(w, raised, limbs.radix, bits + 1, 1))
        less, same = (Wide(limbs.low(each, bits)) for each in (Wide(raised), below_twice))
        return limbs.select(is_over, less, same)

    def divided(self, x: Wide, bits: int) -> Wide:
        """By `2**bits`, as Montgomery does it: a multiple of the modulus clears each low limb."""
        limbs, w, radix, modulus = self.limbs, self.limbs.w, self.limbs.radix, self.modulus
        total, clearing = Columns(limbs, self.natural(x)), -pow(modulus, -1, 1 << radix) % 2**radix
        for column, start in enumerate(range(0, bits, radix)):
            size, word = min(radix, bits - start), total.with_room(column, 0)
            if clearing == 1 and size == radix:  # the modulus ends in a limb of ones
                total.add(column + 1, w.shr(word, radix))
                self.multiplier.add_row(total, w.low(word, radix), modulus + 1 >> radix, column + 1)
            else:
                times = w.low(self.multiplier.low_limb(word, clearing), size)
                self.multiplier.add_row(total, times, modulus, column)
                total.carry(column)
        upper = limbs.carried(total.sums[bits // radix :])
        return Wide(limbs.cut(upper, radix, bits % radix, radix * len(upper)))

    def _shrink(self, limbs: Sequence[Value]) -> list[Value]:
        """It takes `loose` limbs below twice the modulus, and others at least towards that."""
        if (1 << self._bits) - self.modulus < 1 << self._bits - _GAIN:
            return self._fold(limbs, self._bits)
        return self._less_multiple(limbs)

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

    def _less_multiple(self, x: Sequence[Value]) -> list[Value]:
        """Barrett's method. Neither dropped bits nor the reciprocal take 1/4 off the quotient."""
        limbs, product, kept = self.limbs, self.multiplier.product, self._bits + 1
        x, dropped = limbs.carried(x), self._bits - 3
        bits = max(limbs.most(x).bit_length(), kept)
        top = limbs.cut(x, limbs.radix, dropped, bits)
        estimate = product(top, limbs.of_constant((1 << bits + 2) // self.modulus), EVERY_COLUMN)
        first = bits + 2 - dropped
        times = limbs.cut(limbs.carried(estimate), limbs.radix, first, first + bits + 2 - kept)
        less = product(times, limbs.of_constant(-self.modulus % 2**kept), range(limbs.count(kept)))
        return limbs.low(limbs.add(Wide(x), Wide(less)), kept)
