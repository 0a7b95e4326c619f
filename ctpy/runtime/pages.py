"""The memory behind a `Protected`, and what isolation this process gives.

Pages are wiped when their last reference goes. A call pins its arguments by holding
one, so no thread, signal or exception can take them from under it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import struct
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Literal, Self

from ctpy.abi.entry import MAX_BYTES
from ctpy.abi.process import PAGE
from ctpy.runtime import cpu

_NO_ACCESS, _READ_WRITE = 0, 3

# Wiped single pages are kept for the next key, since mapping one takes eight system calls.
_MOST_SPARE = 16


class _Routines:
    """`abi.memory`, loaded. As the first ctpy library here, it also claims the protection key."""

    # `give_back` also runs at exit, when the module's globals may be gone.
    _PAGE, _MOST_SPARE, _NO_ACCESS, _READ_WRITE = PAGE, _MOST_SPARE, _NO_ACCESS, _READ_WRITE

    def __init__(self) -> None:
        from ctpy.abi.image import Image
        from ctpy.abi.memory import FOR_PYTHON
        from ctpy.runtime.loader import Library

        image = Image([f"ctpy_protected_{verb}" for verb in FOR_PYTHON])
        for verb, emit in FOR_PYTHON.items():
            image.routine(verb, f"ctpy_protected_{verb}", emit)
        image.lay_out()
        self._library = Library.from_bytes(image.finish())
        self.alloc, self.free = self._find("alloc", "uint64_t", 1), self._find("free", "void", 1)
        self.write, self.random = self._find("write", "int", 3), self._find("random", "int", 2)
        self.read, self.allow = self._find("read", "long", 3), self._find("allow", "long", 2)
        self.lock, self.clear = self._find("lock", "long", 1), self._find("clear", "void", 1)
        self.keyed = bool(self._find("keyed", "int", 0)())
        self.opening = threading.RLock()
        self.live: dict[int, weakref.ref[_Openers]] = {}
        self._spare: list[int] = []
        os.register_at_fork(after_in_child=self._after_fork)

    def take(self, size: int) -> int:
        """The address of zeroed bytes, which are accessible if there is no key; or 0."""
        if 0 < size <= PAGE:
            with contextlib.suppress(IndexError):
                page = self._spare.pop()
                if self.keyed or not self.allow(page, _READ_WRITE):
                    return page + PAGE - size
        return int(self.alloc(size)) if size < MAX_BYTES else 0

    def give_back(self, address: int, size: int) -> None:
        self.live.pop(address, None)
        if not self.keyed:
            self.allow(address, self._READ_WRITE)
        if not 0 < size <= self._PAGE or len(self._spare) >= self._MOST_SPARE:
            self.free(address)
            return
        self.clear(address)
        if not self.keyed:
            self.allow(address, self._NO_ACCESS)
        self._spare.append(address + size - self._PAGE)

    def _find(self, verb: str, result: str, words: int) -> Any:
        return self._library.function(f"ctpy_protected_{verb}", result, words)

    def _after_fork(self) -> None:
        """Lock every secret again, and close those that only other threads had open."""
        self.opening = threading.RLock()
        while self._spare:
            page = self._spare.pop()
            self.allow(page, _READ_WRITE)
            self.free(page)
        for address, reference in list(self.live.items()):
            openers = reference()
            if openers:
                openers[:] = [thread for thread in openers if thread == threading.get_ident()]
            if openers is not None:
                self.allow(address, _READ_WRITE)
                self.lock(address)
                if openers.sealed and not openers:
                    self.allow(address, _NO_ACCESS)


class _Openers(list[int]):
    """The threads that have some pages open, once for each time."""

    sealed = False


@functools.cache
def routines() -> _Routines:
    cpu.check_platform()
    return _Routines()


def isolation(level: str) -> Literal["mpk", "wipe", "none"]:
    """What an `isolation` option really gives in this process."""
    if level == "none":
        return "none"
    if routines().keyed:
        return "mpk"
    if os.environ.get("CTPY_REQUIRE_MPK") == "1":
        raise RuntimeError(
            "CTPY_REQUIRE_MPK=1 is set, but this machine has no protection keys or all are taken"
        )
    return "wipe"


class Pages(bytes):
    """Zeroed, guarded and locked memory.

    As bytes, for the call stub, it is two words: the address, and the size, or -1 if `sealed`.
    Without a protection key, sealed pages are inaccessible except within `opened`.
    """

    address: int
    size: int
    sealed: bool
    routines: _Routines
    _openers: _Openers

    def __new__(cls, size: int, *, seal: bool = True) -> Self:
        sealed = isolation("stack") == "wipe" and seal
        native = routines()
        address = native.take(size)
        if not address:
            raise MemoryError(f"cannot map {size} bytes of protected memory")
        self = super().__new__(cls, struct.pack("<Qq", address, -1 if sealed else size))
        self.address, self.size, self.sealed, self.routines = address, size, sealed, native
        self._openers = _Openers()
        self._openers.sealed = sealed
        native.live[address] = weakref.ref(self._openers)
        if sealed:
            self._allow(_NO_ACCESS)
        return self

    def __del__(self) -> None:
        self.routines.give_back(self.address, self.size)

    def open(self) -> None:
        if self.sealed:
            with self.routines.opening:
                self._openers.append(threading.get_ident())
                self._allow(_READ_WRITE)

    def close(self) -> None:
        if self.sealed:
            with self.routines.opening:
                self._openers.remove(threading.get_ident())
                if not self._openers:
                    self._allow(_NO_ACCESS)

    @contextlib.contextmanager
    def opened(self) -> Iterator[int]:
        self.open()
        try:
            yield self.address
        finally:
            self.close()

    def _allow(self, protection: int) -> None:
        if error := -self.routines.allow(self.address, protection):
            raise OSError(error, os.strerror(error))
