"""`ct.Protected`: bytes that only ctpy functions can read."""

from __future__ import annotations

import contextlib
import errno
import operator
import os
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar, cast

from ctpy.abi.process import GETRANDOM, PAGE, READ, WRITE
from ctpy.language import annotations as types
from ctpy.language.arrays import byte_view, check_length
from ctpy.language.structs import from_memory
from ctpy.runtime.pages import Cell, isolation, routines
from ctpy.runtime.slabs import CHUNK, opening, pool

__all__ = ["Protected", "held_by", "is_sealed", "isolation", "keep", "room"]

_T = TypeVar("_T")
_new = object.__new__

# What `from_file` accepts beyond the size that the file reported, as from a pipe.
_LONGEST_STREAM = 16 << 20

# So that a type checker accepts `Protected[Literal[32]]`, and `Protected` alone.
if TYPE_CHECKING:
    import typing_extensions

    _Length = typing_extensions.TypeVar("_Length", default=Any)
else:
    _Length = TypeVar("_Length")


class Protected(Generic[_Length]):
    """A secret in guarded pages: locked, out of core dumps, and wiped when it is dropped.

    It serves for any secret byte parameter. Nothing else in the process can read it, except by
    `reveal` or `to_file`.
    """

    __slots__ = ("__weakref__", "_cell", "_group")
    _cell: Cell | None
    _group: _Group  # made when it is first needed, and only if the cell is sealed

    _ctpy_annotation = types.PROTECTED  # what the class means with no subscript

    def __init__(self, *args: object) -> None:
        raise TypeError("use Protected.random, .from_file, .from_bytes or .zeros")

    def __class_getitem__(cls, length: object) -> Any:
        return types.protected(length)

    @classmethod
    def zeros(cls, n: int, *, like: object = None) -> Self:
        """`n` zero bytes, for a function to write.

        `like` is the secret that they will be derived from. It matters only without protection
        keys: they open with it in its `opened` blocks, and are never closed if it is a buffer.
        """
        if like is not None:
            return cast(Self, room(_size(n), like))
        return cls._over(pool(True).take(_size(n)))

    @classmethod
    def random(cls, n: int) -> Self:
        """`n` random bytes, which the kernel writes in place."""
        cell, filled = pool(True).take(_size(n)), 0
        with opening(cell):
            while filled < cell.size:
                filled += _system(GETRANDOM, cell.address + filled, cell.size - filled, 0)
        return cls._over(cell)

    @classmethod
    def from_bytes(cls, b: Any, *, like: object = None) -> Self:
        """A copy of a buffer, or of another `Protected`. `like` is as for `zeros`."""
        if like is not None:
            return cast(Self, keep(b, like))
        if type(b) is bytes and not pool(True).sealed:
            return cls._over(pool(True).take(len(b), b))
        return cls._over(_joined([_source(b, "the secret")]))

    @classmethod
    def from_file(cls, path: str | bytes | os.PathLike[str]) -> Self:
        """All of a file or a pipe, which the kernel writes in place."""
        with open(os.fspath(path), "rb", buffering=0) as file:
            reported = os.fstat(file.fileno()).st_size
            # It is too large to have neighbours, which would be open for as long as a pipe waits.
            cell, filled = pool(True).take(reported + CHUNK + 1), 0
            while count := _read(file.fileno(), cell, filled):
                filled += count
                if filled > reported + _LONGEST_STREAM:
                    raise ValueError(f"{path!r} gave more than {_LONGEST_STREAM >> 20} MiB")
                if filled == cell.size:
                    cell = _part(cell, range(filled), 2 * filled)
        return cls._over(_part(cell, range(filled), filled))

    @classmethod
    def join(cls, parts: Iterable[Any]) -> Self:
        """A new one with the bytes of each part, a `Protected` or a buffer, in order."""
        if isinstance(parts, Protected):
            raise TypeError("`parts` must be a list of parts, not one Protected")
        return cls._over(_joined([_source(part, "an item of `parts`") for part in parts]))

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
        cell = self._pin()
        copy = bytes(cell.size)  # new, and not yet seen by anyone
        with opening(cell):
            routines().copy(_address(copy), cell.address, cell.size)
        return copy

    def to_file(self, path: str | bytes | os.PathLike[str]) -> None:
        """Save it in a new file that only its owner can read. The kernel reads it in place."""
        cell, written = self._pin(), 0
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with opening(cell):
                while written < cell.size:
                    written += _system(
                        WRITE, descriptor, cell.address + written, cell.size - written
                    )
        finally:
            os.close(descriptor)

    def equals(self, other: Any) -> bool:
        """Whether a `Protected` or a buffer has the same bytes. Only lengths affect the time."""
        cell, source = self._pin(), _source(other, "`other`")
        address, size = _span(source)
        if size != cell.size:
            return False
        with opening(*_cells([cell, source])):
            return not _checked(routines().compare(cell.address, address, size))

    @contextlib.contextmanager
    def opened(self) -> Iterator[Self]:
        """Without protection keys, spare the calls in a `with` block their system calls.

        Until the block ends the whole process can read this secret, the key objects made from it,
        and whatever shares a page with one of them. With protection keys it opens nothing.
        """
        with self._own_group().opened(self) if self._pin().seal else contextlib.nullcontext():
            yield self

    def wipe(self) -> None:
        """Zero and free the memory. A call that is using it finishes first."""
        self._cell = None

    def __len__(self) -> int:
        return self._pin().size

    def __getitem__(self, index: slice) -> Self:
        """A copy of a slice, as a new `Protected`."""
        if not isinstance(index, slice):
            raise TypeError("a Protected can be sliced, but only ctpy functions can read its items")
        cell = self._pin()
        places = range(cell.size)[index]
        return self._over(_part(cell, places, len(places)))

    def __enter__(self) -> Self:
        self._pin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.wipe()

    def __repr__(self) -> str:
        size = getattr(self._cell, "size", None)
        return "<Protected, wiped>" if size is None else f"<Protected, {size} bytes>"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(
            "a Protected cannot be pickled or copied; Protected.from_bytes(p) copies it"
        )

    @classmethod
    def _over(cls, cell: Cell) -> Self:
        self = _new(cls)
        self._cell = cell
        return self

    def _own_group(self) -> _Group:
        if not hasattr(self, "_group"):
            self._group = _Group()
        return self._group

    def _assign(self, data: Any) -> None:
        cell, view = self._pin(), byte_view(data, "the secret")
        check_length(len(view), cell.size, "the secret")
        _fill(cell, [view])

    def _pin(self, what: str = "this Protected") -> Cell:
        cell = self._cell
        if cell is None:
            raise ValueError(f"{what} has been wiped")
        return cell


