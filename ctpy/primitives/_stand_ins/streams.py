"""What every hash object has: a state, and the bytes that wait to be compressed into it.

Each call that compresses is compiled to a copy of the compression function. An update has at most
two and a digest one. Where lengths are known, only those that run are left.
"""

from __future__ import annotations

from typing import NoReturn, Self

from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import unsupported
from ctpy.primitives._stand_ins.algorithms import Algorithm, State

_COUNTER_MASK = 2**64 - 1  # no message is longer, and a loop's counter needs a bound


class Stream:
    __slots__ = ("_algorithm", "_compressed", "_held", "_state", "_waiting")

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        self._state = algorithm.start()
        self._compressed = 0
        self._waiting = bytearray(algorithm.room * algorithm.block_size)
        self._held = 0  # how much of `_waiting` is filled

    @property
    def name(self) -> str:
        return self._algorithm.name

    @property
    def digest_size(self) -> int:
        return self._algorithm.digest_size

    @property
    def block_size(self) -> int:
        return self._algorithm.block_size

    def update(self, data: Buffer, /) -> None:
        block, holds_back = self._algorithm.block_size, self._algorithm.holds_back
        new, waiting, held = memoryview(data), memoryview(self._waiting), self._held
        filled = held + len(new)
        if filled < len(waiting) + holds_back:
            waiting[held:filled] = new
            self._held = filled
            return
        start = 0
        if held:
            start = len(waiting) - held
            waiting[held:] = new[:start]
            self._compress(waiting)
        left = (filled - holds_back) % block + holds_back
        end = len(new) - left
        if len(new) >= block + holds_back:
            self._compress(new[start:end])
        waiting[:left] = new[end:]
        self._held = left

    def copy(self) -> Self:
        other = self._blank()
        other._algorithm, other._state = self._algorithm, self._copy_of_state()
        other._compressed, other._held = self._compressed, self._held
        other._waiting = bytearray(self._waiting)
        return other

    def __copy__(self, *memo: object) -> NoReturn:
        unsupported("the module `copy` cannot copy a hash object", "Call the object's copy().")

    __deepcopy__ = __copy__

    @classmethod
    def _blank(cls) -> Self:
        """To the tracer, `type(self)` is the real class."""
        return object.__new__(cls)

    def _compress(self, blocks: memoryview) -> None:
        self._algorithm.compress(self._state, blocks, self._compressed)
        self._compressed = self._compressed + len(blocks) & _COUNTER_MASK

    def _settle(self) -> None:
        """Compress what waits, a whole number of blocks, so that no copy has to."""
        if self._held and not self._algorithm.holds_back:
            self._compress(memoryview(self._waiting)[: self._held])
            self._held = 0

    def _copy_of_state(self) -> State:
        state = self._algorithm.start()
        state[:] = self._state
        return state

    def _output(self, size: int) -> bytes:
        rest = memoryview(self._waiting)[: self._held]
        length = self._compressed + self._held & _COUNTER_MASK
        return self._algorithm.finish(self._copy_of_state(), rest, length, size)


class FixedStream(Stream):
    """One whose digest has a size of its own."""

    __slots__ = ()

    def digest(self) -> bytes:
        return self._output(self._algorithm.digest_size)

    def hexdigest(self) -> str:
        return self.digest().hex()
