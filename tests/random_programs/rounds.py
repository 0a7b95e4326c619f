"""Loops whose rounds do not depend on each other, and loops of which that is only nearly so."""

import contextlib
import math
from unittest import mock

from ctpy.frontend.state import loops
from ctpy.passes.lanes.loops import groups
from tests.random_programs.themes.grammar import Theme, Writer

_MODULE = """
    TABLE = [(k * k * 37 + 11) % 1009 for k in range(300)]

    def stirred(x):
        x = u32(x & 0xFFFFFFFF)
        return int(ct.rotl(x, 8) ^ x * 9 ^ ct.rotl(x, 13))

    @ct.jit(secret_errors="defer"$option)
    def f(a: bytearray, b: bytes, c: $bytes, w: $words, p: Public[Range[40]], s: $scalar):
        alias, t, out, items = a, list(TABLE[:200]), bytearray(), []
        k, count, total, bits, last = p, s & 0xFFFFFFFF, 0, 0, 0
        $loop
        $maybe_loop
        return $result, $result
"""

_THEME = Theme(
    {
        "module": (_MODULE,),
        "bytes": ("Bytes[140]", "Bytes[67]", "Public[Bytes[140]]", "Public[bytes]"),
        "words": ("Array[$item, 130]", "Array[$item, 130]", "Public[Array[$item, 130]]"),
        "item": (
            "Range[3329]", "Range[-100, 100]", "Range[2**16]", "Range[-2**15, 2**15]",
            "Range[2**32]", "Range[-2**31, 2**31]", "Range[2**64]", "Range[2**24]",
        ),
        "scalar": ("Range[256]", "Range[2**32]", "Range[-500, 500]", "Public[Range[4096]]"),
        "result": ("bytes(out)", "items", "t", "total, bits", "k, count", "last", "t, bytes(out)"),
        "maybe_loop": ("pass", "pass", "$loop"),
        "loop": (
            *["for i in $range:\n    $round"] * 8,
            "for i, v in enumerate($sequence):\n    last = v\n    $round",
            "i = $start\nwhile i < $count:\n    $round\n    i += $step",
            "if s & 1:\n    for i in range(33):\n        $update",
            "out += bytes((x ^ y) + $small & 255 for x, y in zip($sequence, $sequence))",
            "items += [$narrow for i in $range]",
            "for i in range(0, len(b), $size):\n    $chunk",
            "rest = b\nwhile rest:\n    out += bytes(x ^ 5 for x in rest[:4])\n    rest = rest[4:]",
            "for n in range(3):\n    for i in range(p * n, p * n + $count):\n        $round",
            "for i in range($count):\n    for j in range($size):\n        $inner",
            """
            n = $size
            while n:
                for start in range(0, 128, 2 * n):
                    k += 1
                    for i in range(start, start + n):
                        x = t[i + n] * TABLE[k] % $modulus
                        t[i + n$nudge], t[i] = (t[i] - x) % 1009, (t[i] + x) % 1009
                n //= 2
            """,
        ),
        "option": ("", "", "", ", spectre=False"),
        "nudge": ("", "", "", " - 1"),
        "range": (
            "range($count)", "range($count)", "range($count)", "range($start, $count)",
            "range($start, $count, $step)", "reversed(range($count))", "range($count, $start, -2)",
        ),
        "count": (
            "len(a)", "len(a)", "len(b)", "min(len(a), len(b))", "len(a) // 3", "len(a) - 1", "p",
            "0", "1", "7", "16", "32", "33", "64", "100", "128",
        ),
        "start": ("0", "1", "3", "p"),
        "step": ("1", "2", "3", "4"),
        "size": ("2", "3", "4", "8", "16", "32"),
        "sequence": ("a", "b", "c", "b[p:]", "t", "w", "c[::-1]", "b[::2]"),
        "round": (
            "$update", "$update", "$update", "$update\n$update", "$update\n$statement",
            "$statement\n$update", "$statement\n$statement\n$statement",
        ),
        "update": (
            "a[$index] = $number & 255",
            "a[i] ^= $number & 255",
            "alias[$index] = $number & 255",
            "t[$index] = $narrow",
            "t[i] = $narrow",
            "w[$index] = $number % 97",
            "t[2 * i], t[2 * i + 1] = $narrow, $narrow",
            "t[i], t[$index] = t[$index], t[i]",
            "if $secret_test:\n    a[$index] = $number & 255",
            "if $secret_test:\n    t[i] = $narrow\nelse:\n    t[$index] = $narrow",
        ),
        "statement": (
            "$update",
            "out.append($number & 255)",
            "out += ($number & 0xFFFFFF).to_bytes(3, 'big')",
            "out += struct.pack('<HI', $number & 0xFFFF, $number & 0xFFFFFFFF)",
            "items.append($narrow)",
            "total += $narrow",
            "total -= $atom & 255",
            "if $secret_test:\n    total += 1",
            "if $secret_test:\n    raise ValueError",
            "if i < len(a) // 4:\n    ct.store(a, 4 * i, u32($number & 0xFFFFFFFF))",
            "total = (total + $number) & 0xFFFFFFFF",
            "total = (total * 3 + $atom) & 0xFFFF",
            "bits |= $number & 0xFFFF",
            "bits ^= $narrow",
            "k += $step",
            "k += p",
            "count = count + 1 & 0xFFFFFFFF",
            "last = $narrow",
            "last = i",
            "if $public_test:\n    $leave",
            "if $public_test:\n    $update",
            "x = $atom & 0xFFFFFFFF\nfor _ in range(70):\n    $mix\nt[i] = x >> 20",
        ),
        "leave": ("break", "break", "raise ValueError", "raise KeyError(i)"),
        "mix": (
            "x = (x << 7 & 0xFFFFFFFF | x >> 25) + (x ^ s) & 0xFFFFFFFF",
            "x = (x * 5 + TABLE[_] + (x >> 3)) % 65521",
        ),
        "chunk": (
            "out += bytes(x ^ y for x, y in zip(b[i:i + $size], c))",
            "out += bytes(x ^ y for x, y in zip(b[i:i + 4], struct.pack('<I', count)))\n"
            "count = count * 1 + 1 & 0xFFFFFFFF",
            "out += b[i:i + $size][::-1]",
            "x = int.from_bytes(b[i:i + 2], 'big') * 3 & 0xFFFF\n"
            "if i + 2 <= len(a):\n    a[i:i + 2] = x.to_bytes(2, 'little')",
            "items.append(int.from_bytes(b[i:i + $size], 'little') >> 3 & 0xFFFFFFFF)",
        ),
        "inner": (
            "a[$size * i + j] ^= $number & 255",
            "t[i + j] = $narrow",
            "total += c[i + j]",
            "out.append(j + $atom & 255)",
        ),
        "index": (
            "i", "i", "i", "i", "i", "i + 1", "i - 1", "i + p", "i + 8", "i + 32", "2 * i",
            "2 * i + 1", "3 * i + 2", "4 * i", "63 - i", "-1 - i", "k", "p", "0", "i // 2",
        ),
        "public_test": ("i == p", "i > 50", "i < p", "p > 20", "i & 1", "i != 70", "k >= 90"),
        "secret_test": ("$atom < $atom", "$atom & 1", "$atom == $small", "$atom > 100"),
        "fixed": ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"),
        "small": ("1", "3", "7", "100", "255"),
        "modulus": ("3", "7", "251", "1009", "3329", "12289", "65521", "8380417"),
        "atom": (
            "a[$index]", "b[i]", "b[$index]", "c[i]", "c[$index]", "w[i]", "w[$index]", "t[i]",
            "t[$index]", "TABLE[i]", "i", "s", "p", "k", "count", "$small",
        ),
        "narrow": ("$number % $modulus", "$number & 0xFFF", "($number & 1023) - 500"),
        "number": (
            "$atom", "$atom", "($atom + $atom)", "($atom - $atom)", "($atom * $atom)",
            "($atom ^ $number)", "($atom & $atom | $atom)", "($number >> 3)", "($atom << 5)",
            "($atom >> ($atom & 7))", "($number // $modulus)", "min($atom, $atom)",
            "abs($atom - $atom)", "($atom if $secret_test else $number)", "(-$atom)",
            "($atom & 0xFFFF).bit_count()", "($atom & 0xFFFF).bit_length()", "stirred($atom)",
            "int($fixed($atom) * $atom >> 2)", "int(~$fixed($atom) + $atom)",
            "int.from_bytes(($atom & 0xFFFFFFFF).to_bytes(4, 'big'), 'little')",
            "(($atom & 7) << ($atom & 15))", "max($atom, $atom)", "($atom <= $atom)",
        ),
    }
)  # fmt: skip


def rounds(random):
    return Writer(random, [_THEME]).module()


@contextlib.contextmanager
def in_lanes_at_any_cost():
    """Short loops are rolled too, and each that can be in lanes is."""
    with (
        mock.patch.multiple(groups, _START=0, _FINISH=0, _WORTHWHILE=math.inf),
        mock.patch.object(loops, "_SMALL", 100),
    ):
        yield
