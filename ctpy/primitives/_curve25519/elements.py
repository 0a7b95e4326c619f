"""Arithmetic on a field element in each lane, which carries only where a limb could overflow."""

from __future__ import annotations

import ctpy as ct
from ctpy.primitives._curve25519 import limbs
from ctpy.primitives._curve25519.limbs import Lanes, Limbs


def product_size() -> int:
    return 256 if ct.has("avx512ifma") else 1


class Elements:
    """Each limb, or without IFMA each digit, is at most `size` times the largest carried one.

    The size is known when compiling, so keeping track of it costs nothing at run time.
    """

    def __init__(self, parts: Limbs, size: int = 1) -> None:
        assert size <= (4096 if ct.has("avx512ifma") else 32), "too large to carry"
        self.limbs, self.size = parts, size

    @staticmethod
    def of(*values: int) -> Elements:
        """From four integers below 2**255."""
        return Elements(limbs.split(*values))

    def integers(self) -> list[int]:
        """The four values, not fully reduced."""
        carried = self.carried().limbs
        return [limbs.joined(carried, lane) for lane in range(4)]

    def carried(self) -> Elements:
        return Elements(limbs.carry(self.limbs)) if self.size > 1 else self

    def as_factor(self, most: int = 5) -> Elements:
        """Carried, if it is too large to multiply. Without IFMA, the size may be up to `most`."""
        return self if self.size <= (1 if ct.has("avx512ifma") else most) else self.carried()

    def as_product(self) -> Elements:
        """With the size of a product, so that a loop has one size in every round."""
        assert self.size <= product_size()
        return Elements(self.limbs, product_size())

    def shuffled(self, *lanes: int) -> Elements:
        return Elements([ct.shuffle(limb, lanes) for limb in self.limbs], self.size)

    def mixed(self, other: Elements, *lanes: int) -> Elements:
        """Lanes 0 to 3 are this one's, and 4 to 7 are the other's."""
        return Elements(limbs.mixed(self.limbs, other.limbs, lanes), max(self.size, other.size))

    def only(self, *lanes: int) -> Elements:
        """With zero in the other lanes."""
        mask = Lanes([-1 if lane in lanes else 0 for lane in range(4)])
        return Elements([limb & mask for limb in self.limbs], self.size)

    def replaced(self, mask: Lanes, other: Elements) -> Elements:
        """With the other's lanes where the mask is all ones."""
        chosen = [ct.select(mask, new, old) for old, new in zip(self.limbs, other.limbs)]
        return Elements(chosen, max(self.size, other.size))

    def __add__(self, other: Elements) -> Elements:
        return Elements([a + b for a, b in zip(self.limbs, other.limbs)], self.size + other.size)

    def __neg__(self) -> Elements:
        """Subtracts from a multiple of p whose every limb is large enough."""
        size = 2 * self.size
        return Elements([size * a - b for a, b in zip(limbs.limbs_of_p(), self.limbs)], size)

    def __sub__(self, other: Elements) -> Elements:
        return self + -other

    def __mul__(self, other: Elements) -> Elements:
        f, g = self.as_factor(), other.as_factor()
        product = limbs.loose_product(f.limbs, limbs.narrowed(g.limbs) if g.size > 3 else g.limbs)
        return Elements(product, product_size())

    def times_small(self, *factors: int) -> Elements:
        """Each lane by its own factor, which is below 2**20."""
        return Elements(limbs.times_small(self.as_factor().limbs, Lanes(factors)), product_size())

    def squared(self) -> Elements:
        return Elements(limbs.loose_square(self.as_factor(most=3).limbs), product_size())
