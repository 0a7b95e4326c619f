"""What identifies each kind of key pair, in a key file and in `cryptography`."""

from typing import Literal, NamedTuple


class Algorithm(NamedTuple):
    name: str  # its classes are this, then "PrivateKey" or "PublicKey"
    oid: str
    private_size: int  # of the raw key, which is the seed where there is one
    public_size: int
    # What PKCS#8 holds: an OCTET STRING (RFC 8410), a tagged seed, or SEC 1's ECPrivateKey.
    layout: Literal["octets", "seed", "sec1"]
    counterpart: str  # as `name`, after its module in `cryptography.hazmat.primitives.asymmetric`
    curve: str | None = None  # the OID that is the algorithm's parameter


_NIST = "2.16.840.1.101.3.4"

X25519 = Algorithm("X25519", "1.3.101.110", 32, 32, "octets", "x25519.X25519")
ED25519 = Algorithm("Ed25519", "1.3.101.112", 32, 32, "octets", "ed25519.Ed25519")
P256 = Algorithm(
    "P256", "1.2.840.10045.2.1", 32, 65, "sec1", "ec.EllipticCurve", curve="1.2.840.10045.3.1.7"
)
MLKEM768 = Algorithm("MLKEM768", f"{_NIST}.4.2", 64, 1184, "seed", "mlkem.MLKEM768")
MLKEM1024 = Algorithm("MLKEM1024", f"{_NIST}.4.3", 64, 1568, "seed", "mlkem.MLKEM1024")
MLDSA44 = Algorithm("MLDSA44", f"{_NIST}.3.17", 32, 1312, "seed", "mldsa.MLDSA44")
MLDSA65 = Algorithm("MLDSA65", f"{_NIST}.3.18", 32, 1952, "seed", "mldsa.MLDSA65")
MLDSA87 = Algorithm("MLDSA87", f"{_NIST}.3.19", 32, 2592, "seed", "mldsa.MLDSA87")

ALGORITHMS = (X25519, ED25519, P256, MLKEM768, MLKEM1024, MLDSA44, MLDSA65, MLDSA87)
