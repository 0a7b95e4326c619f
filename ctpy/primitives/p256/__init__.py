"""P-256: Diffie-Hellman, and ECDSA with the nonces of RFC 6979."""

from ctpy.primitives.p256._classes import P256PrivateKey, P256PublicKey
from ctpy.primitives.p256._functions import exchange, public_key, sign, verify

__all__ = ["P256PrivateKey", "P256PublicKey", "exchange", "public_key", "sign", "verify"]
