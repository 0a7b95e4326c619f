"""SHA-512 of two parts, block by block.

`hashlib` gives the same digests, but is compiled to three copies of the compression function for
each message of free length. Here every call takes one block, so that all share one copy.
"""

from __future__ import annotations

from ctpy.primitives._merkle_damgard import last_blocks
from ctpy.primitives._sha2 import SHA512, compress, output

_BLOCK = 128


def sha512(start: bytes, message: bytes = b"") -> bytes:
    """The digest of `start + message`. The length of `start` is a constant, below a block's."""
    state, held = bytearray(SHA512.initial), len(start)
    block, waiting = memoryview(bytearray(_BLOCK)), memoryview(bytearray(2 * _BLOCK))
    waiting[:held] = start
    for at in range(0, len(message) - _BLOCK + 1, _BLOCK):
        waiting[held : held + _BLOCK] = message[at : at + _BLOCK]
        block[:] = waiting[:_BLOCK]
        waiting[:held] = waiting[_BLOCK : _BLOCK + held]
        compress(SHA512, memoryview(state), block)
    left = len(message) % _BLOCK
    waiting[held : held + left] = message[len(message) - left :][:left]
    last = last_blocks(waiting[: held + left], held + len(message), _BLOCK, "big", room=2)
    for at in range(0, len(last) - _BLOCK + 1, _BLOCK):
        block[:] = last[at : at + _BLOCK]
        compress(SHA512, memoryview(state), block)
    return bytes(output(SHA512, state))
