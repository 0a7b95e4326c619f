"""`pow` with a modulus."""

from __future__ import annotations

import functools

from ctpy.frontend.model import arithmetic, calls
from ctpy.frontend.model.codes import Binary
from ctpy.frontend.plain import powers
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import INT, number
from ctpy.frontend.state.raising import check, prove
from ctpy.frontend.state.values import Object
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant


def power_modulo(t: Tracer, base: Object, exponent: Object, modulus: Object) -> Object:
    """`pow(base, exponent, modulus)`."""
    x, e, m = (
        arithmetic.scalar(t, each, "an argument of pow") for each in (base, exponent, modulus)
    )
    check(t, t.ne(m, 0), ValueError, "pow() 3rd argument cannot be 0", "the modulus may be zero")
    if e.constant is not None and e.constant < 0:
        x, e = _inverse(t, x, m), constant(-e.constant)
    elif e.constant is not None and m.constant == e.constant + 2 and _is_wide_prime(m.number):
        return number(t.apply(op.INVERSE, x, m))  # by Fermat's theorem
    prove(
        t, t.le(0, e), "the exponent of pow may be negative", "Use a Range for it, or a constant."
    )
    if e.constant is None:
        return _by_variable(t, x, e, m)
    if e.constant <= 3:
        return arithmetic.binary(
            t,
            Binary.MOD,
            arithmetic.power(t, number(t.apply(op.MOD, x, m)), e.constant, INT),
            number(m),
        )
    width, first, steps = _windows(e.constant)
    t.function.note_transform(
        "power",
        t.position,
        f"a window chain of {sum(s for s, _ in steps)} squarings and "
        f"{len(steps) + (1 << width - 1)} multiplications",
    )
    squarings, odd = (tuple(column) for column in zip(*steps, strict=True)) if steps else ((), ())
    trailing = (e.constant & -e.constant).bit_length() - 1
    arguments: list[Object] = [
        number(x),
        number(m),
        1 << width - 1,
        first,
        squarings,
        odd,
        trailing,
    ]
    return calls.call(t, powers.power_by_windows, arguments)


def _by_variable(t: Tracer, x: Value, e: Value, m: Value) -> Object:
    operands: list[Object] = [number(x), number(e), number(m)]
    bits = e.fact.bits
    if m.fact.bits <= 64 or not e.fact.bounded or bits <= 4:
        return calls.call(t, powers.power_modulo, operands)
    width = min(range(2, 6), key=lambda w: (1 << w) + bits / w + _scan_cost(w, m) * bits / w)
    return calls.call(t, powers.power_by_table, [*operands, width, -(-bits // width)])


def _scan_cost(width: int, m: Value) -> float:
    """Reading every power in the table, as a share of one modular product."""
    return (1 << width) * 16 / min(m.fact.bits, 8192)


def _inverse(t: Tracer, x: Value, m: Value) -> Value:
    """Modulo the magnitude of `m`."""
    size = t.apply(op.MAX, t.apply(op.ABS, m), 1)
    x, odd = t.apply(op.MOD, x, size), t.low(size, 1)
    # For an even modulus, x must be odd. Then m * y = 1 (mod x) gives x * ((1 - m * y) / x) = 1.
    x_if_odd = t.apply(op.OR, x, 1)
    operands = t.select(odd, x, size), t.select(odd, size, x_if_odd)
    y = t.apply(op.INVERSE, *operands)
    if size.constant is not None and size.constant > 2 and _is_prime(size.constant):
        exists = t.ne(x, 0)  # which is simple enough to be proved
    else:
        coprime = t.apply(op.OR, t.ne(y, 0), t.eq(operands[1], 1))
        exists = t.all(coprime, t.low(t.apply(op.OR, x, size), 1))
    message = "base is not invertible for the given modulus"
    check(t, exists, ValueError, message, "the base may have no inverse")
    return t.select(odd, y, t.apply(op.DIV, t.sub(1, t.mul(size, y)), x_if_odd))


def _is_wide_prime(n: int) -> bool:
    return 64 < n.bit_length() <= 1024 and _is_prime(n)


def _windows(exponent: int) -> tuple[int, int, list[tuple[int, int]]]:
    """The window's width, the first odd power's index, and (squarings, index) for the others."""
    bits = f"{exponent:b}".rstrip("0")
    width = min(range(1, 7), key=lambda w: (1 << w - 1) + min(len(bits) / (w + 1), bits.count("1")))
    steps, done = [], 0
    while done < len(bits):
        start = bits.index("1", done)
        window = bits[start : start + width].rstrip("0")
        steps.append((start + len(window) - done, int(window, 2) >> 1))
        done = start + len(window)
    return width, steps[0][1], steps[1:]


@functools.cache
def _is_prime(n: int) -> bool:
    """Miller-Rabin, with bases that depend on `n` so that a composite cannot be made for them."""
    import random

    if n < 4:
        return n > 1
    twos = (n - 1 & 1 - n).bit_length() - 1
    bases = random.Random(n)
    for _ in range(40 if n.bit_length() <= 1024 else 4):
        x = pow(bases.randrange(2, n - 1), n - 1 >> twos, n)
        if x != 1 and all(pow(x, 1 << i, n) != n - 1 for i in range(twos)):
            return False
    return n % 2 == 1
