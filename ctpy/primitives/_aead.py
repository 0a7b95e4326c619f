"""What the authenticated ciphers share: the tag check, and `cryptography`'s methods."""

from __future__ import annotations

import os
from collections.abc import Sized
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, overload

import ctpy as ct
from ctpy import u128
from ctpy.primitives._buffers import (
    SecretBuffer,
    byte_view,
    check_length,
    secret_view,
    start_together,
)
from ctpy.primitives._errors import InvalidTag
from ctpy.primitives._key_object import KeyObject

if TYPE_CHECKING:
    from ctpy.function import Function

TAG = 16


def is_forged(expected: u128, tag: u128) -> bool:
    return ct.declassify(expected != tag)  # the caller learns whether the message is accepted


def length_before_tag(sealed: Sized) -> int:
    """The length of the plaintext."""
    if len(sealed) < TAG:
        raise InvalidTag
    return len(sealed) - TAG


def check_buffer(buf: Sized, length: int) -> None:
    if len(buf) != length:
        raise ValueError(f"`buf` must have length {length}, not {len(buf)}")


def checked_key(key: SecretBuffer, lengths: tuple[int, ...]) -> bytes | memoryview | ct.Protected:
    """The key, as something whose `len` counts bytes."""
    key = secret_view(key, "`key`")
    check_length(len(key), "`key`", *lengths)
    return key


def random_key(length: int, protected: bool) -> bytes | ct.Protected:
    return ct.Protected.random(length) if protected else os.urandom(length)


class Functions(NamedTuple):
    """A cipher's compiled functions. Those that are given a buffer return the bytes written."""

    encrypt: Function[bytes]  # key, nonce, data, aad
    decrypt: Function[bytes]
    encrypt_into: Function[int]  # key, nonce, data, aad, buf
    decrypt_into: Function[int]
    encrypt_in_place: Function[int]  # key, nonce, aad, buf: plaintext, then room for the tag
    decrypt_in_place: Function[int]  # key, nonce, tag, aad, buf: ciphertext without its tag


class Aead(KeyObject):
    """An authenticated cipher with its key."""

    __slots__ = ("_key",)

    _functions: ClassVar[Functions]
    _counterpart: ClassVar[type | None]  # in `cryptography`, if it has one
    _key: ct.Protected  # as the functions take it

    def encrypt(
        self, nonce: SecretBuffer, data: SecretBuffer, associated_data: SecretBuffer | None
    ) -> bytes:
        """The ciphertext and then its tag. Never use a nonce twice with one key."""
        aad = b"" if associated_data is None else associated_data
        # To name `__call__` is a fifth quicker for a short message.
        return self._functions.encrypt.__call__(self._key, nonce, data, aad)

    @overload
    def decrypt(
        self,
        nonce: SecretBuffer,
        data: SecretBuffer,
        associated_data: SecretBuffer | None,
        *,
        protected: Literal[False] = False,
    ) -> bytes: ...
    @overload
    def decrypt(
        self,
        nonce: SecretBuffer,
        data: SecretBuffer,
        associated_data: SecretBuffer | None,
        *,
        protected: Literal[True],
    ) -> ct.Protected: ...
    def decrypt(
        self,
        nonce: SecretBuffer,
        data: SecretBuffer,
        associated_data: SecretBuffer | None,
        *,
        protected: bool = False,
    ) -> bytes | ct.Protected:
        """The plaintext, or `InvalidTag`."""
        aad = b"" if associated_data is None else associated_data
        if not protected:
            return self._functions.decrypt.__call__(self._key, nonce, data, aad)
        plaintext = ct.Protected.zeros(max(len(secret_view(data, "`data`")) - TAG, 0))
        self._functions.decrypt_into(self._key, nonce, data, aad, plaintext)
        return plaintext

    def encrypt_into(
        self,
        nonce: SecretBuffer,
        data: SecretBuffer,
        associated_data: SecretBuffer | None,
        buf: SecretBuffer,
    ) -> int:
        """Encrypt into `buf`, 16 bytes longer than `data`, which may be a view of its start."""
        aad = b"" if associated_data is None else associated_data
        if not start_together(data, buf):
            return self._functions.encrypt_into(self._key, nonce, data, aad, buf)
        check_buffer(byte_view(buf, "`buf`"), len(byte_view(data, "`data`")) + TAG)
        return self._functions.encrypt_in_place(self._key, nonce, aad, buf)

    def decrypt_into(
        self,
        nonce: SecretBuffer,
        data: SecretBuffer,
        associated_data: SecretBuffer | None,
        buf: SecretBuffer,
    ) -> int:
        """Decrypt into `buf`, 16 bytes shorter than `data`, of whose start it may be a view.

        After `InvalidTag`, `buf` is as it was.
        """
        aad = b"" if associated_data is None else associated_data
        if not start_together(data, buf):
            return self._functions.decrypt_into(self._key, nonce, data, aad, buf)
        sealed = byte_view(data, "`data`")
        check_buffer(byte_view(buf, "`buf`"), length_before_tag(sealed))
        return self._functions.decrypt_in_place(self._key, nonce, sealed[-TAG:], aad, buf)

    def wipe(self) -> None:
        """Zero and free the key. Later use of it is a ValueError."""
        self._key.wipe()

    def __protected__(self, length: int | None) -> ct.Protected:
        """What a ctpy function gets: the key as it was given."""
        return self._key

    if not TYPE_CHECKING:

        @property
        def __class__(self):
            """What `isinstance` consults after the real type.

            `cryptography`'s ciphers can be neither subclassed nor registered with. Their methods
            check the real type, and so still refuse these objects.
            """
            return vars(type(self)).get("_counterpart") or type(self)
