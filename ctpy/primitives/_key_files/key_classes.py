"""The key classes of each algorithm, imported only when a file needs them.

Some modules compute a table on import. The imports are spelled out, for `ctpy build` to follow.
"""

from __future__ import annotations

from ctpy.primitives._algorithms import Algorithm
from ctpy.primitives._keys import PrivateKey, PublicKey


def private_class(algorithm: Algorithm) -> type[PrivateKey]:
    choices: list[type[PrivateKey]]
    if algorithm.name == "X25519":
        from ctpy.primitives.x25519 import X25519PrivateKey

        choices = [X25519PrivateKey]
    elif algorithm.name == "Ed25519":
        from ctpy.primitives.ed25519 import Ed25519PrivateKey

        choices = [Ed25519PrivateKey]
    elif algorithm.name == "P256":
        from ctpy.primitives.p256 import P256PrivateKey

        choices = [P256PrivateKey]
    elif algorithm.name.startswith("MLKEM"):
        from ctpy.primitives.mlkem import MLKEM768PrivateKey, MLKEM1024PrivateKey

        choices = [MLKEM768PrivateKey, MLKEM1024PrivateKey]
    else:
        from ctpy.primitives.mldsa import MLDSA44PrivateKey, MLDSA65PrivateKey, MLDSA87PrivateKey

        choices = [MLDSA44PrivateKey, MLDSA65PrivateKey, MLDSA87PrivateKey]
    (cls,) = (each for each in choices if each._algorithm is algorithm)
    return cls


def public_class(algorithm: Algorithm) -> type[PublicKey]:
    choices: list[type[PublicKey]]
    if algorithm.name == "X25519":
        from ctpy.primitives.x25519 import X25519PublicKey

        choices = [X25519PublicKey]
    elif algorithm.name == "Ed25519":
        from ctpy.primitives.ed25519 import Ed25519PublicKey

        choices = [Ed25519PublicKey]
    elif algorithm.name == "P256":
        from ctpy.primitives.p256 import P256PublicKey

        choices = [P256PublicKey]
    elif algorithm.name.startswith("MLKEM"):
        from ctpy.primitives.mlkem import MLKEM768PublicKey, MLKEM1024PublicKey

        choices = [MLKEM768PublicKey, MLKEM1024PublicKey]
    else:
        from ctpy.primitives.mldsa import MLDSA44PublicKey, MLDSA65PublicKey, MLDSA87PublicKey

        choices = [MLDSA44PublicKey, MLDSA65PublicKey, MLDSA87PublicKey]
    (cls,) = (each for each in choices if each._algorithm is algorithm)
    return cls
