"""`ct.extern` and `ct.verify`: C functions, checked and then called under ctpy's isolation."""

from __future__ import annotations

import dataclasses
import functools
import importlib.util
import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ctpy import compiling, debugging
from ctpy.abi.entry import MAX_BYTES, Gate, Slot
from ctpy.errors import Position, UnsupportedError, VerificationError
from ctpy.language.annotations import remember_scope, signature_of, spell
from ctpy.language.arrays import checked
from ctpy.language.context import interpreting
from ctpy.language.types import (
    ArrayType,
    BytesType,
    Declared,
    IntType,
    Label,
    OptionalType,
    Signature,
    StructType,
)
from ctpy.runtime import cpu

if TYPE_CHECKING:
    from ctpy.verify import Verdict


def extern(
    library: str | os.PathLike[str], *, writes: Iterable[str] = (), trusted: bool = False
) -> Callable[[Callable[..., Any]], Extern]:
    """Declare the C function of this name in `library`, a soname or a path.

    Each parameter is one C argument: a buffer is a pointer, and no length is added. `writes` names
    the buffers that it writes. Unless `trusted`, it is verified before it first runs.
    """
    if not isinstance(library, str | os.PathLike):
        raise TypeError('ct.extern needs the library, as in @ct.extern("libsodium.so.23")')
    if type(trusted) is not bool:
        raise TypeError("`trusted` must be True or False")
    name = os.fspath(library)
    if not name or "\0" in name:
        raise ValueError("`library` must be a soname or a path")
    if os.sep in name or not isinstance(library, str):
        name = os.path.abspath(name)
    written = (writes,) if isinstance(writes, str) else tuple(writes)

    def declare(function: Callable[..., Any]) -> Extern:
        if not isinstance(function, FunctionType):
            raise TypeError(f"ct.extern takes a Python function, not {type(function).__name__}")
        remember_scope(function)
        return Extern(function, name, written, trusted)

    return declare


def verify(function: Extern, spectre: bool = True) -> Verdict:
    """Check an extern's machine code against its labels. The answer has `.ok` and `.findings`."""
    if not isinstance(function, Extern):
        raise TypeError("ct.verify takes a @ct.extern; a @ct.jit function has `.report()`")
    if type(spectre) is not bool:
        raise TypeError("`spectre` must be True or False")
    _require_verifier(function)
    from ctpy.verify import verify_foreign

    # C is told a free length by some other argument. In order, an access is taken to stay within
    # the buffer; under speculation, none is known to.
    unknown = 0 if spectre else MAX_BYTES - 1
    slots = [
        slot if slot.scalar or slot.size is not None else dataclasses.replace(slot, size=unknown)
        for slot in function._slots
    ]
    # Python and compiled callers both check an integer against its annotation.
    ranges = {
        name: (said.type.lo, said.type.hi)
        for name, said in function.signature.parameters.items()
        if isinstance(said.type, IntType)
    }
    return verify_foreign(function._file(), function.symbol, slots, spectre, ranges)


def _require_verifier(function: Extern) -> None:
    """A build that is run without the compiler can still declare its externs."""
    if importlib.util.find_spec("iced_x86") is None:
        hint = "For externs alone, iced-x86 is enough: the runtime's `[extern]` extra brings it."
        compiling.require(f"the extern {function.symbol}()", [hint])


