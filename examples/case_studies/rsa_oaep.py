"""RSA-2048 decryption with the Chinese remainder theorem and OAEP, as RFC 8017 describes them.

In Python it leaks the exponents, and tells an attacker which check of the padding failed, which is
enough to decrypt (Manger's attack). Compiled, it shows only whether there is a message, and its
length. It has no blinding and no check against faults.
"""

import hashlib

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret

SIZE, DIGEST = 256, 32  # bytes
Prime = Secret[Range[2**1023, 2**1024]]
Residue = Secret[Range[2**1024]]


def mask(data: bytes, seed: bytes) -> bytes:
    """`data`, xored with what MGF1 makes of the seed."""
    stream = b""
    for counter in range(-(-len(data) // DIGEST)):
        stream += hashlib.sha256(seed + counter.to_bytes(4, "big")).digest()
    return bytes(x ^ y for x, y in zip(data, stream))


def message_start(block: bytes, label_hash: bytes) -> int:
    """A block is the label's hash, any zeros, a one and the message. If it is not, this is 0."""
    if block[:DIGEST] != label_hash:
        return 0
    for at in range(DIGEST, len(block)):
        if block[at] != 0:
            return at + 1 if block[at] == 1 else 0
    return 0


@ct.jit
def decrypt(
    ciphertext: Public[Bytes[SIZE]],
    label: Public[bytes],
    p: Prime,
    q: Prime,
    dp: Residue,
    dq: Residue,
    q_inverse: Residue,
):
    """The message, or None. The key is in the form of RFC 8017's section 3.2."""
    c = int.from_bytes(ciphertext, "big")
    m1, m2 = pow(c, dp, p), pow(c, dq, q)
    encoded = (m2 + q * ((m1 - m2) * q_inverse % p)).to_bytes(SIZE, "big")
    masked_seed, masked_block = encoded[1 : 1 + DIGEST], encoded[1 + DIGEST :]
    block = mask(masked_block, mask(masked_seed, masked_block))
    start = message_start(block, hashlib.sha256(label).digest())
    # The caller sees whether there is a message, and its length.
    start = ct.declassify(start if c < p * q and encoded[0] == 0 else 0)
    return block[start:] if start else None
