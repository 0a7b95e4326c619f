"""Checks on the bytes that a caller gives to a class."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import _cffi_backend

import ctpy as ct

if TYPE_CHECKING:
    from typing_extensions import Buffer as Buffer
else:
    Buffer = bytes | bytearray | memoryview  # and any other, which Python 3.11 has no name for

SecretBuffer: TypeAlias = Buffer | ct.Protected

# Bytes of any length, inside a compiled function.
Writable: TypeAlias = bytearray | memoryview
Data: TypeAlias = bytes | Writable

_ffi = _cffi_backend.FFI()


def byte_view(data: object, what: str) -> memoryview:
    """A view of a contiguous buffer whose items are its bytes."""
    try:
        view = memoryview(data)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{what} must be bytes-like, not {type(data).__name__}") from None
    if not view.c_contiguous:
        raise ValueError(f"{what} must be contiguous")
    if view.format == "O":
        raise TypeError(f"{what} must hold bytes, not Python objects")
    return view.cast("B") if view.nbytes else memoryview(b"")


def secret_view(data: object, what: str) -> bytes | memoryview | ct.Protected:
    """A buffer or a `Protected`, as something whose `len` counts bytes."""
    return data if isinstance(data, bytes | ct.Protected) else byte_view(data, what)


def start_together(data: object, buf: object) -> bool:
    """Whether two buffers begin at one address."""
    if type(data) is bytes:
        return False
    try:
        return bool(_ffi.from_buffer(data) == _ffi.from_buffer(buf))
    except (TypeError, ValueError, BufferError):  # a Protected, or a mistake that the call words
        return False


def check_length(actual: int, what: str, *wanted: int) -> None:
    if actual not in wanted:
        raise ValueError(f"{what} must have length {' or '.join(map(str, wanted))}, not {actual}")
