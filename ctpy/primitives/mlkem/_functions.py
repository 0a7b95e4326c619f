"""The three parameter sets, each as three ctpy functions."""

from typing import Literal

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._results import returns_bytes, returns_two_bytes
from ctpy.primitives.mlkem import _scheme
from ctpy.primitives.mlkem._ring import polynomials
from ctpy.primitives.mlkem._scheme import Parameters, decapsulate, encapsulate, generate


class ParameterSet:
    """`keygen`, `encaps` and `decaps`, with the standard's random inputs as arguments."""

    def __init__(self, p: Parameters) -> None:
        ek_size, dk_size = _scheme.ek_size(p), _scheme.dk_size(p)
        c_size = _scheme.ciphertext_size(p)

        @returns_two_bytes
        @ct.jit(frozen=True)
        def keygen(
            d: Secret[Bytes[32]], z: Secret[Bytes[32]]
        ) -> tuple[Bytes[ek_size], Bytes[dk_size]]:
            """The keys `(ek, dk)` that two fresh random seeds give."""
            return generate(p, d, z)

        @returns_two_bytes
        @ct.jit(frozen=True)
        def encaps(ek: Bytes[ek_size], m: Secret[Bytes[32]]) -> tuple[Bytes[32], Bytes[c_size]]:
            """The shared key and its ciphertext, `(k, c)`, that a fresh random `m` gives.

            A key with an unreduced coefficient is a ValueError.
            """
            return encapsulate(p, ek, m)

        @returns_bytes
        @ct.jit(frozen=True)
        def decaps(dk: Secret[Bytes[dk_size]], c: Bytes[c_size]) -> Bytes[32]:
            """The shared key; or an unrelated one, with no sign of it, if `c` was altered.

            A key that does not match the hash in it is a ValueError.
            """
            return decapsulate(p, dk, c)

        @ct.jit(frozen=True)
        def expand(seed: Secret[Bytes[64]], dk: Secret[Bytes[dk_size]]) -> Bytes[ek_size]:
            """`keygen`, with `dk` written where the caller keeps it."""
            ek, dk[:] = generate(p, seed[:32], seed[32:])
            return ek

        @ct.jit(frozen=True)
        def encaps_fresh(ek: Bytes[ek_size]) -> tuple[Bytes[32], Bytes[c_size]]:
            """`encaps`, with an `m` that never leaves protected memory."""
            return encapsulate(p, ek, ct.random_bytes(32))

        @ct.jit(frozen=True)
        def encaps_protected(ek: Bytes[ek_size]) -> tuple[ct.Protected[Literal[32]], Bytes[c_size]]:
            return encapsulate(p, ek, ct.random_bytes(32))

        @ct.jit(frozen=True)
        def decaps_protected(
            dk: Secret[Bytes[dk_size]], c: Bytes[c_size]
        ) -> ct.Protected[Literal[32]]:
            return decapsulate(p, dk, c)  # type: ignore[no-any-return]

        @ct.jit(frozen=True)
        def check(ek: Bytes[ek_size]) -> None:
            _scheme.decode_key(polynomials(p.k), 0, p.k, ek)

        self.keygen, self.encaps, self.decaps = keygen, encaps, decaps
        self._expand, self._encaps_fresh, self._check = expand, encaps_fresh, check
        self._encaps_protected, self._decaps_protected = encaps_protected, decaps_protected
        self._parameters = p

    def __repr__(self) -> str:
        return f"MLKEM{256 * self._parameters.k}"


MLKEM512 = ParameterSet(Parameters(k=2, eta1=3, du=10, dv=4))
MLKEM768 = ParameterSet(Parameters(k=3, eta1=2, du=10, dv=4))
MLKEM1024 = ParameterSet(Parameters(k=4, eta1=2, du=11, dv=5))