def room(size: int, origin: object) -> Protected:
    """Zeroes, for what an object makes of `origin`, and as well hidden as that is.

    What comes from plain bytes is not worth an `mprotect` at each call. What comes from a sealed
    secret is sealed, and is opened with it.
    """
    if isinstance(origin, Protected) and origin._pin().seal:
        return origin._own_group().add(Protected.zeros(size))
    return _unsealed(size, None)


def keep(data: Any, origin: object) -> Protected:
    """A copy of a buffer or a `Protected`, in `room` for it."""
    if type(data) is bytes and type(origin) is bytes:
        return _unsealed(len(data), data)
    source = _source(data, "the secret")
    copy = room(_span(source)[1], origin)
    _fill(copy._pin(), [source])
    return copy


def held_by(value: Any, length: int | None, what: str, *, written: bool) -> Any:
    """The `Protected` of a key object, for a parameter of this length. Anything else as it is."""
    if not hasattr(type(value), "__protected__"):
        return value
    if written:
        raise TypeError(f"{what} is written, so it cannot be a {type(value).__name__}")
    return value.__protected__(length)


def is_sealed(value: object) -> bool:
    """Whether this is a `Protected` that each call has to open."""
    return isinstance(value, Protected) and bool(value._pin().seal)


def _unsealed(size: int, data: bytes | None) -> Protected:
    secret = _new(Protected)
    secret._cell = pool(False).take(size, data)
    return secret


