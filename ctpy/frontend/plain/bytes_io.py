"""`io.BytesIO`, over a bytearray."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Self

from ctpy.frontend.plain.sizes import as_size
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import codes, stands_for


@stands_for(io.BytesIO)
class BytesIO:
    def __init__(self, initial_bytes: Buffer | None = b"") -> None:
        self.__data = bytearray() if initial_bytes is None else bytearray(memoryview(initial_bytes))
        self.__position = 0
        self.__closed = False
        # Until this is set, a write only appends, which makes its length easy to bound.
        self.__has_moved = len(self.__data) > 0

    @property
    def closed(self) -> bool:
        return self.__closed

    def close(self) -> None:
        self.__closed = True

    def __check_open(self) -> None:
        if self.__closed:
            raise ValueError("I/O operation on closed file.")

    def __enter__(self) -> Self:
        self.__check_open()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def flush(self) -> None:
        self.__check_open()

    def readable(self) -> bool:
        self.__check_open()
        return True

    writable = seekable = readable

    def getvalue(self) -> bytes:
        self.__check_open()
        return bytes(self.__data)

    def tell(self) -> int:
        self.__check_open()
        return self.__position

    def seek(self, pos: int, whence: int = 0, /) -> int:
        offset, origin = as_size(pos), as_size(whence)
        self.__check_open()
        if origin == io.SEEK_CUR:
            offset += self.__position
        elif origin == io.SEEK_END:
            offset += len(self.__data)
        elif origin != io.SEEK_SET:
            raise ValueError("invalid whence (should be 0, 1 or 2)")
        elif offset < 0:
            raise ValueError("negative seek value")
        self.__position, self.__has_moved = max(as_size(offset), 0), True
        return self.__position

    def truncate(self, size: int | None = None, /) -> int:
        length = self.__position if size is None else as_size(size)
        self.__check_open()
        if length < 0:
            raise ValueError("negative size value")
        self.__data, self.__has_moved = self.__data[:length], True
        return length

    def __peek(self, size: int | None) -> bytes:
        most, start = -1 if size is None else as_size(size), self.__position
        self.__check_open()
        return bytes(self.__data[start:] if most < 0 else self.__data[start : start + most])

    def __take(self, chunk: bytes) -> bytes:
        self.__position = self.__position + len(chunk) & 2**63 - 1  # a loop needs a bound
        return chunk

    def read(self, size: int | None = -1, /) -> bytes:
        return self.__take(self.__peek(size))

    read1 = read

    def readline(self, size: int | None = -1, /) -> bytes:
        chunk = self.__peek(size)
        return self.__take(chunk[: chunk.find(b"\n") + 1 or len(chunk)])

    def readinto(self, buffer: bytearray | memoryview, /) -> int:
        target = memoryview(buffer)
        if target.readonly:
            raise TypeError("readinto() argument must be read-write bytes-like object")
        chunk = self.__take(self.__peek(len(target)))
        target[: len(chunk)] = chunk
        return len(chunk)

    def write(self, b: Buffer, /) -> int:
        self.__check_open()
        new, start = codes(memoryview(b)), self.__position
        if not self.__has_moved:
            self.__data += new
        elif len(new):
            before = self.__data[:start].ljust(start, b"\0")
            self.__data = before + new + self.__data[start + len(new) :]
        return len(self.__take(new))

    def writelines(self, lines: Iterable[Buffer], /) -> None:
        self.__check_open()
        for line in lines:
            BytesIO.write(self, line)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        line = BytesIO.readline(self)
        if not len(line):
            raise StopIteration
        return line
