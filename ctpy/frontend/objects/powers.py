"""`pow` with a modulus."""

from __future__ import annotations

import functools
from typing import Any

from ctpy.frontend.model import calls
from ctpy.frontend.objects import arithmetic
from ctpy.frontend.plain import powers
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import INT, number
from ctpy.ir import op
from ctpy.ir.nodes import constant


def power_modulo(t: Tracer, base: Any, exponent: Any, modulus: Any) -> Any:
    """`pow(base, exponent, modulus)`."""
    x, e, m = (
        arithmetic.scalar(t, each, "an argument of pow") for each in (base, exponent, modulus)
    )
    t.check(t.ne(m, 0), ValueError, "pow() 3rd argument cannot be 0", "the modulus may be zero")
    if e.constant is not None and e.constant < 0:
        if m.constant is None or not _is_prime(m.constant):
            t.refuse(
                "a modular inverse needs a constant prime modulus",
                "For another modulus, raise to the power phi(m) - 1.",
            )
        x = t.apply(op.MOD, x, m)
        message = "base is not invertible for the given modulus"
        t.check(t.ne(x, 0), ValueError, message, "the base may have no inverse")
        e = constant(e.constant % (m.constant - 1))
    t.prove(t.le(0, e), "the exponent of pow may be negative", "Use a Range for it, or a constant.")
    if e.constant is None:
        return calls.call(t, powers.power_modulo, [number(x), number(e), number(m)])
    if e.constant <= 3:
        return arithmetic.binary(
            t, "mod", arithmetic.power(t, number(t.apply(op.MOD, x, m)), e.constant, INT), number(m)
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
    arguments = [number(x), number(m), 1 << width - 1, first, squarings, odd, trailing]
    return calls.call(t, powers.power_by_windows, arguments)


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
