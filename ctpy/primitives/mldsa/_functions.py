"""The three parameter sets, each as three ctpy functions."""

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._results import returns_bytes, returns_two_bytes
from ctpy.primitives.mldsa._hashing import representative
from ctpy.primitives.mldsa._parameters import Parameters, Q
from ctpy.primitives.mldsa._scheme import (
    generate,
    sign_representative,
    verify_message,
    verify_representative,
)


class ParameterSet:
    """`keygen`, `sign` and `verify`, with the standard's random inputs as arguments."""

    def __init__(self, p: Parameters) -> None:
        pk_size, sk_size, signature_size = p.pk_size, p.sk_size, p.signature_size

        @returns_two_bytes
        @ct.jit(frozen=True)
        def keygen(seed: Secret[Bytes[32]]) -> tuple[Bytes[pk_size], Bytes[sk_size]]:
            """The keys `(pk, sk)` that a fresh random seed gives."""
            return generate(p, seed)

        @returns_bytes
        @ct.jit(frozen=True)
        def sign(
            sk: Secret[Bytes[sk_size]], message: bytes, rnd: Secret[Bytes[32]]
        ) -> Bytes[signature_size]:
            """A signature. `rnd` is fresh and random, or zeros for the deterministic variant.

            A key with a coefficient out of range is a ValueError.
            """
            return sign_representative(p, sk, representative(sk[64:128], message), rnd)

        @ct.jit(frozen=True)
        def verify(pk: bytes, message: bytes, signature: bytes) -> bool:
            """Whether the signature is valid. A key or signature of the wrong length is not."""
            if len(pk) != pk_size or len(signature) != signature_size:
                return False
            key, whole = _exactly(pk, pk_size), _exactly(signature, signature_size)
            return verify_message(p, key, message, whole)

        @returns_bytes
        @ct.jit(frozen=True)
        def expand(seed: Secret[Bytes[32]], sk: Secret[Bytes[sk_size]]) -> Bytes[pk_size]:
            """`keygen`, with `sk` written where the caller keeps it."""
            pk, sk[:] = generate(p, seed)
            return pk

        @returns_bytes
        @ct.jit(frozen=True)
        def sign_mu(sk: Secret[Bytes[sk_size]], mu: Bytes[64]) -> Bytes[signature_size]:
            """`sign`, from μ, with an `rnd` that never leaves protected memory."""
            return sign_representative(p, sk, mu, ct.random_bytes(32))

        @ct.jit(frozen=True)
        def verify_mu(pk: Bytes[pk_size], mu: Bytes[64], signature: Bytes[signature_size]) -> bool:
            return verify_representative(p, pk, mu, signature)

        self.keygen, self.sign, self.verify = keygen, sign, verify
        self._expand, self._sign_mu, self._verify_mu = expand, sign_mu, verify_mu
        self._parameters = p

    def __repr__(self) -> str:
        return f"MLDSA{self._parameters.k}{self._parameters.l}"


@returns_bytes
@ct.jit(frozen=True)
def hash_of_both(head: bytes, data: bytes) -> Bytes[64]:
    """H(head ‖ data, 64), which gives both tr and μ."""
    return representative(head, data)


def _exactly(data: bytes, size: int) -> bytearray:
    """A copy whose length is known when compiling."""
    copy = bytearray(size)
    memoryview(copy)[:] = data
    return copy


MLDSA44 = ParameterSet(
    Parameters(k=4, l=4, eta=2, tau=39, gamma1=2**17, gamma2=Q // 88, omega=80, commitment_size=32)
)
MLDSA65 = ParameterSet(
    Parameters(k=6, l=5, eta=4, tau=49, gamma1=2**19, gamma2=Q // 32, omega=55, commitment_size=48)
)
MLDSA87 = ParameterSet(
    Parameters(k=8, l=7, eta=2, tau=60, gamma1=2**19, gamma2=Q // 32, omega=75, commitment_size=64)
)
