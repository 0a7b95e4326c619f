"""The crypto instructions, each defined by constant-time code in the ctpy language.

A definition is the specification, runs in `py_func`, and is compiled for a target that lacks the
instruction. A *block* is 16 bytes of a `Vec`; operations on blocks treat each one apart.
"""

from __future__ import annotations

from typing import Any

from ctpy.language.fixed import i16, i32, u8, u32, u64
from ctpy.language.operations import bitcast, mul_low32, mul_wide, rotr, shuffle, unroll
from ctpy.language.types import VecType
from ctpy.language.vec import Vec, vec_class

_V: Any = Vec
_LOW_BITS = 0x0101010101010101
_MASK26 = (1 << 26) - 1
_MASK52 = (1 << 52) - 1


def common_type(name: str, lane: Any, group: int, types: list[VecType | None]) -> VecType:
    """The one type of an instruction's operands: `lane`s (any if None), `group` at a time."""
    first = types[0]
    if (
        first is None
        or any(other != first for other in types)
        or (lane is not None and first.lane != lane.type)
        or first.length % group
    ):
        length = f"{group} * n" if group > 1 else "n"
        spelled = f"Vec[{lane.__name__ if lane else 'T'}, {length}]"
        raise TypeError(f"ct.{name} needs operands of one type {spelled}")
    return first


def operands(name: str, lane: Any, group: int, *values: Any) -> tuple[Any, int]:
    """Check an instruction's operands. Gives their class, and their size in bytes."""
    types = [value.type if isinstance(value, Vec) else None for value in values]
    described = common_type(name, lane, group, types)
    return vec_class(described), described.size


# AES (FIPS 197). A column of the state is a u32 lane, with row 0 in its low byte.


def aes_encrypt_round(state: Any, key: Any, /) -> Any:
    """ShiftRows, SubBytes, MixColumns and AddRoundKey, on each block of a `Vec[u8, 16 * n]`."""
    kind, size = operands("aes_encrypt_round", u8, 16, state, key)
    return bitcast(kind, _mix_columns(_shift_rows(_sub_bytes(state, size), 1))) ^ key


def aes_encrypt_last(state: Any, key: Any, /) -> Any:
    """`aes_encrypt_round` without MixColumns."""
    kind, size = operands("aes_encrypt_last", u8, 16, state, key)
    return bitcast(kind, _shift_rows(_sub_bytes(state, size), 1)) ^ key


def aes_decrypt_round(state: Any, key: Any, /) -> Any:
    """InvShiftRows, InvSubBytes, InvMixColumns and AddRoundKey: the equivalent inverse cipher."""
    kind, size = operands("aes_decrypt_round", u8, 16, state, key)
    return bitcast(kind, _unmix_columns(_shift_rows(_unsub_bytes(state, size), -1))) ^ key


def aes_decrypt_last(state: Any, key: Any, /) -> Any:
    """`aes_decrypt_round` without InvMixColumns."""
    kind, size = operands("aes_decrypt_last", u8, 16, state, key)
    return bitcast(kind, _shift_rows(_unsub_bytes(state, size), -1)) ^ key


