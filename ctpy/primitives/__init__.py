"""Cryptography written in ctpy's own language.

A module is imported when it is first used, and a function compiles at its first call.
"""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from ctpy.primitives import (
        aes_gcm,
        chacha20,
        chacha20poly1305,
        ed25519,
        hkdf,
        hmac,
        mldsa,
        mlkem,
        p256,
        poly1305,
        secretbox,
        secretstream,
        sha2,
        sha3,
        x25519,
        xchacha20poly1305,
    )
    from ctpy.primitives._errors import InvalidSignature, InvalidTag
    from ctpy.primitives._key_files.loading import (
        load_der_private_key,
        load_der_public_key,
        load_pem_private_key,
        load_pem_public_key,
    )
    from ctpy.primitives.aes_gcm import AESGCM
    from ctpy.primitives.chacha20poly1305 import ChaCha20Poly1305
    from ctpy.primitives.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
    from ctpy.primitives.mldsa import (
        MLDSA44PrivateKey,
        MLDSA44PublicKey,
        MLDSA65PrivateKey,
        MLDSA65PublicKey,
        MLDSA87PrivateKey,
        MLDSA87PublicKey,
    )
    from ctpy.primitives.mlkem import (
        MLKEM768PrivateKey,
        MLKEM768PublicKey,
        MLKEM1024PrivateKey,
        MLKEM1024PublicKey,
    )
    from ctpy.primitives.p256 import P256PrivateKey, P256PublicKey
    from ctpy.primitives.x25519 import X25519PrivateKey, X25519PublicKey
    from ctpy.primitives.xchacha20poly1305 import XChaCha20Poly1305

__all__ = [
    # Modules
    "aes_gcm", "chacha20", "chacha20poly1305", "ed25519", "hkdf", "hmac", "mldsa", "mlkem", "p256",
    "poly1305", "secretbox", "secretstream", "sha2", "sha3", "x25519", "xchacha20poly1305",
    # Ciphers and errors
    "AESGCM", "ChaCha20Poly1305", "XChaCha20Poly1305", "InvalidSignature", "InvalidTag",
    # Keys
    "Ed25519PrivateKey", "Ed25519PublicKey", "MLDSA44PrivateKey", "MLDSA44PublicKey",
    "MLDSA65PrivateKey", "MLDSA65PublicKey", "MLDSA87PrivateKey", "MLDSA87PublicKey",
    "MLKEM768PrivateKey", "MLKEM768PublicKey", "MLKEM1024PrivateKey", "MLKEM1024PublicKey",
    "P256PrivateKey", "P256PublicKey", "X25519PrivateKey", "X25519PublicKey",
    "load_der_private_key", "load_der_public_key", "load_pem_private_key", "load_pem_public_key",
]  # fmt: skip

# The module of each class or function. Every other name is a module.
_HOMES = {
    "AESGCM": "aes_gcm",
    "ChaCha20Poly1305": "chacha20poly1305",
    "Ed25519PrivateKey": "ed25519",
    "Ed25519PublicKey": "ed25519",
    "InvalidSignature": "_errors",
    "InvalidTag": "_errors",
    "MLDSA44PrivateKey": "mldsa",
    "MLDSA44PublicKey": "mldsa",
    "MLDSA65PrivateKey": "mldsa",
    "MLDSA65PublicKey": "mldsa",
    "MLDSA87PrivateKey": "mldsa",
    "MLDSA87PublicKey": "mldsa",
    "MLKEM768PrivateKey": "mlkem",
    "MLKEM768PublicKey": "mlkem",
    "MLKEM1024PrivateKey": "mlkem",
    "MLKEM1024PublicKey": "mlkem",
    "P256PrivateKey": "p256",
    "P256PublicKey": "p256",
    "X25519PrivateKey": "x25519",
    "X25519PublicKey": "x25519",
    "XChaCha20Poly1305": "xchacha20poly1305",
    "load_der_private_key": "_key_files.loading",
    "load_der_public_key": "_key_files.loading",
    "load_pem_private_key": "_key_files.loading",
    "load_pem_public_key": "_key_files.loading",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
