"""Each family of hashes behind one interface: a state, whole blocks, and the end of a message."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeAlias

import ctpy as ct
from ctpy import Array, u64
from ctpy.language.operations import ByteOrder
from ctpy.primitives import _blake2, _keccak, _md5, _ripemd160, _sha1, _sha2
from ctpy.primitives._merkle_damgard import last_blocks

# A buffer of the algorithm's own kind, which can be copied by `a[:] = b`.
State: TypeAlias = "bytearray | Array[u64]"


class Algorithm(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def digest_size(self) -> int: ...

    @property
    def block_size(self) -> int: ...

    @property
    def room(self) -> int:
        """How many blocks are gathered before any is compressed."""

    @property
    def holds_back(self) -> int:
        """How many bytes must follow a block before it is compressed."""

    def start(self) -> State: ...

    def compress(self, state: State, blocks: memoryview, before: int) -> None:
        """Take in whole blocks, which follow `before` bytes of the message."""

    def finish(self, state: State, rest: memoryview, length: int, size: int) -> bytes:
        """`size` bytes of the hash of a message of this length, which ends with `rest`."""


@dataclass(frozen=True)
class MerkleDamgard:
    name: str
    digest_size: int
    block_size: int
    initial: bytes
    compression: Callable[[bytearray, memoryview], None]
    output: Callable[[bytearray], bytes | bytearray]
    byteorder: ByteOrder

    # A short message, after HMAC's key too, then needs one copy of the compression function.
    room = 3
    holds_back = 0

    def start(self) -> bytearray:
        return bytearray(self.initial)

    def compress(self, state: bytearray, blocks: memoryview, before: int) -> None:
        self.compression(state, blocks)

    def finish(self, state: bytearray, rest: memoryview, length: int, size: int) -> bytes:
        padded = last_blocks(rest, length, self.block_size, self.byteorder, self.room)
        self.compression(state, padded)
        return bytes(self.output(state)[:size])


@dataclass(frozen=True)
class Sponge:
    name: str
    digest_size: int
    block_size: int
    suffix: int

    room = 1
    holds_back = 0

    def start(self) -> _keccak.State:
        return ct.zeros(u64, 25)

    def compress(self, state: _keccak.State, blocks: memoryview, before: int) -> None:
        _keccak.absorb_blocks(state, blocks, self.block_size)

    def finish(self, state: _keccak.State, rest: memoryview, length: int, size: int) -> bytes:
        _keccak.absorb_part(state, rest, 0, self.block_size)
        return _keccak.finish(state, len(rest), self.block_size, self.suffix, size)


class Blake2:
    """BLAKE2 with one choice of parameters."""

    room = 1
    holds_back = 1

    def __init__(
        self, name: str, variant: _blake2.Variant, parameters: bytes, digest_size: int, last: bool
    ) -> None:
        self.name, self.digest_size, self.block_size = name, digest_size, 16 * variant.size
        self._variant, self._parameters, self._last_node = variant, parameters, last

    def start(self) -> bytearray:
        return _blake2.initial(self._variant, self._parameters)

    def compress(self, state: bytearray, blocks: memoryview, before: int) -> None:
        _blake2.compress(self._variant, state, blocks, before)

    def finish(self, state: bytearray, rest: memoryview, length: int, size: int) -> bytes:
        return bytes(_blake2.finish(self._variant, state, rest, length, self._last_node)[:size])


def _sha2_of(name: str, digest_size: int, variant: _sha2.Variant) -> MerkleDamgard:
    compress, output = partial(_sha2.compress, variant), partial(_sha2.output, variant)
    block_size = 16 * variant.size
    return MerkleDamgard(name, digest_size, block_size, variant.initial, compress, output, "big")


# Those that take no parameters.
ALGORITHMS: tuple[Algorithm, ...] = (
    MerkleDamgard("md5", 16, 64, _md5.INITIAL, _md5.compress, bytes, "little"),
    MerkleDamgard("sha1", 20, 64, _sha1.INITIAL, _sha1.compress, bytes, "big"),
    MerkleDamgard("ripemd160", 20, 64, _ripemd160.INITIAL, _ripemd160.compress, bytes, "little"),
    _sha2_of("sha224", 28, _sha2.SHA224),
    _sha2_of("sha256", 32, _sha2.SHA256),
    _sha2_of("sha384", 48, _sha2.SHA384),
    _sha2_of("sha512", 64, _sha2.SHA512),
    _sha2_of("sha512_224", 28, _sha2.SHA512_224),
    _sha2_of("sha512_256", 32, _sha2.SHA512_256),
    Sponge("sha3_224", 28, 144, _keccak.SHA3),
    Sponge("sha3_256", 32, 136, _keccak.SHA3),
    Sponge("sha3_384", 48, 104, _keccak.SHA3),
    Sponge("sha3_512", 64, 72, _keccak.SHA3),
    Sponge("shake_128", 0, 168, _keccak.SHAKE),
    Sponge("shake_256", 0, 136, _keccak.SHAKE),
)
