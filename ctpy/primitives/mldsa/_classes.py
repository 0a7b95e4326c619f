"""Stand-ins for `cryptography`'s ML-DSA keys (FIPS 204, section 5)."""

from __future__ import annotations

from typing import ClassVar, Generic, Self, TypeVar

import ctpy as ct
from ctpy.primitives import _algorithms
from ctpy.primitives._buffers import Buffer, SecretBuffer, byte_view, check_length, secret_view
from ctpy.primitives._errors import InvalidSignature
from ctpy.primitives._keys import PrivateKey, PublicKey
from ctpy.primitives.mldsa._functions import MLDSA44, MLDSA65, MLDSA87, ParameterSet, hash_of_both


class _VerificationKey(PublicKey):
    __slots__ = ("_tr",)
    _dsa: ClassVar[ParameterSet]
    _tr: bytes | None  # the hash of the key, once it has been needed

    @classmethod
    def from_public_bytes(cls, data: Buffer) -> Self:
        """From the standard's encoding, `pk`."""
        return cls._of(data)

    def _prepare(self) -> None:
        self._tr = None

    def _mu(self, data: SecretBuffer, context: Buffer | None) -> bytes:
        """The representative of a message, as Algorithms 2 and 3 format it."""
        context = b"" if context is None else byte_view(context, "`context`")
        if len(context) > 255:
            raise ValueError(f"`context` must be at most 255 bytes, not {len(context)}")
        self._tr = self._tr or hash_of_both(b"", self._bytes)
        head = self._tr + bytes([0, len(context)]) + context
        return hash_of_both(head, secret_view(data, "`data`"))

    def verify(self, signature: Buffer, data: SecretBuffer, context: Buffer | None = None) -> None:
        """Raise `InvalidSignature`, unless this key signed the data in this context."""
        self.verify_mu(signature, self._mu(data, context))

    def verify_mu(self, signature: Buffer, mu: Buffer) -> None:
        """`verify`, from the 64 bytes of the message representative."""
        check_length(len(byte_view(mu, "`mu`")), "`mu`", 64)
        fits = len(byte_view(signature, "`signature`")) == self._dsa._parameters.signature_size
        if not (fits and self._dsa._verify_mu(self._bytes, mu, signature)):
            raise InvalidSignature


_Public = TypeVar("_Public", bound=_VerificationKey)


class _SigningKey(PrivateKey, Generic[_Public]):
    __slots__ = ("_public",)
    _public_class: type[_Public]
    _dsa: ClassVar[ParameterSet]
    _public: _Public

    @classmethod
    def generate(cls) -> Self:
        """A new key, which the kernel draws into protected memory."""
        return cls._of(ct.Protected.random(32))

    @classmethod
    def from_seed_bytes(cls, data: SecretBuffer) -> Self:
        """From the 32 bytes of ξ, or a `Protected` of them, which is copied."""
        return cls._of(data)

    def _prepare(self) -> None:
        sk = self._make_expanded(self._dsa._parameters.sk_size)
        self._public = self._public_class._of(self._dsa._expand(self._secret, sk))

    def public_key(self) -> _Public:
        self._check_not_wiped()
        return self._public

    def sign(self, data: SecretBuffer, context: Buffer | None = None) -> bytes:
        """A signature with fresh randomness. The context is at most 255 bytes."""
        return self.sign_mu(self._public._mu(data, context))

    def sign_mu(self, mu: Buffer) -> bytes:
        """`sign`, from the 64 bytes of the message representative."""
        return self._dsa._sign_mu(self._expanded, mu)


class MLDSA44PublicKey(_VerificationKey):
    """An ML-DSA-44 public key."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA44
    _dsa = MLDSA44


class MLDSA44PrivateKey(_SigningKey[MLDSA44PublicKey]):
    """An ML-DSA-44 seed and its private key, both in protected memory."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA44
    _dsa, _public_class = MLDSA44, MLDSA44PublicKey


class MLDSA65PublicKey(_VerificationKey):
    """An ML-DSA-65 public key."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA65
    _dsa = MLDSA65


class MLDSA65PrivateKey(_SigningKey[MLDSA65PublicKey]):
    """An ML-DSA-65 seed and its private key, both in protected memory."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA65
    _dsa, _public_class = MLDSA65, MLDSA65PublicKey


class MLDSA87PublicKey(_VerificationKey):
    """An ML-DSA-87 public key."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA87
    _dsa = MLDSA87


class MLDSA87PrivateKey(_SigningKey[MLDSA87PublicKey]):
    """An ML-DSA-87 seed and its private key, both in protected memory."""

    __slots__ = ()
    _algorithm = _algorithms.MLDSA87
    _dsa, _public_class = MLDSA87, MLDSA87PublicKey
