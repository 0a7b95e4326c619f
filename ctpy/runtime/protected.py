"""`ct.Protected`: bytes that only ctpy functions can read."""

from __future__ import annotations

import errno
import operator
import os
from typing import Any, NoReturn, Self, TypeVar

from ctpy.language import annotations as types
from ctpy.language.arrays import byte_view, check_length
from ctpy.language.structs import from_memory
from ctpy.runtime.pages import Pages, isolation, routines

__all__ = ["Protected", "isolation"]

_T = TypeVar("_T")

# What `from_file` accepts beyond the size that the file reported, as from a pipe.
_LONGEST_STREAM = 16 << 20


class Protected:
    """A secret between guard pages: locked, out of core dumps, and wiped when it is dropped.

    It serves for any secret byte parameter. Nothing else in the process can read it, except by
    `reveal`.
    """

    __slots__ = ("__weakref__", "_pages")
    _pages: Pages | None

    def __init__(self, *args: object) -> None:
        raise TypeError("use Protected.random, .from_file, .from_bytes or .zeros")

    def __class_getitem__(cls, length: object) -> Any:
        return types.protected(length)

    @classmethod
    def zeros(cls, n: int) -> Self:
        """`n` zero bytes, for a function to write."""
        return cls._over(Pages(_size(n)))

    @classmethod
    def random(cls, n: int) -> Self:
        """`n` random bytes, which the kernel writes in place."""
        pages = Pages(_size(n))
        with pages.opened() as address:
            if routines().random(address, pages.size):
                raise OSError("the kernel gave no random bytes")
        return cls._over(pages)

    @classmethod
    def from_bytes(cls, b: Any) -> Self:
        """A copy of a buffer, or of another `Protected`. The original is left as it is."""
        return cls._copy_of(b, seal=True)

    @classmethod
    def from_file(cls, path: str | bytes | os.PathLike[str]) -> Self:
        """All of a file or a pipe, which the kernel writes in place."""
        with open(os.fspath(path), "rb", buffering=0) as file:
            reported = os.fstat(file.fileno()).st_size
            pages, filled = Pages(reported + 1024), 0
            while count := _read(file.fileno(), pages, filled):
                filled += count
                if filled > reported + _LONGEST_STREAM:
                    raise ValueError(f"{path!r} gave more than {_LONGEST_STREAM >> 20} MiB")
                if filled == pages.size:
                    pages = _resized(pages, 2 * filled)
        return cls._over(_resized(pages, filled))

    @classmethod
    def of(cls, instance: _T) -> _T:
        """A copy of a `@ct.struct` instance that lives in protected memory.

        Only ctpy functions, its compiled methods among them, can use its fields.
        """
        return from_memory(type(instance), cls.from_bytes(_struct_memory(instance)))

    @classmethod
    def behind(cls, instance: object) -> Protected:
        """The memory of a struct that `of` made, to wipe it."""
        memory = _struct_memory(instance)
        if not isinstance(memory, Protected):
            raise ValueError(f"this {type(instance).__name__} is not in protected memory")
        return memory

    @property
    def address(self) -> int:
        return self._pin().address

    def reveal(self) -> bytes:
        """A copy in ordinary memory, where nothing protects or wipes it."""
        pages = self._pin()
        copy = bytes(pages.size)  # new, and not yet seen by anyone
        with pages.opened() as address:
            routines().write(_address(copy), address, pages.size)
        return copy

    def wipe(self) -> None:
        """Zero and free the memory. A call that is using it finishes first."""
        self._pages = None

    def __len__(self) -> int:
        return self._pin().size

    def __enter__(self) -> Self:
        self._pin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.wipe()

    def __repr__(self) -> str:
        size = getattr(self._pages, "size", None)
        return "<Protected, wiped>" if size is None else f"<Protected, {size} bytes>"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(
            "a Protected cannot be pickled or copied; Protected.from_bytes(p) copies it"
        )

    @classmethod
    def _over(cls, pages: Pages) -> Self:
        self = object.__new__(cls)
        self._pages = pages
        return self

    @classmethod
    def _copy_of(cls, source: Any, *, seal: bool) -> Self:
        """Without `seal`, and where there is no protection key, it is only guarded and locked."""
        if isinstance(source, Protected):
            return cls._over(_resized(source._pin(), len(source), seal=seal))
        view = byte_view(source, "the secret")
        self = cls._over(Pages(len(view), seal=seal))
        self._assign(view)
        return self

    def _assign(self, data: Any) -> None:
        view = byte_view(data, "the secret")
        check_length(len(view), len(self), "the secret")
        with self._pin().opened() as address:
            routines().write(address, _address(view), len(view))

    def _pin(self, what: str = "this Protected") -> Pages:
        pages = self._pages
        if pages is None:
            raise ValueError(f"{what} has been wiped")
        return pages


def _size(n: int) -> int:
    size = operator.index(n)
    if size < 0:
        raise ValueError("the size of a Protected cannot be negative")
    return size


def _address(buffer: bytes | memoryview) -> int:
    from ctpy.runtime.loader import address_of, ffi

    return address_of(ffi.from_buffer(buffer))


def _struct_memory(instance: Any) -> Any:
    if not hasattr(type(instance), "_ctpy_type"):
        raise TypeError(f"expected an instance of a @ct.struct, not {type(instance).__name__}")
    return instance._ctpy_memory


def _resized(pages: Pages, size: int, *, seal: bool = True) -> Pages:
    other = Pages(size, seal=seal)
    with pages.opened() as source, other.opened() as destination:
        routines().write(destination, source, min(size, pages.size))
    return other


def _read(descriptor: int, pages: Pages, offset: int) -> int:
    count = -errno.EINTR
    while count == -errno.EINTR:
        with pages.opened() as address:
            count = routines().read(descriptor, address + offset, pages.size - offset)
    if count < 0:
        raise OSError(-count, os.strerror(-count))
    return count
