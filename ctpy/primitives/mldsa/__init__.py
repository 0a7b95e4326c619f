"""ML-DSA (FIPS 204)."""

from ctpy.primitives.mldsa._classes import (
    MLDSA44PrivateKey,
    MLDSA44PublicKey,
    MLDSA65PrivateKey,
    MLDSA65PublicKey,
    MLDSA87PrivateKey,
    MLDSA87PublicKey,
)
from ctpy.primitives.mldsa._functions import MLDSA44, MLDSA65, MLDSA87

__all__ = [
    "MLDSA44", "MLDSA65", "MLDSA87", "MLDSA44PrivateKey", "MLDSA44PublicKey", "MLDSA65PrivateKey",
    "MLDSA65PublicKey", "MLDSA87PrivateKey", "MLDSA87PublicKey",
]  # fmt: skip
