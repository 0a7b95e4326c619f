"""Open a TLS 1.2 record under AES-128-CBC and HMAC-SHA1, safe from padding oracles and Lucky 13.

A record is an IV, then the encryption of: data, its MAC, and n + 1 bytes of value n. Wrong padding
and a wrong MAC take the same time and raise the same error. This is a case study: new protocols
should use an AEAD.
"""

from record_digest import MAC_SIZE, MOST_PADDING, sha1_compress, tls_mac

import ctpy as ct
from ctpy import Bytes, Secret, Vec, u8, u32

Block = Vec[u8, 16]
LONGEST = 2**14 + 2048


class BadRecord(Exception):
    """TLS's bad_record_mac."""


def round_keys(key):
    """AES-128's key expansion (FIPS 197, 5.2)."""
    keys = [ct.load(Block, key)]
    for constant in ct.unroll((1, 2, 4, 8, 16, 32, 64, 128, 0x1B, 0x36)):
        rotated = ct.shuffle(keys[-1], (13, 14, 15, 12) * 4)
        new = ct.aes_encrypt_last(rotated, ct.bitcast(Block, Vec[u32, 4](constant)))
        for places in (0, 4, 8, 12):
            new ^= ct.shuffle(Block(0), keys[-1], range(16 - places, 32 - places))
        keys.append(new)
    return keys


def cbc_decrypt(key, record):
    first, *middle, last = round_keys(key)
    middle = [ct.aes_inverse_mix(each) for each in reversed(middle)]
    plain = bytearray(len(record) - 16)
    for at in range(0, len(plain), 16):
        state = ct.load(Block, record, at + 16) ^ last
        for each in middle:
            state = ct.aes_decrypt_round(state, each)
        ct.store(plain, at, ct.aes_decrypt_last(state, first) ^ ct.load(Block, record, at))
    return plain


def open_with(decrypt, compress, key, mac_key, header, record):
    """RFC 5246, 6.2.3.2, over any CBC decryption and SHA-1 compression."""
    if len(record) % 16 or not 48 <= len(record) <= LONGEST:
        raise BadRecord
    plain = decrypt(key, record)
    most = len(plain) - MAC_SIZE - 1  # the length of the data, if it has the least padding

    padding = plain[-1]
    good = padding <= most
    for i in range(min(len(plain), MOST_PADDING)):
        if i <= padding and plain[-1 - i] != padding:
            good = False
    unused = padding if good else 0  # the MAC is checked either way

    length = max(most - unused, 0)
    expected = tls_mac(compress, mac_key, header, plain[:most], length)
    for offset in range(min(most + 1, MOST_PADDING)):
        if offset == unused and plain[most - offset :][:MAC_SIZE] != expected:
            good = False

    if not ct.declassify(good):  # the peer is told, by an alert
        raise BadRecord
    return plain[: ct.declassify(length)]  # of an authentic record, the receiver may know it


@ct.jit
def open_record(
    key: Secret[Bytes[16]], mac_key: Secret[Bytes[20]], header: Bytes[11], record: bytes
) -> Secret[bytes]:
    """The record's data. The header is its sequence number, type and version."""
    return open_with(cbc_decrypt, sha1_compress, key, mac_key, header, record)
