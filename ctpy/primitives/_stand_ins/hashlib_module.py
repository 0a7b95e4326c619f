"""The constructors of `hashlib`, and the objects that they make."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable

from ctpy.language.originals import Buffer, raised_by
from ctpy.language.stand_ins import stands_for, unsupported
from ctpy.primitives._stand_ins.algorithms import ALGORITHMS, Algorithm
from ctpy.primitives._stand_ins.blake2_objects import blake2b, blake2s
from ctpy.primitives._stand_ins.hash_arguments import message_among, message_keywords
from ctpy.primitives._stand_ins.streams import FixedStream

_KEYWORDS = message_keywords(hashlib.sha256)
# What a negative length raises, which differs between releases.
_DIGEST_ERROR = raised_by(hashlib.shake_128().digest, -1) or ValueError
_HEXDIGEST_ERROR = raised_by(hashlib.shake_128().hexdigest, -1) or ValueError


@stands_for(type(hashlib.sha256()))
class HASH(FixedStream):
    __slots__ = ()

    def __init__(self, *arguments: object, **named: object) -> None:
        unsupported("the class of hash objects cannot be called", "Use hashlib.new.")


@stands_for(type(hashlib.shake_128()))
class HASHXOF(HASH):
    __slots__ = ()

    def digest(self, length: int) -> bytes:  # type: ignore[override]
        return self._squeezed(length, _DIGEST_ERROR)

    def hexdigest(self, length: int) -> str:  # type: ignore[override]
        return self._squeezed(length, _HEXDIGEST_ERROR).hex()

    def _squeezed(self, length: int, error: type[Exception]) -> bytes:
        size = operator.index(length)
        if size < 0:
            raise error("negative digest length")
        return self._output(size)


def _constructor(algorithm: Algorithm) -> Callable[..., HASH]:
    kind = HASH if algorithm.digest_size else HASHXOF

    def construct(*message: Buffer, usedforsecurity: bool = True, **named: Buffer) -> HASH:
        running = kind._blank()
        FixedStream.__init__(running, algorithm)
        running.update(message_among(message, named, _KEYWORDS))
        return running

    if hasattr(hashlib, algorithm.name):
        stands_for(getattr(hashlib, algorithm.name))(construct)
    return construct


def _spellings(name: str) -> list[str]:
    """Those of a hash's usual names that this interpreter's OpenSSL knows."""
    dashed = name.replace("_", "-") if "_" in name else name.replace("sha", "sha-")
    usual = (name, name.replace("shake_", "shake"), dashed)
    either_case = (spelling for each in usual for spelling in (each, each.upper()))
    return [spelling for spelling in either_case if not raised_by(hashlib.new, spelling)]


_CONSTRUCTORS = {algorithm.name: _constructor(algorithm) for algorithm in ALGORITHMS}
_BY_NAME: dict[str, Callable[..., FixedStream]] = {
    spelling: construct
    for name, construct in _CONSTRUCTORS.items()
    for spelling in _spellings(name)
}
_BY_NAME.update(blake2b=blake2b, blake2s=blake2s)


def constructor_named(name: str) -> Callable[..., FixedStream]:
    if not isinstance(name, str):
        raise TypeError("name must be a string")
    if name not in _BY_NAME:
        unsupported(
            f"ctpy has no constant-time code for a hash named {name!r}",
            "It has MD5, RIPEMD-160, SHA-1, SHA-2, SHA-3, SHAKE and BLAKE2, by hashlib's names.",
        )
    return _BY_NAME[name]


@stands_for(hashlib.new)
def new(name: str, data: Buffer = b"", **options: object) -> FixedStream:
    if "string" in options:
        unsupported("hashlib.new is given `string=`", "Give the message as `data=`.")
    return constructor_named(name)(data, **options)
