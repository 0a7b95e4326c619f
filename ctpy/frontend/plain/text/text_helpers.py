"""What the stand-ins for text share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

from ctpy.language.operations import select, unroll
from ctpy.language.stand_ins import AnyText, all_ascii, is_known, is_known_ascii, like, stands_for

Text: TypeAlias = str | bytes | bytearray
_Function = TypeVar("_Function", bound=Callable[..., object])

# Enough for the hex digits of 1,024 bits.
_LONGEST_UNROLLED = 256


def method(name: str) -> Callable[[_Function], _Function]:
    """Stand for the method of this name, in each of the three classes that has one."""
    kinds = (bytes, bytearray, str)
    return stands_for(*(getattr(kind, name) for kind in kinds if hasattr(kind, name)))


def made_from(model: AnyText, data: bytes | bytearray, *others: Text) -> AnyText:
    """`like(model, data)`, for data that is ASCII whenever the model and the others are."""
    if all(is_known_ascii(source) for source in (model, *others)):
        return like(model, all_ascii(bytes(data)))
    return like(model, data)


def is_short(length: int) -> bool:
    """Whether to take text apart into its items, so that what is proved of each one is kept."""
    return is_known(length) and length <= _LONGEST_UNROLLED


def places(length: int) -> Iterable[int]:
    """`range(length)`, unrolled if that is short."""
    return unroll(range(length)) if is_short(length) else range(length)


def gathered(data: bytes, is_wanted: Callable[[int], bool]) -> tuple[bytes, int]:
    """As many bytes, starting with those whose places pass a test; and the number of those.

    No address depends on the test. Each wanted byte is tagged with how far it has to go, and a
    sweep for each bit of that distance, from the lowest, moves it. No two ever meet.
    """
    tagged, count = [0] * len(data), 0
    for at in range(len(data)):
        wanted = is_wanted(at)
        tagged[at] = select(wanted, max(at - count, 0) << 8 | data[at], 0)
        count += wanted
    for bit in range(len(data).bit_length()):
        step = 1 << bit
        for at in range(step, len(data)):
            item = tagged[at]
            moves = item >> 8 & step
            tagged[at - step] = select(moves, item, tagged[at - step])
            tagged[at] = select(moves, 0, item)
    front = bytearray(len(data))
    for at in range(len(data)):
        front[at] = tagged[at] & 255
    return bytes(front), count
