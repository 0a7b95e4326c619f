"""The bases of the key classes: how a key is kept, wiped, compared and exported.

A new pair of classes subclasses `PublicKey` and `PrivateKey`, and each declares:

- `__slots__`, and `_algorithm`: its row in `_algorithms`, with the OID, the sizes of the raw keys
  and the counterpart in `cryptography`. Key files and `isinstance` follow from that, once
  `_key_files.key_classes` names the classes.
- Its constructors, each of which ends in `cls._of(data)`. That checks the length, and copies the
  raw key to `_bytes` (public) or `_secret` (private, a `Protected`).
- `_prepare`, if a raw key has to be checked or expanded. `_of` calls it, and so do the loaders of
  key files. A private key puts what it expands in `self._make_expanded(size)`, which is wiped with
  the key, and which a ctpy function gets for a parameter of just that size.
- For a private key, `public_key`.

A method that returns a secret takes `protected`, and then calls a ctpy function whose result is
annotated `Protected[n]`. One that takes a peer's key starts with `PeerClass._from_peer(key)`.
`x25519` and `mlkem` show all of this.
"""

from __future__ import annotations

from typing import ClassVar, Literal, Protocol, Self, overload

import ctpy as ct
from ctpy.primitives._algorithms import Algorithm
from ctpy.primitives._buffers import Buffer, SecretBuffer, byte_view, check_length, secret_view
from ctpy.primitives._cryptography import counterpart
from ctpy.primitives._key_files.writing import choice, private_file, public_file
from ctpy.primitives._key_object import KeyObject

_RAW = ("Raw", "Raw")


class RawKey(Protocol):
    """A public key of ours or of `cryptography`'s."""

    def public_bytes_raw(self) -> bytes: ...


class _Key:
    __slots__ = ()
    _algorithm: ClassVar[Algorithm]
    _kind: ClassVar[Literal["PublicKey", "PrivateKey"]]
    _counterpart: ClassVar[type | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_algorithm" in vars(cls):
            path = f"hazmat.primitives.asymmetric.{cls._algorithm.counterpart}{cls._kind}"
            if theirs := counterpart(path):
                theirs.register(cls)
                cls._counterpart = theirs

    def __init__(self, *arguments: object) -> None:
        raise TypeError(f"make a {type(self).__name__} with one of its class methods")

    def _prepare(self) -> None:
        """Check the raw key, and work out what the other methods need."""


class PublicKey(_Key):
    __slots__ = ("_bytes",)
    _kind = "PublicKey"
    _bytes: bytes

    @classmethod
    def _of(cls, data: Buffer) -> Self:
        key = cls._trusted(bytes(byte_view(data, "`data`")))
        check_length(len(key._bytes), "`data`", cls._algorithm.public_size)
        key._prepare()
        return key

    @classmethod
    def _trusted(cls, raw: bytes) -> Self:
        """From what a private key computed, without `_prepare`."""
        key = object.__new__(cls)
        key._bytes = raw
        return key

    @classmethod
    def _from_peer(cls, key: object) -> Self:
        """A key of this class, from one of this class or of its counterpart."""
        if isinstance(key, cls):
            return key
        if cls._counterpart is None or not isinstance(key, cls._counterpart):
            raise TypeError(
                f"`peer_public_key` must be ctpy's {cls.__name__} or its counterpart in "
                f"cryptography, not {type(key).__name__}"
            )
        return cls._of(key.public_bytes_raw())  # type: ignore[attr-defined]

    def public_bytes_raw(self) -> bytes:
        """The key in its algorithm's own encoding, as `from_public_bytes` takes it."""
        return self._bytes

    def public_bytes(self, encoding: object, format: object) -> bytes:
        """The key as PEM or DER with SubjectPublicKeyInfo, or as Raw with Raw."""
        names = choice(encoding), choice(format)
        return self._bytes if names == _RAW else public_file(self._algorithm, self._bytes, *names)

    def __public_bytes__(self) -> bytes:
        """What a ctpy function gets."""
        return self._bytes

    def __eq__(self, other: object) -> bool:
        try:
            return self._bytes == self._from_peer(other)._bytes
        except (TypeError, ValueError):  # it is another kind of key, or none
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class PrivateKey(_Key, KeyObject):
    __slots__ = ("_expanded", "_secret")
    _kind = "PrivateKey"
    _secret: ct.Protected
    _expanded: ct.Protected  # the same as `_secret`, until `_make_expanded`

    @classmethod
    def _of(cls, data: SecretBuffer) -> Self:
        check_length(len(secret_view(data, "`data`")), "`data`", cls._algorithm.private_size)
        key = object.__new__(cls)
        key._secret = key._expanded = ct.Protected.from_bytes(data, like=data)
        try:
            key._prepare()
        except BaseException:
            key.wipe()  # which the traceback would put off
            raise
        return key

    def _make_expanded(self, size: int) -> ct.Protected:
        """Set `_expanded` to `size` zeroes, for a ctpy function to write."""
        self._expanded = ct.Protected.zeros(size, like=self._secret)
        return self._expanded

    def _check_not_wiped(self) -> None:
        len(self._secret)  # which raises if it is

    def public_key(self) -> PublicKey:
        """The public key that goes with this one."""
        raise NotImplementedError

    @overload
    def private_bytes_raw(self, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    def private_bytes_raw(self, *, protected: Literal[True]) -> ct.Protected: ...
    def private_bytes_raw(self, *, protected: bool = False) -> bytes | ct.Protected:
        """A copy of the key. Unless it is `protected`, nothing guards or wipes it."""
        return self._secret[:] if protected else self._secret.reveal()

    @overload
    def private_bytes(
        self,
        encoding: object,
        format: object,
        encryption_algorithm: object,
        *,
        protected: Literal[False] = False,
    ) -> bytes: ...
    @overload
    def private_bytes(
        self,
        encoding: object,
        format: object,
        encryption_algorithm: object,
        *,
        protected: Literal[True],
    ) -> ct.Protected: ...
    def private_bytes(
        self,
        encoding: object,
        format: object,
        encryption_algorithm: object,
        *,
        protected: bool = False,
    ) -> bytes | ct.Protected:
        """The key as PEM or DER with PKCS8, or as Raw with Raw. It cannot be encrypted."""
        names = choice(encoding), choice(format)
        if type(encryption_algorithm).__name__ not in ("NoEncryption", "NoneType"):
            raise ValueError("the key cannot be written encrypted: pass NoEncryption() or None")
        if names == _RAW:
            written = self._secret[:]
        else:
            written = private_file(
                self._algorithm, self._secret, lambda: self.public_key()._bytes, *names
            )
        return written if protected else written.reveal()

    def wipe(self) -> None:
        """Zero and free the key. Later use of it is a ValueError."""
        self._secret.wipe()
        self._expanded.wipe()

    def __protected__(self, length: int | None) -> ct.Protected:
        """What a ctpy function gets: the raw key, or the expanded one if it asks for that size."""
        return self._expanded if length == len(self._expanded) else self._secret
