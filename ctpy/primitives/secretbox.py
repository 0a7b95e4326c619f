"""NaCl's secretbox: XSalsa20 and Poly1305, with the tag before the ciphertext."""

import ctpy as ct
from ctpy import Bytes, Secret, u32, u128
from ctpy.primitives import InvalidTag, _aead, _keystream, _poly
from ctpy.primitives._aead import TAG
from ctpy.primitives._buffers import Data, Writable
from ctpy.primitives._keystream import BLOCK, SIGMA, Cipher, Step, Stream, Words

__all__ = ["decrypt", "encrypt"]

_HEAD = 32  # bytes of the message that share block 0 with the one-time key


@ct.jit(frozen=True)
def encrypt(key: Secret[Bytes[32]], nonce: Bytes[24], message: Secret[bytes]) -> bytes:
    """The tag and then the ciphertext. Never use a nonce twice with one key."""
    box = bytearray(TAG + len(message))
    ct.store(box, 0, _xor_and_tag(key, nonce, memoryview(box)[TAG:], message, encrypting=True))
    return bytes(box)


@ct.jit(frozen=True)
def decrypt(key: Secret[Bytes[32]], nonce: Bytes[24], box: bytes) -> bytes:
    """The message, or `InvalidTag`."""
    message = bytearray(_aead.length_before_tag(box))
    tag = _xor_and_tag(key, nonce, message, memoryview(box)[TAG:], encrypting=False)
    if _aead.is_forged(tag, ct.load(u128, box, 0)):
        raise InvalidTag  # which zeroes the result
    return bytes(message)


def _step(x: Words, b: int, a: int, d: int, places: int) -> None:
    x[b] ^= ct.rotl(x[a] + x[d], places)


def _quarter_round(a: int, b: int, c: int, d: int) -> list[Step]:
    return [(b, a, d, 7), (c, b, a, 9), (d, c, b, 13), (a, d, c, 18)]


_COLUMNS = (0, 4, 8, 12), (5, 9, 13, 1), (10, 14, 2, 6), (15, 3, 7, 11)
_ROWS = (0, 1, 2, 3), (5, 6, 7, 4), (10, 11, 8, 9), (15, 12, 13, 14)
_SALSA = Cipher(_step, _quarter_round, _COLUMNS, _ROWS, (8, 9))


def _state(key: Words, middle: Words) -> Words:
    a, b, c, d = [u32(word) for word in SIGMA]
    return [a, *key[:4], b, *middle, c, *key[4:], d]


def _hsalsa20(key: Words, nonce: Words) -> Words:
    x = _keystream.rounds(_SALSA, _state(key, nonce))
    return [x[index] for index in (0, 5, 10, 15, 6, 7, 8, 9)]


def _counters(first: int) -> Words:
    """The low and the high word of each counter in a batch."""
    low = _keystream.lane_blocks() + u32(first)
    return [low, u32(first >> 32) - (low < _keystream.lane_blocks())]  # a true lane is -1


def _xor_and_tag(
    key: Bytes[32], nonce: Bytes[24], out: Writable, data: Data, *, encrypting: bool
) -> u128:
    nonce_words = _keystream.words(nonce)
    subkey = _hsalsa20(_keystream.words(key), nonce_words[:4])
    start = _state(subkey, [*nonce_words[4:], u32(0), u32(0)])

    head = min(len(data), _HEAD)
    out_rest, data_rest = memoryview(out)[head:], memoryview(data)[head:]
    block_0, spare = bytearray(BLOCK), bytearray(_keystream.batch_bytes())
    stream = Stream(_SALSA, start, lambda before: _counters(1 + before), len(data_rest), spare)
    if len(data) > _HEAD:
        _keystream.xor_first_batch(stream, out_rest, data_rest, block_0)
    else:
        _keystream.one_block(_SALSA, start, block_0)
    _keystream.xor_short(out, data, 0, head, memoryview(block_0)[BLOCK - _HEAD :])

    r, s = _poly.split_key(block_0)
    ciphertext = memoryview(out if encrypting else data)
    h = _poly.absorb(0, r, ciphertext[:head])
    h = _keystream.xor_and_absorb(
        stream, out_rest, data_rest, h, r, ciphertext[head:], padded=False
    )
    return _poly.finish(h, s)
