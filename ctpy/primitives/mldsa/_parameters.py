"""The constants of a parameter set, and the sizes in bytes that follow (FIPS 204, section 4)."""

from typing import NamedTuple

N, Q = 256, 8380417
D = 13  # the low bits of t, which the public key leaves out
T1_BITS = 10


class Parameters(NamedTuple):
    k: int
    l: int  # noqa: E741
    eta: int
    tau: int
    gamma1: int
    gamma2: int
    omega: int
    commitment_size: int  # of c̃: λ/4

    @property
    def beta(self) -> int:
        return self.tau * self.eta

    @property
    def s_bits(self) -> int:
        return (2 * self.eta).bit_length()

    @property
    def z_bits(self) -> int:
        return self.gamma1.bit_length()

    @property
    def w1_values(self) -> int:
        return (Q - 1) // (2 * self.gamma2)

    @property
    def w1_bits(self) -> int:
        return (self.w1_values - 1).bit_length()

    @property
    def pk_size(self) -> int:
        return 32 + 32 * T1_BITS * self.k

    @property
    def t0_offset(self) -> int:
        """Where t0 starts in a private key, after ρ, K, tr, s1 and s2."""
        return 128 + 32 * self.s_bits * (self.l + self.k)

    @property
    def sk_size(self) -> int:
        return self.t0_offset + 32 * D * self.k

    @property
    def hints_offset(self) -> int:
        """Where h starts in a signature, after c̃ and z."""
        return self.commitment_size + 32 * self.z_bits * self.l

    @property
    def signature_size(self) -> int:
        return self.hints_offset + self.omega + self.k
