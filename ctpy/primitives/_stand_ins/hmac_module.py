"""HMAC (RFC 2104) as the module `hmac` offers it, and PBKDF2 (RFC 8018) on top."""

from __future__ import annotations

import hashlib
import hmac
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Protocol, Self, TypeAlias

from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import stands_for, unsupported
from ctpy.primitives._stand_ins.hashlib_module import HASHXOF, constructor_named
from ctpy.primitives._stand_ins.streams import FixedStream


class HashObject(Protocol):
    """What PEP 247 asks for."""

    @property
    def name(self) -> str: ...
    @property
    def digest_size(self) -> int: ...
    @property
    def block_size(self) -> int: ...
    def update(self, data: Buffer, /) -> None: ...
    def copy(self) -> Self: ...
    def digest(self) -> bytes: ...
    def hexdigest(self) -> str: ...


Digestmod: TypeAlias = str | Callable[..., HashObject] | ModuleType

_COPY_HAS_BLOCK_SIZE = hasattr(hmac.new(b"", digestmod="sha256").copy(), "block_size")


def _constructor(digestmod: Digestmod) -> Callable[..., HashObject]:
    if isinstance(digestmod, str):
        return constructor_named(digestmod)
    if callable(digestmod):
        return digestmod
    return lambda data=b"": digestmod.new(data)


def _take_key(
    key: Buffer, construct: Callable[..., HashObject], inner: HashObject, outer: HashObject
) -> None:
    if isinstance(inner, HASHXOF):
        unsupported("HMAC is not defined for SHAKE")
    if not hasattr(inner, "block_size") or inner.block_size < 16:
        unsupported("HMAC needs a hash whose `block_size` is at least 16")
    padded = bytearray(inner.block_size)
    if len(key) > len(padded):
        short = construct(key).digest()
        if len(short) > len(padded):
            unsupported("HMAC needs a hash whose digest fits its block")
        memoryview(padded)[: len(short)] = short
    else:
        memoryview(padded)[: len(key)] = key
    outer.update(bytes([byte ^ 0x5C for byte in padded]))
    inner.update(bytes([byte ^ 0x36 for byte in padded]))


def _finished(inner: HashObject, outer: HashObject) -> HashObject:
    """The outer hash, with the inner one's digest taken in. Both are left as they are."""
    last = outer.copy()
    last.update(inner.digest())
    return last


@stands_for(hmac.HMAC)
class HMAC:
    __slots__ = ("_inner", "_outer", "block_size", "digest_size")
    blocksize = 64

    def __init__(
        self, key: bytes | bytearray, msg: Buffer | None = None, digestmod: Digestmod = ""
    ) -> None:
        if not isinstance(key, (bytes, bytearray)):
            raise TypeError("key: expected bytes or bytearray")
        if not digestmod:
            raise TypeError("Missing required parameter 'digestmod'.")
        construct = _constructor(digestmod)
        self._outer, self._inner = construct(), construct()
        _take_key(key, construct, self._inner, self._outer)
        self.digest_size: int = self._inner.digest_size
        self.block_size: int = self._inner.block_size
        if msg is not None:
            self.update(msg)

    @property
    def name(self) -> str:
        return f"hmac-{self._inner.name}"

    def update(self, msg: Buffer) -> None:
        self._inner.update(msg)

    def copy(self) -> HMAC:
        other = object.__new__(HMAC)
        other._inner, other._outer = self._inner.copy(), self._outer.copy()
        other.digest_size = self.digest_size
        if _COPY_HAS_BLOCK_SIZE:
            other.block_size = self.block_size
        return other

    def digest(self) -> bytes:
        return _finished(self._inner, self._outer).digest()

    def hexdigest(self) -> str:
        return _finished(self._inner, self._outer).hexdigest()


@stands_for(hmac.new)
def new(key: bytes | bytearray, msg: Buffer | None = None, digestmod: Digestmod = "") -> HMAC:
    return HMAC(key, msg, digestmod)


@stands_for(hmac.digest)
def digest(key: bytes | bytearray, msg: Buffer, digest: Digestmod) -> bytes:
    if not isinstance(key, (bytes, bytearray)):
        unsupported("hmac.digest is given a key that is not bytes or a bytearray")
    construct = _constructor(digest)
    inner, outer = construct(), construct()
    _take_key(key, construct, inner, outer)
    inner.update(msg)
    outer.update(inner.digest())
    return outer.digest()


def _positive(number: int, what: str) -> int:
    exact = operator.index(number)
    if not -(2**63) <= exact < 2**31:
        raise OverflowError(f"{what} is too great.")
    if exact < 1:
        raise ValueError(f"{what} must be greater than 0.")
    return exact


def _hash_after(prefix: FixedStream, data: bytes) -> bytes:
    running = prefix.copy()
    running.update(data)
    return running.digest()


@stands_for(hashlib.pbkdf2_hmac)
def pbkdf2_hmac(
    hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None
) -> bytes:
    construct = constructor_named(hash_name)
    inner, outer = construct(), construct()
    _take_key(memoryview(password), construct, inner, outer)
    inner._settle()
    outer._settle()
    salted, size = inner.copy(), inner.digest_size
    salted.update(salt)
    count = _positive(iterations, "iteration value")
    length = size if dklen is None else _positive(dklen, "key length")

    derived = bytearray(length)
    for at in range(0, length, size):
        hashed = _hash_after(salted, (at // size + 1).to_bytes(4, "big"))
        block = bytearray(size)
        for _ in range(count):
            tag = _hash_after(outer, hashed)
            for i in range(size):
                block[i] ^= tag[i]
            hashed = _hash_after(inner, tag)
        taken = min(length - at, size)
        memoryview(derived)[at : at + taken] = memoryview(block)[:taken]
    return bytes(derived)
