"""How an exported function's C signature departs from `int f(parameters..., results...)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ctpy.abi.entry import Slot
from ctpy.abi.wrapper import is_free


@dataclass(frozen=True)
class Convention:
    """Slots are given by their numbers, and a pair is a parameter and a result."""

    order: tuple[int, ...]  # the slots that C passes
    returned: int | None = None  # a result that C gets in place of the status
    signed: bool = False  # how that is extended
    on_error: int | None = None  # what C gets for any error; else the status, or a trap
    same_length: tuple[int, int] | None = None  # C passes only the parameter's length
    in_place: tuple[int, int] | None = None  # they may start at one address

    def words(self, index: int, slots: Sequence[Slot]) -> int:
        """How many arguments C passes for a slot in `order`."""
        borrows_length = self.same_length is not None and self.same_length[1] == index
        return 2 if is_free(slots[index]) and not borrows_length else 1

    def check(self, slots: Sequence[Slot]) -> None:
        """Raise ValueError, in the words of `CFunction`, unless it suits these slots."""
        visible = {k: slot for k, slot in enumerate(slots) if slot.role != "scratch"}
        returned = () if self.returned is None else (self.returned,)
        numbers = (*self.order, *returned, *(self.same_length or ()), *(self.in_place or ()))
        if any(type(k) is not int or k not in visible for k in numbers):
            raise ValueError("it refers to something that is neither a parameter nor a result")
        if sorted((*self.order, *returned)) != list(visible):
            raise ValueError("`order` must name each parameter and result that C passes, once")
        for k in returned:
            if slots[k].role != "result" or slots[k].size not in (1, 2, 4, 8):
                raise ValueError("`returns` needs one result, an integer of at most 64 bits")
        fits = type(self.on_error) is int and -(1 << 63) <= self.on_error < 1 << 64
        if type(self.signed) is not bool or not (fits or self.on_error is None):
            raise ValueError("`on_error` must be an integer of at most 64 bits")
        if self.same_length is not None:
            parameter, result = self._buffers(self.same_length, slots, "result_length")
            if (parameter.size, result.size) != (None, None) or parameter.item != result.item:
                raise ValueError(
                    "`result_length` needs a parameter and a result of free length, with items"
                    " of one size"
                )
        if self.in_place is not None:
            if self._buffers(self.in_place, slots, "in_place")[0].written:
                raise ValueError("`in_place` needs a parameter that the function does not write")

    def _buffers(self, pair: tuple[int, int], slots: Sequence[Slot], what: str) -> list[Slot]:
        parameter, result = (slots[k] for k in pair)
        if (parameter.role, result.role) != ("parameter", "result"):
            raise ValueError(f"`{what}` must name a parameter, of a function with a result")
        if parameter.scalar or pair[1] == self.returned:
            raise ValueError(f"`{what}` needs a parameter and a result that C passes by pointer")
        return [parameter, result]
