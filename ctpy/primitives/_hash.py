"""What the hash objects share: `hashlib`'s methods, over a state in protected memory."""

from __future__ import annotations

import threading
from typing import Any, ClassVar, Self

import ctpy as ct
from ctpy.language.arrays import byte_view


class Incremental:
    """A hash of the data so far. A subclass gives its first state and a compiled `_absorb`."""

    __slots__ = ("_length", "_lock", "_sealed", "_state")

    name: ClassVar[str]
    block_size: ClassVar[int]
    digest_size: ClassVar[int]
    _initial: ClassVar[bytes]
    _absorb: ClassVar[Any]  # a staticmethod of: the state, the bytes absorbed so far, the data

    def __init__(self, data: Any = b"") -> None:
        self._lock = threading.Lock()
        # Until it has seen a Protected, the state is not worth an `mprotect` at each call.
        self._length, self._sealed = 0, False
        self._state = ct.Protected._copy_of(self._initial, seal=False)
        self.update(data)

    def update(self, data: Any, /) -> None:
        """Go on with these bytes, or those of a `Protected`."""
        protected = isinstance(data, ct.Protected)
        if not protected and type(data) is not bytes:
            data = byte_view(data, "`data`")
        with self._lock:
            if protected and not self._sealed:
                self._state, self._sealed = ct.Protected.from_bytes(self._state), True
            if length := len(data):
                self._absorb(self._state, self._length, data)
                self._length += length

    def copy(self) -> Self:
        """An independent object with the same state."""
        other = object.__new__(type(self))
        other._lock = threading.Lock()
        with self._lock:
            other._length, other._sealed = self._length, self._sealed
            other._state = ct.Protected._copy_of(self._state, seal=self._sealed)
        return other

    __copy__ = copy


class Hash(Incremental):
    """One whose digest has a fixed size. A subclass also gives a compiled `_finish`."""

    __slots__ = ()

    _finish: ClassVar[Any]  # a staticmethod of: the state, which it leaves as it is; the length

    def digest(self) -> bytes:
        """The hash of the data so far. More may follow."""
        with self._lock:
            digest: bytes = self._finish(self._state, self._length)
        return digest

    def hexdigest(self) -> str:
        return self.digest().hex()
