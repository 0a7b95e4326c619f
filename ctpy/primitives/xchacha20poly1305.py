"""XChaCha20-Poly1305, as in libsodium: RFC 8439's AEAD with a nonce long enough to be random."""

from typing import Literal, overload

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives import _aead
from ctpy.primitives._buffers import SecretBuffer
from ctpy.primitives._chacha import hchacha20
from ctpy.primitives.chacha20poly1305 import _FUNCTIONS as _CHACHA

__all__ = ["XChaCha20Poly1305", "decrypt", "encrypt"]


def _derived(key: Bytes[32], nonce: Bytes[24]) -> tuple[Bytes[32], Bytes[12]]:
    """The key and the nonce for ChaCha20-Poly1305."""
    return hchacha20(key, nonce[:16]), bytes(4) + nonce[16:]


@ct.jit(frozen=True)
def encrypt(key: Secret[Bytes[32]], nonce: Bytes[24], data: Secret[bytes], aad: bytes) -> bytes:
    """The ciphertext and then its tag. Never use a nonce twice with one key."""
    return _CHACHA.encrypt(*_derived(key, nonce), data, aad)


@ct.jit(frozen=True)
def decrypt(key: Secret[Bytes[32]], nonce: Bytes[24], data: bytes, aad: bytes) -> bytes:
    """The plaintext, or `InvalidTag`."""
    return _CHACHA.decrypt(*_derived(key, nonce), data, aad)


@ct.jit(frozen=True)
def _encrypt_into(key: Bytes[32], nonce: Bytes[24], data: bytes, aad: bytes, buf: bytearray) -> int:
    return _CHACHA.encrypt_into(*_derived(key, nonce), data, aad, buf)


@ct.jit(frozen=True)
def _decrypt_into(key: Bytes[32], nonce: Bytes[24], data: bytes, aad: bytes, buf: bytearray) -> int:
    return _CHACHA.decrypt_into(*_derived(key, nonce), data, aad, buf)


@ct.jit(frozen=True)
def _encrypt_in_place(key: Bytes[32], nonce: Bytes[24], aad: bytes, buf: bytearray) -> int:
    return _CHACHA.encrypt_in_place(*_derived(key, nonce), aad, buf)


@ct.jit(frozen=True)
def _decrypt_in_place(
    key: Bytes[32], nonce: Bytes[24], tag: Bytes[16], aad: bytes, buf: bytearray
) -> int:
    return _CHACHA.decrypt_in_place(*_derived(key, nonce), tag, aad, buf)


_FUNCTIONS = _aead.Functions(
    encrypt, decrypt, _encrypt_into, _decrypt_into, _encrypt_in_place, _decrypt_in_place
)


class XChaCha20Poly1305(_aead.Aead):
    """As `ChaCha20Poly1305`, with nonces of 24 bytes."""

    __slots__ = ()
    _functions = _FUNCTIONS

    def __init__(self, key: SecretBuffer) -> None:
        self._key = ct.Protected.from_bytes(_aead.checked_key(key, (32,)), like=key)

    @overload
    @staticmethod
    def generate_key(*, protected: Literal[False] = False) -> bytes: ...
    @overload
    @staticmethod
    def generate_key(*, protected: Literal[True]) -> ct.Protected: ...
    @staticmethod
    def generate_key(*, protected: bool = False) -> bytes | ct.Protected:
        """A new key. Unless it is `protected`, nothing guards or wipes it."""
        return _aead.random_key(32, protected)
