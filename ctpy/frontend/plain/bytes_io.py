"""`io.BytesIO`, over a bytearray."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import NoReturn, Self

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import codes, stands_for, unsupported


@stands_for(io.BytesIO)
class BytesIO:
    def __init__(self, initial_bytes: Buffer | None = b"") -> None:
        self._data = bytearray() if initial_bytes is None else bytearray(memoryview(initial_bytes))
        self._position = 0
        self._closed = False
        # Until this is set, a write only appends, which makes its length easy to bound.
        self._has_moved = len(self._data) > 0

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("I/O operation on closed file.")

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def flush(self) -> None:
        self._check_open()

    def readable(self) -> bool:
        self._check_open()
        return True

    writable = seekable = readable

    def getvalue(self) -> bytes:
        self._check_open()
        return bytes(self._data)

    def tell(self) -> int:
        self._check_open()
        return self._position

    def seek(self, pos: int, whence: int = 0, /) -> int:
        offset, origin = as_size(pos), as_size(whence)
        self._check_open()
        if origin == io.SEEK_CUR:
            offset += self._position
        elif origin == io.SEEK_END:
            offset += len(self._data)
        elif origin != io.SEEK_SET:
            raise ValueError("invalid whence (should be 0, 1 or 2)")
        elif offset < 0:
            raise ValueError("negative seek value")
        self._position, self._has_moved = max(as_size(offset), 0), True
        return self._position

    def truncate(self, size: int | None = None, /) -> int:
        length = self._position if size is None else as_size(size)
        self._check_open()
        if length < 0:
            raise ValueError("negative size value")
        self._data, self._has_moved = self._data[:length], True
        return length

    def _peek(self, size: int | None) -> bytes:
        most, start = -1 if size is None else as_size(size), self._position
        self._check_open()
        return bytes(self._data[start:] if most < 0 else self._data[start : start + most])

    def _take(self, chunk: bytes) -> bytes:
        self._position = self._position + len(chunk) & 2**63 - 1  # a loop needs a bound
        return chunk

    def read(self, size: int | None = -1, /) -> bytes:
        return self._take(self._peek(size))

    read1 = read

    def readline(self, size: int | None = -1, /) -> bytes:
        chunk = self._peek(size)
        return self._take(chunk[: chunk.find(b"\n") + 1 or len(chunk)])

    def readinto(self, buffer: bytearray | memoryview, /) -> int:
        target = memoryview(buffer)
        chunk = self._peek(len(target))
        target[: len(chunk)] = chunk
        return len(self._take(chunk))

    def write(self, b: Buffer, /) -> int:
        self._check_open()
        new, start = codes(memoryview(b)), self._position
        if not self._has_moved:
            self._data += new
        elif len(new):
            before = self._data[:start].ljust(start, b"\0")
            self._data = before + new + self._data[start + len(new) :]
        return len(self._take(new))

    def writelines(self, lines: Iterable[Buffer], /) -> None:
        self._check_open()
        for line in lines:
            self.write(line)

    def __copy__(self) -> NoReturn:
        unsupported("a BytesIO cannot be copied", "Make a new one from its getvalue().")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        line = self.readline()
        if not len(line):
            raise StopIteration
        return line
