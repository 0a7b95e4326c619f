"""`hashlib.blake2b` and `hashlib.blake2s`."""

from __future__ import annotations

import hashlib
import operator
from typing import Any, ClassVar

from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import stands_for
from ctpy.primitives import _blake2
from ctpy.primitives._stand_ins.algorithms import Blake2
from ctpy.primitives._stand_ins.hash_arguments import c_int, message_among, message_keywords
from ctpy.primitives._stand_ins.streams import FixedStream

_KEYWORDS = message_keywords(hashlib.blake2b)


def _byte(name: str, number: int, least: int, most: int) -> bytes:
    exact = c_int(number)
    if not least <= exact <= most:
        raise ValueError(f"{name} must be between {least} and {most}")
    return bytes([exact])


def _unsigned(name: str, number: int, size: int) -> bytes:
    exact = operator.index(number)
    if exact < 0:
        raise ValueError("value must be positive")
    if exact >> 8 * size:
        raise OverflowError(f"{name} is too large")
    return exact.to_bytes(size, "little")


def _padded(name: str, data: Buffer, most: int, size: int) -> bytearray:
    given, field = memoryview(data), bytearray(size)
    if len(given) > most:
        raise ValueError(f"maximum {name} length is {most} bytes")
    memoryview(field)[: len(given)] = given
    return field


class _Blake2Object(FixedStream):
    __slots__ = ()
    _name: ClassVar[str]
    _variant: ClassVar[_blake2.Variant]

    def __init__(
        self,
        *message: Buffer,
        digest_size: int,
        key: Buffer = b"",
        salt: Buffer = b"",
        person: Buffer = b"",
        fanout: int = 1,
        depth: int = 1,
        leaf_size: int = 0,
        node_offset: int = 0,
        node_depth: int = 0,
        inner_size: int = 0,
        last_node: bool = False,
        usedforsecurity: bool = True,
        **named: Buffer,
    ) -> None:
        data = message_among(message, named, _KEYWORDS)
        word = self._variant.size
        key_block, key_size = _padded("key", key, 8 * word, 16 * word), len(memoryview(key))
        parameters = (
            _byte("digest_size", digest_size, 1, 8 * word)
            + bytes([key_size])
            + _byte("fanout", fanout, 0, 255)
            + _byte("depth", depth, 1, 255)
            + _unsigned("leaf_size", leaf_size, 4)
            + _unsigned("node_offset", node_offset, 8 if word == 8 else 6)
            + _byte("node_depth", node_depth, 0, 255)
            + _byte("inner_size", inner_size, 0, 8 * word)
            + bytes(14 if word == 8 else 0)
            + _padded("salt", salt, 2 * word, 2 * word)
            + _padded("person", person, 2 * word, 2 * word)
        )
        size = operator.index(digest_size)
        super().__init__(Blake2(self._name, self._variant, parameters, size, bool(last_node)))
        if key_size:
            self.update(key_block)
        self.update(data)


@stands_for(hashlib.blake2b)
class blake2b(_Blake2Object):
    __slots__ = ()
    _name, _variant = "blake2b", _blake2.BLAKE2B
    MAX_DIGEST_SIZE = MAX_KEY_SIZE = 64
    SALT_SIZE = PERSON_SIZE = 16

    def __init__(self, *message: Buffer, digest_size: int = 64, **options: Any) -> None:
        super().__init__(*message, digest_size=digest_size, **options)


@stands_for(hashlib.blake2s)
class blake2s(_Blake2Object):
    __slots__ = ()
    _name, _variant = "blake2s", _blake2.BLAKE2S
    MAX_DIGEST_SIZE = MAX_KEY_SIZE = 32
    SALT_SIZE = PERSON_SIZE = 8

    def __init__(self, *message: Buffer, digest_size: int = 32, **options: Any) -> None:
        super().__init__(*message, digest_size=digest_size, **options)