class _Group:
    """What objects have made of a sealed secret, which `opened` opens with it."""

    __slots__ = ("_blocks", "_derived")

    def __init__(self) -> None:
        self._derived: set[weakref.ref[Protected]] = set()
        # Weak, so that a block whose exit is interrupted still closes when it is dropped.
        self._blocks: set[weakref.ref[_Block]] = set()

    def add(self, derived: Protected) -> Protected:
        derived._group = self
        self._derived.add(weakref.ref(derived, self._derived.discard))
        for reference in self._blocks.copy():
            if block := reference():
                block.open(derived)
        return derived

    @contextlib.contextmanager
    def opened(self, secret: Protected) -> Iterator[None]:
        block = _Block()
        listed = weakref.ref(block)
        try:
            self._blocks.add(listed)
            block.open(secret)
            for reference in self._derived.copy():
                block.open(reference())
            yield
        finally:
            self._blocks.discard(listed)
            block.close()


class _Block:
    """The pages that one `with p.opened():` holds. It pins no secret, so a wipe does not wait."""

    def __init__(self) -> None:
        self._by_pages: dict[tuple[int, int], contextlib.AbstractContextManager[None]] = {}

    def open(self, secret: Protected | None) -> None:
        if secret is not None and (cell := secret._cell):
            pages = cell.address // PAGE, (cell.address + cell.size - 1) // PAGE
            new = opening(cell)
            if self._by_pages.setdefault(pages, new) is new:
                new.__enter__()

    def close(self) -> None:
        while self._by_pages:
            self._by_pages.popitem()[1].__exit__(None, None, None)


def _size(n: int) -> int:
    size = operator.index(n)
    if size < 0:
        raise ValueError("the size of a Protected cannot be negative")
    return size


def _struct_memory(instance: Any) -> Any:
    if not hasattr(type(instance), "_ctpy_type"):
        raise TypeError(f"expected an instance of a @ct.struct, not {type(instance).__name__}")
    return instance._ctpy_memory


def _source(value: Any, what: str) -> Cell | memoryview:
    """Bytes to read, which stay in place for as long as this is kept."""
    return value._pin(what) if isinstance(value, Protected) else byte_view(value, what)


def _span(source: Cell | memoryview) -> tuple[int, int]:
    if isinstance(source, memoryview):
        return _address(source), len(source)
    return source.address, source.size


def _cells(sources: list[Cell | memoryview]) -> list[Cell]:
    return [source for source in sources if not isinstance(source, memoryview)]


def _address(buffer: bytes | memoryview) -> int:
    from ctpy.runtime import loader

    return loader.address_of(loader.ffi.from_buffer(buffer))


def _joined(sources: list[Cell | memoryview]) -> Cell:
    cell = pool(True).take(sum(_span(source)[1] for source in sources))
    _fill(cell, sources)
    return cell


def _fill(cell: Cell, sources: list[Cell | memoryview]) -> None:
    """The sources' sizes add up to the cell's."""
    destination = cell.address
    with opening(cell, *_cells(sources)):
        for address, size in map(_span, sources):
            routines().copy(destination, address, size)
            destination += size


def _part(source: Cell, places: range, size: int) -> Cell:
    """A cell of `size` bytes, which start with those of `source` at `places`."""
    cell, copy = pool(True).take(size), routines().copy
    with opening(cell, source):
        if places.step == 1:
            copy(cell.address, source.address + places.start, len(places))
        else:
            for offset, place in enumerate(places):
                copy(cell.address + offset, source.address + place, 1)
    return cell


def _read(descriptor: int, cell: Cell, offset: int) -> int:
    with opening(cell):
        return _system(READ, descriptor, cell.address + offset, cell.size - offset)


def _system(number: int, *arguments: int) -> int:
    while (result := routines().system(number, *arguments)) == -errno.EINTR:
        continue
    return _checked(result)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result
