"""The ChaCha20 stream cipher of RFC 8439. It does not authenticate."""

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret
from ctpy.primitives import _chacha, _keystream
from ctpy.primitives._keystream import BLOCK

__all__ = ["xor"]


@ct.jit(frozen=True)
def xor(
    key: Secret[Bytes[32]], nonce: Bytes[12], counter: Public[Range[2**32]], data: Secret[bytes]
) -> bytes:
    """`data` XORed with the keystream from block `counter` on."""
    if len(data) > BLOCK * (_chacha.BLOCKS - counter):
        raise ValueError("`counter` would wrap before the end of `data`")
    out, spare = bytearray(len(data)), bytearray(_keystream.batch_bytes())
    stop = _keystream.batches_end(len(data), BLOCK * _chacha.few_blocks())
    if stop < len(data):
        _chacha.short_keystream(key, nonce, counter + stop // BLOCK, len(data) - stop, spare)
    _keystream.xor(_chacha.stream(key, nonce, counter, stop, spare), out, data)
    return bytes(out)
