"""The construction: a stream's state, and how a chunk is sealed and opened under it.

The state is ChaCha20's key and then its nonce, which is a counter and eight bytes that each MAC is
added to. Block 0 of the keystream keys Poly1305, block 1 hides the tag, and the rest the data.
A chunk is the hidden tag, the ciphertext and the MAC.
"""

from typing import TypeAlias

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret, u8, u32, u64, u128
from ctpy.primitives import InvalidTag, _aead, _chacha, _keystream, _poly, _poly_lanes, chacha20
from ctpy.primitives._keystream import BLOCK, Stream

HEADER_SIZE, STATE_SIZE = 24, 44
MAC_SIZE = 16
OVERHEAD = 1 + MAC_SIZE
LONGEST = BLOCK * (_chacha.BLOCKS - 2)  # data in one chunk

State: TypeAlias = Bytes[STATE_SIZE]
_COUNTER, _CHAIN = 32, 36  # where the two parts of the nonce are
_REKEY = 2  # the bit of a tag that asks for it


@ct.jit(frozen=True)
def start(state: State, key: Secret[Bytes[32]], header: Bytes[HEADER_SIZE]) -> None:
    _restart(state, _chacha.hchacha20(key, header[:16]), header[16:])


@ct.jit(frozen=True)
def rekey(state: State) -> None:
    """Encrypt the key and the chain under themselves, so that earlier chunks cannot be opened."""
    key = state[:_COUNTER]
    fresh = chacha20.xor(key, state[_COUNTER:], 0, key + state[_CHAIN:])
    _restart(state, fresh[:32], fresh[32:])


@ct.jit(frozen=True)
def push(state: State, data: Secret[bytes], aad: bytes, tag: Public[Range[256]]) -> bytes:
    """The next chunk."""
    stream, first_blocks = _begin(state, len(data))
    chunk = bytearray(len(data) + OVERHEAD)
    ciphertext = memoryview(chunk)[1 : 1 + len(data)]
    first_blocks[BLOCK] ^= tag
    chunk[0] = first_blocks[BLOCK]
    _keystream.xor(stream, ciphertext, data)
    mac = _mac(first_blocks, aad, ciphertext)
    ct.store(chunk, 1 + len(data), mac)
    _advance(state, mac, tag)
    return bytes(chunk)


@ct.jit(frozen=True)
def pull(state: State, chunk: bytes, aad: bytes, out: bytearray) -> Public[u8]:
    """Write the next chunk's data to `out`, and give its tag. A forgery changes nothing."""
    if len(chunk) != len(out) + OVERHEAD:
        raise InvalidTag
    stream, first_blocks = _begin(state, len(out))
    ciphertext = memoryview(chunk)[1 : 1 + len(out)]
    hidden_tag = chunk[0]
    tag, first_blocks[BLOCK] = first_blocks[BLOCK] ^ hidden_tag, hidden_tag
    mac = _mac(first_blocks, aad, ciphertext)
    if _aead.is_forged(mac, ct.load(u128, chunk, 1 + len(out))):
        raise InvalidTag
    _keystream.xor(stream, out, ciphertext)
    tag = ct.declassify(tag)  # the caller is told the tag of a genuine chunk
    _advance(state, mac, tag)
    return tag


def _restart(state: State, key: Bytes[32], chain: Bytes[8]) -> None:
    state[:_COUNTER], state[_CHAIN:] = key, chain
    ct.store(state, _COUNTER, u32(1))


def _begin(state: State, length: int) -> tuple[Stream, bytearray]:
    """The keystream for data of this length, and a buffer that starts with blocks 0 and 1."""
    if length > LONGEST:
        raise ValueError("`data` is too long for one chunk")
    key, nonce = state[:_COUNTER], state[_COUNTER:]
    free = _chacha.few_blocks() - 2  # come with those two, for the end of the data
    stop = _keystream.batches_end(length, BLOCK * free)
    blocks = bytearray(2 * BLOCK + _keystream.batch_bytes())
    _chacha.by_rows(key, nonce, [0, 1] + [2 + stop // BLOCK + n for n in range(free)], blocks)
    return _chacha.stream(key, nonce, 2, stop, memoryview(blocks)[2 * BLOCK :]), blocks


def _mac(first_blocks: bytearray, aad: bytes, ciphertext: memoryview) -> u128:
    r, s = _poly.split_key(first_blocks)
    h = _poly.absorb(0, r, aad, padded=True)
    h = _poly.absorb(h, r, first_blocks[BLOCK : 2 * BLOCK])
    rest = len(ciphertext) % 16
    whole = len(ciphertext) - rest
    h = _poly_lanes.absorb(h, r, ciphertext[:whole])
    # Unlike RFC 8439, libsodium follows a partial block with as many zeros as that has bytes.
    end = memoryview(bytearray(48))
    end[:rest] = ciphertext[whole:]
    ct.store(end, 2 * rest, u64(len(aad)))
    ct.store(end, 2 * rest + 8, u64(BLOCK + len(ciphertext)))
    return _poly.finish(_poly.absorb(h, r, end[: 2 * rest + 16]), s)


def _advance(state: State, mac: u128, tag: int) -> None:
    counter = ct.load(u32, state, _COUNTER) + 1
    ct.store(state, _COUNTER, counter)
    ct.store(state, _CHAIN, ct.load(u64, state, _CHAIN) ^ u64(mac))
    if tag & _REKEY or ct.declassify(counter == 0):  # the number of chunks is public
        rekey(state)