class Extern:
    """A C function. Its attributes are plain data, since a caller's cache key is made of them."""

    __slots__ = ("__dict__", "_native", "_passed", "signature")
    _ctpy_extern = True
    __wrapped__: FunctionType

    def __init__(
        self, function: FunctionType, library: str, writes: tuple[str, ...], trusted: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.library, self.symbol = library, function.__name__
        self.writes, self.trusted = writes, trusted
        self.signature: Signature = signature_of(function)
        self._declared = (*self.signature.parameters.values(), self.signature.result)
        self._native: Callable[..., Any] | None = None
        self._passed = ""  # the fingerprint of the file that passed
        buffers = [
            slot.name for slot in self._slots if slot.role == "parameter" and not slot.scalar
        ]
        for name in writes:
            if name not in buffers:
                raise ValueError(f"`writes` names {name!r}, which is no buffer of {self.symbol}()")

    def __repr__(self) -> str:
        return f"<ctpy extern {self.symbol} of {self.library}>"

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__

    @debugging.short_errors
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self.signature.parameters):
            bound = inspect.signature(self.__wrapped__).bind(*args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments.values())
        self._native = self._native or self._load()
        result, described = self._native(*args), self.signature.result.type
        if not isinstance(described, IntType):
            return None
        inside = checked(result, described, f"the result of {self.symbol}()")
        return inside if interpreting.get() else result

    def check(self) -> None:
        """Raise VerificationError unless the function is trusted, or constant-time in order."""
        # The loader knows a library by its name, so a link that was moved still gives the old one.
        mapped = self._mapped_file()
        if mapped.endswith(" (deleted)") or not (
            self.trusted or os.path.samefile(mapped, self._file())
        ):
            raise VerificationError(
                f"{self.library} has been replaced since this process loaded it,"
                f" or takes `{self.symbol}` from another library",
                self._position,
                "Start a new process, or give the new library another name.",
            )
        if self.trusted or self._passed == (fingerprint := self._fingerprint()):
            return
        verdict = verify(self, spectre=False)
        if not verdict.ok:
            raise VerificationError(
                f"`{self.symbol}` of {self.library} is not verified constant-time:"
                f"\n  {verdict.findings[0]}",
                self._position,
                "Check its labels and `writes`. If you vouch for it, declare it trusted=True.",
            )
        self._passed = fingerprint

    def _fingerprint(self) -> str:
        """Changes when the library's file does."""
        path = self._file()
        status = os.stat(path)
        return f"{path}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def _file(self) -> str:
        return self.library if os.sep in self.library else self._mapped_file()

    def _mapped_file(self) -> str:
        """The file from which the loader takes the function."""
        cpu.check_platform()
        from ctpy.runtime.extern_lookup import mapped_file
        from ctpy.runtime.loader import Library

        library = Library(self.library)
        try:
            address = library.address(self.symbol)
        except AttributeError:
            raise UnsupportedError(
                f"{self.library} has no function `{self.symbol}`", self._position
            ) from None
        path = mapped_file(address)
        if path is None:
            raise UnsupportedError(f"`{self.symbol}` is not in a file", self._position)
        return path

    def _load(self) -> Callable[..., Any]:
        _require_verifier(self)
        from ctpy.backend.forward import forwarding_build
        from ctpy.runtime.call import load
        from ctpy.verify import verify_library

        self.check()
        slots, result = self._slots, self.signature.result
        gate = Gate(
            self.library, self.symbol, len(self.signature.parameters), result.label != "public"
        )
        build = forwarding_build(gate, slots, result.type)
        [verdict] = verify_library(build.library)
        if not verdict.ok:
            raise VerificationError(f"the call of `{self.symbol}`: {verdict.findings[0]}")
        return load(build, self.signature, {}).call

    @property
    def _position(self) -> Position:
        return Position.of(self.__wrapped__.__code__)

    @property
    def _slots(self) -> list[Slot]:
        """A slot for each parameter, and one for the return value if there is any."""
        if self.__wrapped__.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise UnsupportedError("an extern cannot have starred parameters", self._position)
        slots = [self._slot(name, said) for name, said in self.signature.parameters.items()]
        said = self.signature.result
        if isinstance(said.type, IntType) and said.type.size <= 8:
            size, secret = said.type.size, said.label != "public"
            slots.append(
                Slot("result", "result", False, size, size=size, secret=secret, written=True)
            )
        elif said.type not in (None, OptionalType(None)):
            raise UnsupportedError(
                f"an extern cannot return {spell(said)}",
                self._position,
                "Return None or an integer of at most 64 bits, and name outputs in `writes`.",
            )
        return slots

    def _slot(self, name: str, said: Declared) -> Slot:
        described, secret = said.type, said.label != "public"
        if isinstance(described, IntType) and described.size <= 8:
            return Slot(name, "parameter", True, described.size, described.lo < 0, secret=secret)
        if not isinstance(described, IntType | BytesType | ArrayType | StructType):
            raise UnsupportedError(
                f"the parameter `{name}` of an extern needs a C type, not {spell(said)}",
                self._position,
                "Use bool, int, Range, u8 ... i128, Bytes, bytes, Array or a ct.struct.",
            )
        item = (isinstance(described, ArrayType) and described.item.size) or 1
        public: tuple[tuple[int, int], ...] = ()
        if isinstance(described, StructType):
            fields = list(_fields(described, 0, said.label))
            secret = any(label != "public" for label, _ in fields)
            public = tuple(span for label, span in fields if secret and label == "public")
        return Slot(
            name,
            "parameter",
            False,
            item,
            False,
            described.size,
            None,
            secret,
            public,
            name in self.writes,
        )


def _fields(
    described: StructType, start: int, label: Label | None
) -> Iterator[tuple[Label | None, tuple[int, int]]]:
    """The label and the bytes of each field that is not a struct. The innermost label holds."""
    for field in described.fields:
        offset, own = start + field.offset, field.label or label
        if isinstance(field.type, StructType):
            yield from _fields(field.type, offset, own)
        else:
            yield own, (offset, offset + (field.type.size or 0))
