"""SHA-3 and SHAKE (FIPS 202)."""

import ctpy as ct
from ctpy import Bytes, Public, u64
from ctpy.primitives import _keccak
from ctpy.primitives._hash import ExtendableHash, Hash, Step
from ctpy.primitives._keccak import RATE_128, RATE_256, RATE_512, SHA3, SHAKE, sponge
from ctpy.primitives._results import returns_bytes

__all__ = [
    "SHA3_256", "SHA3_512", "SHAKE128", "SHAKE256", "sha3_256", "sha3_512", "shake128", "shake256",
]  # fmt: skip


@returns_bytes
@ct.jit(frozen=True)
def sha3_256(message: bytes) -> Bytes[32]:
    """The SHA3-256 digest."""
    return sponge(message, RATE_256, SHA3, 32)


@returns_bytes
@ct.jit(frozen=True)
def sha3_512(message: bytes) -> Bytes[64]:
    """The SHA3-512 digest."""
    return sponge(message, RATE_512, SHA3, 64)


@ct.jit(frozen=True)
def shake128(message: bytes, length: Public[int]) -> bytes:
    """The first `length` bytes of SHAKE128."""
    return sponge(message, RATE_128, SHAKE, length)


@ct.jit(frozen=True)
def shake256(message: bytes, length: Public[int]) -> bytes:
    """The first `length` bytes of SHAKE256."""
    return sponge(message, RATE_256, SHAKE, length)


# An object's state is the sponge's 200 bytes, with the unfinished block already added in.


def _words(saved: Bytes[200]) -> _keccak.State:
    state = ct.zeros(u64, 25)
    _keccak.absorb(state, saved, 0, 200)
    return state


def _absorber(rate: int) -> Step:
    @ct.jit(frozen=True)
    def absorb(saved: Bytes[200], absorbed: Public[u64], data: bytes) -> None:
        state, used, rest = _words(saved), int(absorbed) % rate, memoryview(data)
        if used:
            size = min(rate - used, len(rest))
            _keccak.absorb_part(state, rest[:size], used, rate)
            if used + size == rate:
                _keccak.permute(state)
            rest = rest[size:]
        _keccak.absorb_part(state, _keccak.absorb_blocks(state, rest, rate), 0, rate)
        _keccak.squeeze(state, saved, 0, 200)

    return staticmethod(absorb)


def _finisher(rate: int, suffix: int) -> Step:
    @ct.jit(frozen=True)
    def finish(saved: Bytes[200], absorbed: Public[u64], out: bytearray) -> None:
        _keccak.finish_into(_words(saved), int(absorbed) % rate, rate, suffix, out)

    return staticmethod(finish)


class SHA3_256(Hash):
    """SHA3-256 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, digest_size, block_size, _initial = "sha3_256", 32, RATE_256, bytes(200)
    _at_once = staticmethod(sha3_256)
    _absorb, _finish = _absorber(block_size), _finisher(block_size, SHA3)


class SHA3_512(Hash):
    """SHA3-512 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, digest_size, block_size, _initial = "sha3_512", 64, RATE_512, bytes(200)
    _at_once = staticmethod(sha3_512)
    _absorb, _finish = _absorber(block_size), _finisher(block_size, SHA3)


class SHAKE128(ExtendableHash):
    """SHAKE128 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, block_size, _initial = "shake_128", RATE_128, bytes(200)
    _at_once = staticmethod(shake128)
    _absorb, _finish = _absorber(block_size), _finisher(block_size, SHAKE)


class SHAKE256(ExtendableHash):
    """SHAKE256 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, block_size, _initial = "shake_256", RATE_256, bytes(200)
    _at_once = staticmethod(shake256)
    _absorb, _finish = staticmethod(SHA3_256._absorb), _finisher(block_size, SHAKE)