def aes_inverse_mix(key: Any, /) -> Any:
    """InvMixColumns, which turns a round key into one for `aes_decrypt_round`."""
    kind, size = operands("aes_inverse_mix", u8, 16, key)
    return bitcast(kind, _unmix_columns(bitcast(_V[u32, size // 4], key)))


def _shift_rows(columns: Any, step: int) -> Any:
    result = columns & 0xFF
    for row in (1, 2, 3):
        order = [i & ~3 | i + step * row & 3 for i in range(len(columns))]
        result |= shuffle(columns, order) & 0xFF << 8 * row
    return result


def _times_x(columns: Any) -> Any:
    top = columns & 0x80808080
    return (columns ^ top) << 1 ^ top - (top >> 7) & 0x1B1B1B1B


def _mix_columns(columns: Any) -> Any:
    below = rotr(columns, 8)
    pairs = columns ^ below
    return _times_x(pairs) ^ below ^ rotr(pairs, 16)


def _unmix_columns(columns: Any) -> Any:
    return _mix_columns(columns ^ _times_x(_times_x(columns ^ rotr(columns, 16))))


def _unsub_bytes(state: Any, size: int) -> Any:
    # The S-box is an inversion followed by an affine map, and inversion is its own inverse.
    return _unaffine(_sub_bytes(_unaffine(bitcast(_V[u32, size // 4], state)), size))


def _unaffine(columns: Any) -> Any:
    result = 0x05050505
    for places in (1, 3, 6):
        low = ((1 << places) - 1) * 0x01010101
        result = (columns << places & ~low | columns >> 8 - places & low) ^ result
    return result


def _sub_bytes(state: Any, size: int) -> Any:
    """The S-box of every byte, as columns."""
    words = bitcast(_V[u64, size // 8], state)
    if size % 128:  # bit 0 of each byte carries one wire of the circuit
        result = 0
        for place, bit in enumerate(_sbox_circuit([words >> i for i in range(8)])):
            result = (bit & _LOW_BITS) << place ^ result
    else:  # every bit carries one, with eight parts transposed into eight planes of bits
        lanes = size // 64
        parts = [shuffle(words, range(i * lanes, (i + 1) * lanes)) for i in range(8)]
        parts = _transposed(_sbox_circuit(_transposed(parts)))
        for count in (4, 2, 1):
            both = range(2 * len(parts[0]))
            parts = [shuffle(parts[2 * i], parts[2 * i + 1], both) for i in range(count)]
        (result,) = parts
    return bitcast(_V[u32, size // 4], result ^ 0x63 * _LOW_BITS)


def _transposed(rows: list[Any]) -> list[Any]:
    """In each byte, bit j of row i becomes bit i of row j."""
    rows = list(rows)
    for step, mask in unroll(((1, 0x55), (2, 0x33), (4, 0x0F))):
        for i in unroll([i for i in range(8) if not i & step]):
            change = (rows[i] >> step ^ rows[i + step]) & mask * _LOW_BITS
            rows[i], rows[i + step] = rows[i] ^ change << step, rows[i + step] ^ change
    return rows


def _sbox_circuit(bits: list[Any]) -> list[Any]:
    """Boyar and Peralta's circuit for the S-box, less its constant; lowest bit first."""
    x7, x6, x5, x4, x3, x2, x1, x0 = bits
    # Into the basis of a tower of fields.
    y14, y13, y9, y8, t0 = x3 ^ x5, x0 ^ x6, x0 ^ x3, x0 ^ x5, x1 ^ x2
    y1, y12 = t0 ^ x7, y13 ^ y14
    y4, y2, y5, t1 = y1 ^ x3, y1 ^ x0, y1 ^ x6, x4 ^ y12
    y3, y15, y20 = y5 ^ y8, t1 ^ x5, t1 ^ x1
    y6, y10, y11 = y15 ^ x7, y15 ^ t0, y20 ^ y9
    y7, y17, y19, y16 = x7 ^ y11, y10 ^ y11, y10 ^ y8, t0 ^ y11
    y21, y18 = y13 ^ y16, x0 ^ y16
    # The norm, in GF(16).
    t2, t7, t12 = y12 & y15, y13 & y16, y9 & y11
    t14, t16 = y14 & y17 ^ t12, y8 & y10 ^ t12
    t21 = y3 & y6 ^ t2 ^ t14 ^ y20
    t22 = y4 & x7 ^ t2 ^ t16 ^ y19
    t23 = y5 & y1 ^ t7 ^ t14 ^ y21
    t24 = y2 & y7 ^ t7 ^ t16 ^ y18
    # Its inverse.
    t25, t26 = t21 ^ t22, t21 & t23
    t27 = t24 ^ t26
    t29 = t25 & t27 ^ t22
    t33 = (t22 ^ t26) & (t23 ^ t24) ^ t24
    t36 = t24 & (t27 ^ t33)
    t37 = t36 ^ t23 ^ t33
    t40 = t25 ^ t29 & (t27 ^ t36)
    t41, t42, t43, t44 = t40 ^ t37, t29 ^ t33, t29 ^ t40, t33 ^ t37
    # Times the conjugate.
    inverse = [t44, t37, t33, t43, t40, t29, t42, t42 ^ t41, t41]
    halves = [y15, y6, x7, y16, y1, y7, y11, y17, y10, y12, y3, y4, y13, y5, y2, y9, y14, y8]
    z = [inverse[i % 9] & halves[i] for i in range(18)]
    # Out of the tower, through the affine map.
    t46, t47, t48, t49 = z[15] ^ z[16], z[10] ^ z[11], z[5] ^ z[13], z[9] ^ z[10]
    t50, t52, t53, t54 = z[2] ^ z[12], z[7] ^ z[8], z[0] ^ z[3], z[6] ^ z[7]
    t57, t58, t59 = t50 ^ t53, z[4] ^ t46, z[3] ^ t54
    t61, t62, t63, t64 = z[14] ^ t57, t52 ^ t58, t49 ^ t58, z[4] ^ t59
    t65, t66 = t61 ^ t62, z[1] ^ t63
    s3 = t53 ^ t66
    return [
        t48 ^ t46 ^ t57,
        z[12] ^ t48 ^ t62,
        t47 ^ t65,
        z[2] ^ z[5] ^ t66,
        s3,
        z[16] ^ z[17] ^ t64 ^ t65,
        t64 ^ s3,
        t59 ^ t63,
    ]


# Multiplication.


def clmul(a: Any, b: Any, i: int, j: int, /) -> Any:
    """In each block of a `Vec[u64, 2 * n]`, the carry-less product of `a`'s lane i and `b`'s j."""
    kind, size = operands("clmul", u64, 2, a, b)
    if i not in (0, 1) or j not in (0, 1):
        raise ValueError("ct.clmul chooses lane 0 or 1 of each block")
    lanes = range(size // 8)
    x = bitcast(kind, _halves(a, size, 2 * i))
    y = bitcast(kind, _halves(b, size, 2 * j))
    swap = [n ^ 1 for n in lanes]
    crossed = _clmul32(x, shuffle(y, swap))
    middle = crossed ^ shuffle(crossed, swap)
    high = kind([-(n & 1) for n in lanes])
    return _clmul32(x, y) ^ middle << 32 & ~high ^ middle >> 32 & high


def _halves(value: Any, size: int, first: int) -> Any:
    """In each block, u32 lanes `first` and `first + 1`, each at the bottom of a u64."""
    order = [n & ~3 | first | n >> 1 & 1 for n in range(size // 4)]
    return shuffle(bitcast(_V[u32, size // 4], value), order)


def _clmul32(a: Any, b: Any) -> Any:
    # With three zeros between bits, at most eight terms meet, and no carry reaches the next bit.
    masks = [0x1111111111111111 << i for i in range(4)]
    x, y = [a & mask for mask in masks], [b & mask for mask in masks]
    result = 0
    for i in range(4):
        terms = [mul_low32(x[k], y[i - k]) for k in range(4)]
        result = (terms[0] ^ terms[1] ^ terms[2] ^ terms[3]) & masks[i] | result
    return result


def mul52_low(total: Any, a: Any, b: Any, /) -> Any:
    """In each u64 lane, `total` plus bits 0 to 51 of the product of the low 52 bits of each."""
    operands("mul52_low", u64, 1, total, a, b)
    return total + (a * b & _MASK52)


def mul52_high(total: Any, a: Any, b: Any, /) -> Any:
    """`mul52_low`, with bits 52 to 103 of the product."""
    operands("mul52_high", u64, 1, total, a, b)
    a0, a1, b0, b1 = a & _MASK26, a >> 26 & _MASK26, b & _MASK26, b >> 26 & _MASK26
    middle = mul_low32(a0, b1) + mul_low32(a1, b0) + (mul_low32(a0, b0) >> 26)
    return total + mul_low32(a1, b1) + (middle >> 26)


def mul_round(a: Any, b: Any, /) -> Any:
    """In each i16 lane, `(a * b + 2**14) >> 15`."""
    operands("mul_round", i16, 1, a, b)
    low, high = mul_wide(a, b)
    return (high << 1) + ((low >> 14 & 3) + 1 >> 1)


def mul_add_pairs(a: Any, b: Any, /) -> Any:
    """From i16 lanes, half as many i32 lanes: `a[2*i] * b[2*i] + a[2*i + 1] * b[2*i + 1]`."""
    _, size = operands("mul_add_pairs", i16, 2, a, b)
    x, y = bitcast(_V[i32, size // 4], a), bitcast(_V[i32, size // 4], b)
    return (x << 16 >> 16) * (y << 16 >> 16) + (x >> 16) * (y >> 16)


# SHA-256 (FIPS 180-4), on blocks of four u32 lanes.


def sha256_rounds(hgdc: Any, feba: Any, words: Any, /) -> Any:
    """Two rounds, with `K[t] + W[t]` in lanes 0 and 1 of `words`. Gives the new f, e, b and a.

    The new h, g, d and c are the old `feba`.
    """
    operands("sha256_rounds", u32, 4, hgdc, feba, words)
    h, g, d, c = _spread(hgdc)
    f, e, b, a = _spread(feba)
    for word in _spread(words)[:2]:
        t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (g ^ e & (f ^ g)) + word
        t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + (a & b | c & (a | b))
        a, b, c, d, e, f, g, h = t1 + t2, a, b, c, d + t1, e, f, g
    return _in_blocks(_in_blocks(f, e, (0, 4, 0, 4)), _in_blocks(b, a, (0, 4, 0, 4)), (0, 1, 4, 5))


def sha256_message1(w0: Any, w4: Any, /) -> Any:
    """From W[0:4] and W[4:8], `W[t] + sigma0(W[t + 1])` for t in 0..3."""
    operands("sha256_message1", u32, 4, w0, w4)
    w1 = _in_blocks(w0, w4, (1, 2, 3, 4))
    return w0 + (rotr(w1, 7) ^ rotr(w1, 18) ^ w1 >> 3)


def sha256_message2(partial: Any, w12: Any, /) -> Any:
    """W[16:20], from W[12:16] and the sums that lack only `sigma1(W[t - 2])`."""
    operands("sha256_message2", u32, 4, partial, w12)
    words = partial
    for _ in range(2):  # lanes 0 and 1 are right after one pass, and give the others
        back = _in_blocks(w12, words, (2, 3, 4, 5))
        words = partial + (rotr(back, 17) ^ rotr(back, 19) ^ back >> 10)
    return words


def _in_blocks(a: Any, b: Any, picks: tuple[int, ...]) -> Any:
    """`shuffle(a, b, picks)` for each block of four lanes."""
    count = len(a)
    return shuffle(a, b, [n + p % 4 + p // 4 * count for n in range(0, count, 4) for p in picks])


def _spread(value: Any) -> list[Any]:
    return [_in_blocks(value, value, (i, i, i, i)) for i in range(4)]


# Bits and lanes.


def ternary(a: Any, b: Any, c: Any, table: int, /) -> Any:
    """Any function of three bits: each bit of the result is bit `4*a + 2*b + c` of `table`."""
    kind, _ = operands("ternary", None, 1, a, b, c)
    if not 0 <= table <= 255:
        raise ValueError("the table of ct.ternary must be in 0..255")
    return kind(_tabulated(table, [a, b, c]))


def _tabulated(table: int, inputs: list[Any]) -> Any:
    if not inputs:
        return -table
    rows = 1 << len(inputs) - 1
    when_clear = table % (1 << rows)
    change = when_clear ^ table >> rows
    rest = _tabulated(when_clear, inputs[1:])
    return inputs[0] & _tabulated(change, inputs[1:]) ^ rest


def shuffle_bytes(table: Any, indices: Any, /) -> Any:
    """In each block of a `Vec[u8, 16 * n]`, `table[index % 16]`, or 0 for an index over 127."""
    kind, size = operands("shuffle_bytes", u8, 16, table, indices)
    wanted, result = indices & 0x8F, kind(0)
    for i in range(16):
        result |= shuffle(table, [n & ~15 | i for n in range(size)]) & (wanted == i)
    return result


def permute(table: Any, indices: Any, /) -> Any:
    """Lane by lane, `table[index % n]`, where the number of lanes n is a power of two."""
    kind, _ = operands("permute", None, 1, table, indices)
    count = len(table)
    if count & count - 1 or count > 128:
        raise TypeError("ct.permute needs a number of lanes that is a power of two, up to 128")
    wanted, result = indices & count - 1, kind(0)
    for i in range(count):
        result |= shuffle(table, [i] * count) & (wanted == i)
    return result


def sign_bits(value: Any, /) -> int:
    """The `int` whose bit i is the top bit of lane i."""
    _, size = operands("sign_bits", None, 1, value)
    count = len(value)
    width = size // count
    tops = [min(i, count - 1) * width + width - 1 for i in range(count + -count % 8)]
    tops = shuffle(bitcast(_V[u8, size], value), tops)
    result = 0
    for i, word in enumerate(bitcast(_V[u64, len(tops) // 8], tops)):
        result |= int((word & _LOW_BITS << 7) * 0x0002040810204081 >> 56) << 8 * i
    return result & (1 << count) - 1
