"""The two ends of a stream."""

from __future__ import annotations

import enum
import os
import threading
from typing import Literal, NoReturn, Self, overload

import ctpy as ct
from ctpy.primitives import InvalidTag
from ctpy.primitives._buffers import Buffer, SecretBuffer, secret_view
from ctpy.primitives.secretstream import _chunks


class Tag(enum.IntEnum):
    """What a chunk says about its place in the stream. It is encrypted and authenticated."""

    MESSAGE = 0
    PUSH = 1  # the end of a group of chunks, for the application to interpret
    REKEY = 2  # both ends then replace their key
    FINAL = 3  # the end of the stream


_TAGS = {int(tag): tag for tag in Tag}


def _associated(data: SecretBuffer | None) -> bytes | memoryview | ct.Protected:
    return b"" if data is None else secret_view(data, "`associated_data`")


class _End:
    __slots__ = ("_ended", "_lock", "_state")

    def __init__(self, key: SecretBuffer, header: Buffer) -> None:
        self._state = ct.Protected.zeros(_chunks.STATE_SIZE, like=key)
        _chunks.start(self._state, key, header)
        self._ended, self._lock = False, threading.Lock()

    def rekey(self) -> None:
        """Replace the key, with no mark in the stream. The other end must, at the same place."""
        with self._lock:
            _chunks.rekey(self._state)

    def wipe(self) -> None:
        """Zero and free the state. Later use of it is a ValueError."""
        self._state.wipe()

    def __enter__(self) -> Self:
        self._state.__enter__()  # which refuses if it has been wiped
        return self

    def __exit__(self, *exception: object) -> None:
        self.wipe()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("the state of a stream cannot be pickled or copied")


class Encryptor(_End):
    """Seals a new stream, whose reader needs the key and `header`."""

    __slots__ = ("_header", "_process")

    def __init__(self, key: SecretBuffer) -> None:
        self._header, self._process = os.urandom(_chunks.HEADER_SIZE), os.getpid()
        super().__init__(key, self._header)

    @property
    def header(self) -> bytes:
        """24 random bytes, which need not be kept secret."""
        return self._header

    def push(
        self,
        data: SecretBuffer,
        associated_data: SecretBuffer | None = None,
        tag: Tag = Tag.MESSAGE,
    ) -> bytes:
        """The next chunk, which is 17 bytes longer than `data`. Give the last one `Tag.FINAL`."""
        aad, tag = _associated(associated_data), Tag(tag)
        if os.getpid() != self._process:
            raise ValueError("a forked child would repeat its parent's keystream")
        with self._lock:
            if self._ended:
                raise ValueError("the stream has had its final chunk")
            chunk = _chunks.push(self._state, secret_view(data, "`data`"), aad, tag)
            self._ended = tag is Tag.FINAL
        return chunk


class Decryptor(_End):
    """Opens a stream's chunks, in their order. Call `finalize` when there are no more."""

    __slots__ = ()

    @overload
    def pull(
        self,
        chunk: SecretBuffer,
        associated_data: SecretBuffer | None = None,
        *,
        protected: Literal[False] = False,
    ) -> tuple[bytes, int]: ...
    @overload
    def pull(
        self,
        chunk: SecretBuffer,
        associated_data: SecretBuffer | None = None,
        *,
        protected: Literal[True],
    ) -> tuple[ct.Protected, int]: ...
    def pull(
        self,
        chunk: SecretBuffer,
        associated_data: SecretBuffer | None = None,
        *,
        protected: bool = False,
    ) -> tuple[bytes | ct.Protected, int]:
        """The next chunk's data and tag. After `InvalidTag`, the right chunk may still follow.

        The tag is a `Tag`, unless the writer chose a byte that has no name.
        """
        aad = _associated(associated_data)
        length = max(len(secret_view(chunk, "`chunk`")) - _chunks.OVERHEAD, 0)
        out = ct.Protected.zeros(length) if protected else bytearray(length)
        with self._lock:
            if self._ended:
                raise InvalidTag("the stream goes on after its final chunk")
            tag = _chunks.pull(self._state, chunk, aad, out)
            self._ended = tag == Tag.FINAL
        return out if isinstance(out, ct.Protected) else bytes(out), _TAGS.get(tag, tag)

    def finalize(self) -> None:
        """Raise `InvalidTag` unless the final chunk has been pulled."""
        if not self._ended:
            raise InvalidTag("the stream is cut off before its final chunk")
