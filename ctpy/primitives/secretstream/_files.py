"""A file as a stream: the header, then chunks of one size, and a final one that may be shorter."""

from __future__ import annotations

import operator
from typing import Protocol

from ctpy.primitives import InvalidTag
from ctpy.primitives._buffers import SecretBuffer
from ctpy.primitives.secretstream._chunks import HEADER_SIZE, LONGEST, OVERHEAD
from ctpy.primitives.secretstream._classes import Decryptor, Encryptor, Tag

_CHUNK_SIZE = 65536


class _Source(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


class _Destination(Protocol):
    def write(self, data: bytes, /) -> int | None: ...


def encrypt_file(
    key: SecretBuffer, source: _Source, destination: _Destination, *, chunk_size: int = _CHUNK_SIZE
) -> None:
    """Encrypt the rest of one open binary file to another, `chunk_size` bytes at a time."""
    _check_size(chunk_size)
    with Encryptor(key) as stream:
        _write(destination, stream.header)
        while len(data := _read(source, chunk_size)) == chunk_size:
            _write(destination, stream.push(data))
        _write(destination, stream.push(data, tag=Tag.FINAL))


def decrypt_file(
    key: SecretBuffer, source: _Source, destination: _Destination, *, chunk_size: int = _CHUNK_SIZE
) -> None:
    """The reverse of `encrypt_file`, given the same `chunk_size`.

    Only genuine chunks are written. After `InvalidTag`, `destination` may lack the file's end.
    """
    _check_size(chunk_size)
    header = _read(source, HEADER_SIZE)
    if len(header) < HEADER_SIZE:
        raise InvalidTag("the stream is cut off in its header")
    with Decryptor(key, header) as stream:
        while chunk := _read(source, chunk_size + OVERHEAD):
            _write(destination, stream.pull(chunk)[0])
        stream.finalize()


def _check_size(chunk_size: int) -> None:
    if not 1 <= operator.index(chunk_size) <= LONGEST:
        raise ValueError(f"`chunk_size` must be from 1 to {LONGEST}")


def _read(source: _Source, size: int) -> bytes:
    """Fewer bytes only at the end of the file, although a pipe may give fewer at any time."""
    parts = []
    while size:
        part = source.read(size)
        if part is None:
            raise ValueError("`source` must be a blocking file")
        if isinstance(part, str):
            raise TypeError("`source` must be opened in binary mode")
        if not part:
            break
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _write(destination: _Destination, data: bytes) -> None:
    while data:
        written = destination.write(data)
        if not written:
            raise ValueError("`destination` must be a blocking file, whose `write` gives a count")
        data = data[written:]
