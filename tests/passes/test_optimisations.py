"""Each optimisation has a program that is worse without it, and right either way."""

import itertools
from pathlib import Path

import pytest

import ctpy as ct
from ctpy import Bytes, Range, Vec, u8, u32
from ctpy.ir import op
from ctpy.ir.nodes import Loop, operations, walk
from ctpy.passes import optimise
from ctpy.passes.driver import Group
from tests.support.interpret import STEPS, assert_interprets, transformed

P = 2**255 - 19
TABLE = bytes(i * 7 % 251 for i in range(256))


def count(*codes):
    return lambda ir: sum(each.code in codes for each in operations(ir.body))


@ct.jit
def unused_product(a: u32, b: u32):
    for _ in range(a & 3):
        b = b * b
    return a


@ct.jit
def needless_mask(x: Range[1000]):
    return x & 255 if x < 100 else 0


@ct.jit
def whole_blocks(data: bytes):
    total = u32(0)
    for at in range(0, len(data) - 63, 64):
        total += ct.load(u32, data, at + 60)
    return total


@ct.jit
def tail(data: bytes) -> bytes:
    return bytes(bytearray(data[3:]))


@ct.jit
def cube(x: Range[P]):
    return (x * x % P) * x % P


@ct.jit
def multiples(x: Range[P], y: Range[P]):
    return 2 * x * y * y % P, x * y * y % P


@ct.jit
def squared_often(x: Range[3**121], count: ct.Public[Range[40]]):
    for _ in range(count):
        x = x * x % 3**121
    return x


@ct.jit
def ladder(x: Range[P], bits: Range[2**12]):
    low, high = 1, x
    for i in range(12):
        if bits >> i & 1:
            low, high = high, low
        low, high = low * low % P, low * high % P
        if bits >> i & 1:
            low, high = high, low
    return low * x % P


@ct.jit
def two_chains(x: Range[P], y: Range[P]):
    return (x * x % P) ** 2 % P, (y * y % P) ** 2 % P


@ct.jit
def inverted(data: bytes) -> bytes:
    out, block = bytearray(len(data)), Vec[u8, 128]
    for at in range(0, len(data) - 127, 128):
        ct.store(out, at, ct.load(block, data, at) ^ 255)
    return out


@ct.jit
def substituted(state: Bytes[16]):
    return bytes([TABLE[x] for x in state])


@ct.jit
def copied(items: ct.Array[u32, 100], at: ct.Public[Range[100]]):
    items = list(items)
    items[at] = 0
    return items


def zeroes_it_all_first(ir):
    fills = (each for each in operations(ir.body) if each.code is op.FILL)
    return next(fills).arguments[1].code is op.INPUT


def count_in_loops(code):
    return lambda ir: sum(count(code)(each) for each in walk(ir.body) if isinstance(each, Loop))


def products_that_wait(ir):
    def needs(value, other):
        return value is other or any(needs(each, other) for each in value.arguments)

    products = [each for each in operations(ir.body) if each.code is op.SQUARE]
    return sum(needs(later, earlier) for earlier, later in itertools.pairwise(products))


# For each: a program, the last pass to run, and what there is then less of.
CASES = {
    "remove_dead_code": (unused_product, "harden", count(op.MUL, op.SQUARE)),
    "simplify": (needless_mask, "prove_safety", count(op.AND)),
    "decide_inequalities": (whole_blocks, "linearise", lambda ir: len(ir.failures)),
    "elide_copies": (tail, "linearise", count(op.MOVE)),
    "relax_reductions": (cube, "split_limbs", count(op.SELECT)),
    "share_products": (multiples, "split_limbs", count(op.LIMB_LOW)),
    "use_montgomery_form": (squared_often, "split_limbs", count_in_loops(op.LIMB_LOW)),
    "merge_exchanges": (ladder, "split_limbs", count_in_loops(op.SELECT)),
    "schedule_products": (two_chains, "schedule_products", products_that_wait),
    "merge_copies": (copied, "expand_accesses", count(op.STORE)),
    "defer_fills": (inverted, "defer_fills", zeroes_it_all_first),
    "batch_lookups": (substituted, "expand_accesses", count(op.LOAD)),
    "mark_streams": (inverted, "harden", lambda ir: not ir.slots[0].streamed),
}


def names(step):
    return [each.name for each in getattr(step, "passes", [step])]


def leaving_out(name, steps):
    for step in steps:
        if isinstance(step, Group):
            yield Group(tuple(leaving_out(name, step.passes)), step.when)
        elif step.name != name:
            yield step


def test_every_optimisation_has_a_case():
    files = Path(optimise.__file__).parent.glob("[a-z]*.py")
    assert {file.stem for file in files} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_it_pays(name):
    function, last, cost = CASES[name]
    steps = STEPS[: [names(step)[0] for step in STEPS].index(last) + 1]
    without = list(leaving_out(name, steps))
    assert cost(transformed(function, steps=steps)) < cost(transformed(function, steps=without))
    assert assert_interprets(function, 8)
