"""How many low bits of each integer are used.

A value is computed in the lesser of that and the bits that its range needs, so a sum that is only
ever masked to 32 bits is a 32-bit add. A value with neither bound is refused.
"""

from __future__ import annotations

from collections.abc import Iterable

from ctpy.errors import UnsupportedError
from ctpy.ir import op
from ctpy.ir.facts import INFINITY, container
from ctpy.ir.nodes import Function, If, Value, incoming, walk
from ctpy.limits import limit

_MODULAR = frozenset(
    {op.ADD, op.SUB, op.MUL, op.SQUARE, op.ADDC, op.SUBB, op.OR, op.XOR, op.COPY, op.CLASSIFY}
)


def unbounded(function: Function, values: list[Value]) -> UnsupportedError:
    """The refusal of `values`, which names the variable where they lose their bound."""
    flows, found = incoming(function.body), set(values)
    for value in values:
        sources = [x for x in (*value.arguments, *flows.get(value, ())) if _is_endless(x)]
        values += [x for x in sources if x not in found]
        found.update(sources)
    first = min(values, key=lambda value: (value.code is op.PHI, not value.name, value.serial))
    name = first.name or next((value.name for value in values if value.name), "")
    what = f"`{name}`" if name else "this value"
    return UnsupportedError(
        f"{what} may grow past the integer width limit of {limit('integer width'):,} bits, "
        "or without bound",
        first.position,
        "Mask it, as in x & 0xFFFFFFFF, reduce it with %, or give it a fixed type such as u64.",
    )


def used_bits(function: Function, by_range: bool = True) -> dict[Value, int]:
    """For each value that is used: how many of its low bits must be right; INFINITY for all.

    `by_range` takes it that each operation wraps to the registers that its range needs.
    """
    flows = incoming(function.body)
    used: dict[Value, int] = {}
    pending: list[tuple[Value, int]] = []
    for each in walk(function.body):
        if isinstance(each, If):
            pending.append((each.condition, 1))
        elif isinstance(each, Value) and each.code.effect and each.code is not op.ASSIGN:
            pending.append((each, INFINITY))
    raised: dict[Value, int] = {}
    while pending:
        value, bits = pending.pop()
        if value.code is op.CONST or used.get(value, -1) >= bits or value.code is op.UNDEFINED:
            continue
        ways = flows.get(value)
        if ways:  # a phi that feeds its own right shift would creep up bit by bit
            raised[value] = raised.get(value, 0) + 1
            bits = INFINITY if raised[value] > 8 else bits
        used[value] = bits
        if by_range and bits > 32 and not value.vector and value.fact.bounded:
            bits = min(bits, container(value.fact.bits))
        for way in ways or ():
            pending.append((way, bits))
        if value.guard:
            pending.append((value.guard, 1))
        pending += _demands(value, bits)
    most = limit("integer width")
    endless = [v for v, bits in used.items() if bits > most and _is_endless(v)]
    if endless:
        raise unbounded(function, endless)
    return used


def note_used_bits(function: Function) -> dict[Value, int]:
    """As `used_bits`, which each value then has as `.used`."""
    used = used_bits(function)
    for value, bits in used.items():
        value.used = bits
    return used


def is_long_product(value: Value) -> bool:
    """Whether it multiplies two numbers of four limbs or more, and so takes every register."""
    if value.code not in (op.MUL, op.SQUARE) or value.vector:
        return False
    return all(each.fact.bounded and each.fact.bits > 192 for each in value.arguments)


def _is_endless(value: Value) -> bool:
    return (
        not value.vector
        and not value.fact.bounded
        and value.code is not op.UNDEFINED
        and not value.code.effect
    )


def _demands(value: Value, bits: int) -> Iterable[tuple[Value, int]]:
    code, arguments = value.code, value.arguments
    if code is op.CURRENT:
        return ((value.variable, bits),)
    wants = [INFINITY] * len(arguments)
    if value.vector and code is not op.LOAD:
        if code in (op.SPLAT, op.PACK):
            wants = [8 * value.vector.lane.size] * len(arguments)
    elif code in _MODULAR:
        wants = [bits, bits, 1]
    elif code is op.MUL_ADD:
        wants = [bits] * 3
    elif code is op.AND:
        x, y = arguments[0].fact, arguments[1].fact
        a, b = x.bits if x.lo >= 0 else INFINITY, y.bits if y.lo >= 0 else INFINITY
        wants = [min(bits, b), bits] if b <= a else [bits, min(bits, a)]
    elif code is op.SELECT:
        wants[1:] = bits, bits
    elif code is op.SHL:
        wants[0] = max(bits - (arguments[1].constant or 0), 0)
    elif code is op.SHR and arguments[1].constant is not None:
        wants[0] = bits + max(arguments[1].constant, 0)
    elif code in (op.SIGNED, op.ROTL, op.BSWAP):
        wants[0] = min(bits, value.number) if code is op.SIGNED else value.number
    elif code in (op.MASK, op.WITHIN, op.CLAMP, op.INDEX, op.ADDRESS, op.CALL):
        wants = [64] * len(arguments)
    elif code in (op.LOAD, op.PUBLIC_LOAD, op.STORE):
        wants = [64, 8 * value.access.size]
    return zip(arguments, wants)  # noqa: B905  # an operation may lack the last operands
