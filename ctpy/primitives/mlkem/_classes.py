"""Stand-ins for `cryptography`'s ML-KEM keys."""

from __future__ import annotations

from typing import ClassVar, Generic, Literal, Self, TypeVar, overload

import ctpy as ct
from ctpy.primitives import _algorithms
from ctpy.primitives._buffers import Buffer, SecretBuffer
from ctpy.primitives._keys import PrivateKey, PublicKey
from ctpy.primitives.mlkem._functions import MLKEM768, MLKEM1024, ParameterSet
from ctpy.primitives.mlkem._scheme import dk_size


class _EncapsulationKey(PublicKey):
    __slots__ = ()
    _kem: ClassVar[ParameterSet]

    @classmethod
    def from_public_bytes(cls, data: Buffer) -> Self:
        """A key with an unreduced coefficient is a ValueError."""
        return cls._of(data)

    def _prepare(self) -> None:
        self._kem._check(self._bytes)

    @overload
    def encapsulate(self, *, protected: Literal[False] = False) -> tuple[bytes, bytes]: ...
    @overload
    def encapsulate(self, *, protected: Literal[True]) -> tuple[ct.Protected, bytes]: ...
    def encapsulate(self, *, protected: bool = False) -> tuple[bytes | ct.Protected, bytes]:
        """A new shared secret, and the ciphertext that carries it."""
        if protected:
            return self._kem._encaps_protected(self._bytes)
        return self._kem._encaps_fresh(self._bytes)


_Public = TypeVar("_Public", bound=_EncapsulationKey)


class _DecapsulationKey(PrivateKey, Generic[_Public]):
    __slots__ = ("_public",)
    _public_class: type[_Public]
    _kem: ClassVar[ParameterSet]
    _public: _Public

    @classmethod
    def generate(cls) -> Self:
        """A new key, which the kernel draws into protected memory."""
        return cls._of(ct.Protected.random(64))

    @classmethod
    def from_seed_bytes(cls, data: SecretBuffer) -> Self:
        """From the 64 bytes of d and z, or a `Protected` of them, which is copied."""
        return cls._of(data)

    def _prepare(self) -> None:
        dk = self._make_expanded(dk_size(self._kem._parameters))
        self._public = self._public_class._trusted(self._kem._expand(self._secret, dk))

    def public_key(self) -> _Public:
        self._check_not_wiped()
        return self._public

    @overload
    def decapsulate(self, ciphertext: Buffer, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    def decapsulate(self, ciphertext: Buffer, *, protected: Literal[True]) -> ct.Protected: ...
    def decapsulate(self, ciphertext: Buffer, *, protected: bool = False) -> bytes | ct.Protected:
        """The shared secret; or an unrelated one, with no sign of it, after an alteration."""
        if protected:
            return self._kem._decaps_protected(self._expanded, ciphertext)
        return self._kem.decaps(self._expanded, ciphertext)


class MLKEM768PublicKey(_EncapsulationKey):
    """An ML-KEM-768 encapsulation key."""

    __slots__ = ()
    _algorithm = _algorithms.MLKEM768
    _kem = MLKEM768


class MLKEM768PrivateKey(_DecapsulationKey[MLKEM768PublicKey]):
    """An ML-KEM-768 seed and its decapsulation key, both in protected memory."""

    __slots__ = ()
    _algorithm = _algorithms.MLKEM768
    _kem, _public_class = MLKEM768, MLKEM768PublicKey


class MLKEM1024PublicKey(_EncapsulationKey):
    """An ML-KEM-1024 encapsulation key."""

    __slots__ = ()
    _algorithm = _algorithms.MLKEM1024
    _kem = MLKEM1024


class MLKEM1024PrivateKey(_DecapsulationKey[MLKEM1024PublicKey]):
    """An ML-KEM-1024 seed and its decapsulation key, both in protected memory."""

    __slots__ = ()
    _algorithm = _algorithms.MLKEM1024
    _kem, _public_class = MLKEM1024, MLKEM1024PublicKey
