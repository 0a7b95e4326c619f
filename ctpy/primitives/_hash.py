"""What the hash objects share: `hashlib`'s methods, over a state in protected memory."""

from __future__ import annotations

import operator
import threading
from typing import ClassVar, Literal, Self, TypeAlias, overload

import ctpy as ct
from ctpy.primitives._buffers import SecretBuffer, secret_view

# Plain `bytes` no longer than this may wait, unhashed, for what comes next.
_LONGEST_WAITING = 1024

Step: TypeAlias = "staticmethod[..., None]"


class Incremental:
    """A hash of the data so far. A subclass gives its first state, and compiled functions.

    A short message in one piece needs no state. The object keeps the caller's own `bytes`, which
    cannot change, and hashes them in one call; only more data makes it start a state.
    """

    __slots__ = ("_has_secret", "_length", "_lock", "_state", "_waiting")

    name: ClassVar[str]
    block_size: ClassVar[int]
    digest_size: ClassVar[int]
    _initial: ClassVar[bytes]
    _at_once: ClassVar[staticmethod[..., bytes]]  # the message, and any length of the output
    _absorb: ClassVar[Step]  # the state, how many bytes it has absorbed, the data
    _finish: ClassVar[Step]  # the state, which it leaves as it is; that count; the output

    _waiting: bytes | None  # the whole message; or None for good, and there are these three:
    _state: ct.Protected
    _length: int
    _has_secret: bool  # whether the state is as well hidden as a `Protected` that it was given

    def __init__(self, data: SecretBuffer = b"", *, usedforsecurity: bool = True) -> None:
        """`usedforsecurity` is `hashlib`'s. No hash here is ever blocked, so it has no effect."""
        self._lock = threading.Lock()
        if type(data) is bytes and len(data) <= _LONGEST_WAITING:
            self._waiting = data
        else:
            self._waiting = b""
            self.update(data)

    def update(self, data: SecretBuffer, /) -> None:
        """Go on with these bytes, or those of a `Protected`."""
        view = data if type(data) is bytes else secret_view(data, "`data`")
        length, is_secret = len(view), isinstance(view, ct.Protected)
        with self._lock:
            if (waiting := self._waiting) is not None:
                if not waiting and type(view) is bytes and length <= _LONGEST_WAITING:
                    self._waiting = view
                    return
                self._state = ct.Protected.from_bytes(self._initial, like=view)
                self._length, self._has_secret = len(waiting), is_secret
                if waiting:
                    self._absorb(self._state, 0, waiting)
                self._waiting = None
            elif is_secret and not self._has_secret:
                self._state = ct.Protected.from_bytes(self._state, like=view)
                self._has_secret = True
            if length:
                self._absorb(self._state, self._length, view)
                self._length += length

    def copy(self) -> Self:
        """An independent object with the same state."""
        other = object.__new__(type(self))
        other._lock = threading.Lock()
        with self._lock:
            other._waiting = self._waiting
            if self._waiting is None:
                other._state = ct.Protected.from_bytes(self._state, like=self._state)
                other._length, other._has_secret = self._length, self._has_secret
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def _output(self, size: int, protected: bool) -> bytes | ct.Protected:
        out = ct.Protected.zeros(size) if protected else bytearray(size)
        if self._waiting is not None:
            self.update(bytearray())  # which cannot wait, and so starts the state
        with self._lock:
            self._finish(self._state, self._length, out)
        return out if isinstance(out, ct.Protected) else bytes(out)


class Hash(Incremental):
    """One whose digest has a fixed size."""

    __slots__ = ()

    @overload
    def digest(self, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    def digest(self, *, protected: Literal[True]) -> ct.Protected: ...
    def digest(self, *, protected: bool = False) -> bytes | ct.Protected:
        """The hash of the data so far. More may follow."""
        if (message := self._waiting) is not None and not protected:
            return self._at_once(message)
        return self._output(self.digest_size, protected)

    def hexdigest(self) -> str:
        return self.digest().hex()


class ExtendableHash(Incremental):
    """One whose output has any length."""

    __slots__ = ()
    digest_size = 0

    @overload
    def digest(self, length: int, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    def digest(self, length: int, *, protected: Literal[True]) -> ct.Protected: ...
    def digest(self, length: int, *, protected: bool = False) -> bytes | ct.Protected:
        """The first `length` bytes of output for the data so far. More data may follow."""
        if (message := self._waiting) is not None and not protected:
            return self._at_once(message, length)
        if operator.index(length) < 0:
            raise ValueError("`length` cannot be negative")
        return self._output(operator.index(length), protected)

    def hexdigest(self, length: int) -> str:
        return self.digest(length).hex()
