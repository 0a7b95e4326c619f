"""ML-KEM (FIPS 203)."""

from ctpy.primitives.mlkem._classes import (
    MLKEM768PrivateKey,
    MLKEM768PublicKey,
    MLKEM1024PrivateKey,
    MLKEM1024PublicKey,
)
from ctpy.primitives.mlkem._functions import MLKEM512, MLKEM768, MLKEM1024

__all__ = [
    "MLKEM512", "MLKEM768", "MLKEM1024", "MLKEM768PrivateKey", "MLKEM768PublicKey",
    "MLKEM1024PrivateKey", "MLKEM1024PublicKey",
]  # fmt: skip
