"""The table of operations is enforced, and the driver keeps analyses fresh."""

import random
import re
from pathlib import Path

import pytest

import ctpy as ct
from ctpy import Range, pipeline
from ctpy.ir import checker, op
from ctpy.ir.buffers import NOWHERE, Access, Buffer, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between
from ctpy.ir.nodes import Function, If, Jump, Loop, Scope, Value, constant, vector_constant
from ctpy.ir.op import Phase
from ctpy.language.types import VecType
from ctpy.limits import LIMITS
from ctpy.passes import driver
from ctpy.passes.driver import Analysis, step
from ctpy.passes.lower.expand_integers import by_constant, products
from tests.support import ROOT
from tests.support.interpret import transformed


def run(block, values):
    """Evaluate straight-line scalar IR, checking each value against its fact."""
    for each in block:
        arguments = [values.get(x, x.attribute) for x in each.arguments]
        attribute = [] if each.attribute is None else [each.attribute]
        values[each] = each.code.meaning(*attribute, *arguments)
        assert each.fact.lo <= values[each] <= each.fact.hi
    return values


MODULI = [3, 3329, 2**32 - 5, 2**61 - 1, 2**64 + 13, 2**127 - 1, 2**130 - 5, 2**255 - 19]
MODULI += [2**256 - 2**32 - 977, 2**256 - 2**224 + 2**192 + 2**96 - 1, 2**521 - 1, 10**40, -7]


@pytest.mark.parametrize("divisor", MODULI, ids=lambda n: f"{n:#x}"[:12])
def test_division_by_a_constant_at_the_ends_of_each_range(divisor, monkeypatch):
    monkeypatch.setattr(products, "_UNROLLED", 10_000)
    source, bits = random.Random(divisor), divisor.bit_length()
    tops = [2**bits + 2**20, 2 ** (bits + 1) + 2**30, 2 ** (2 * bits), 2 ** (3 * bits + 70), 2**63]
    for lo, hi in [(bottom, top) for top in tops for bottom in (0, -top, -abs(divisor))]:
        b, x = Builder([]), Value(op.INPUT, fact=between(lo, hi))
        quotient, rest = (by_constant.divide(b, code, x, divisor)[0] for code in (op.DIV, op.MOD))
        loose = []
        if bits > 64:
            bounds = by_constant.loose_bound(divisor), 2 ** (-(-bits // 64) * 64) - 1
            loose = [(by_constant.reduce(b, x, divisor, most)[0], most) for most in bounds]
        edges = [lo, hi, 0, *(hi // divisor * divisor + d for d in (-1, 0, 1)), 2**bits, divisor]
        for value in [*edges, *(source.randint(lo, hi) for _ in range(8))]:
            if lo <= value <= hi:
                values = run(b.block, {x: value})
                got = [values.get(each, each.attribute) for each in (quotient, rest)]
                assert tuple(got) == divmod(value, divisor)
                for each, most in loose:
                    assert 0 <= values[each] <= most and (values[each] - value) % divisor == 0


ONE = constant(1)
LANES = vector_constant(VecType(ct.u32.type, 4), (1, 2, 3, 4))
LOCAL = Buffer("local", Storage.LOCAL, size=16)


def changed(value, **fields):
    for name, field in fields.items():
        setattr(value, name, field)
    return value


def escaping():
    scope, inner = Scope(), Value(op.COPY, (ONE,))
    scope.body = [inner, Jump(scope)]
    return [scope, Value(op.COPY, (inner,))]


def secret_branch():
    scope, secret = Scope(), changed(Value(op.COPY, (ONE,)), secret=True)
    scope.body = [secret, If(secret, [Jump(scope)], NOWHERE), Jump(scope)]
    return [scope]


def mixed_phi():
    scope = Scope(phis=[Value(op.PHI)])
    scope.body = [Jump(scope, [LANES])]
    return [scope]


STORE = Value(op.STORE, (ONE, ONE), Access(LOCAL, 1))
EXIT = Value(op.EXIT, (ONE,))
MALFORMED = [
    ([Value("bogus")], Phase.TRACED, "not an operation"),
    ([Value(op.ADD, (ONE,))], Phase.TRACED, "has 1 operands"),
    ([Value(op.ADD, (ONE, ONE, ONE))], Phase.TRACED, "has 3 operands"),
    ([Value(op.ADD, (ONE, LANES))], Phase.TRACED, "wrong type"),
    ([Value(op.ADD, (LANES, LANES))], Phase.TRACED, "wrong type"),
    ([Value(op.LANE, (ONE,), 0)], Phase.TRACED, "wrong type"),
    ([Value(op.ADD, (ONE, ONE), 8)], Phase.TRACED, "attribute"),
    ([Value(op.LOAD, (ONE,), LOCAL)], Phase.TRACED, "attribute"),
    ([Value(op.LOAD, (ONE,), Access(LOCAL, 8), vector=LANES.vector)], Phase.SIZED, "wrong size"),
    ([Value(op.MASK, (ONE,), 8)], Phase.TRACED, "phase TRACED"),
    ([Value(op.DIV, (ONE, ONE))], Phase.SIMPLE, "phase SIMPLE"),
    ([Value(op.ADD, (ONE, ONE), fact=between(0, 2**64))], Phase.MACHINE, "fit a register"),
    ([Value(op.LIMB_HIGH, (ONE, ONE), 64, between(0, 1))], Phase.MACHINE, "first half"),
    ([Value(op.ROUND, (), Loop(NOWHERE))], Phase.TRACED, "outside its loop"),
    ([changed(STORE, guard=ONE)], Phase.FLAT, "has a guard"),
    ([EXIT, Value(op.COPY, (EXIT,))], Phase.FLAT, "has no result"),
    ([EXIT, EXIT], Phase.FLAT, "defined twice"),
    (escaping(), Phase.TRACED, "outside its block"),
    (secret_branch(), Phase.LINEAR, "is secret, and decides a branch"),
    (mixed_phi(), Phase.TRACED, "phi of another type"),
]


@pytest.mark.parametrize("body, phase, problem", MALFORMED, ids=[case[2] for case in MALFORMED])
def test_the_checker_rejects(body, phase, problem):
    with pytest.raises(checker.MalformedIR, match=problem):
        checker.check(Function("f", NOWHERE, body, phase))


@ct.jit
def double(x: Range[100]):
    return x + x


def test_an_analysis_runs_only_when_it_is_stale():
    reads = step(needs=Analysis.ALL)(lambda unit: unit.decisions)
    spoils = step(spoils=Analysis.ALL)(lambda unit: None)
    names = []
    transformed(double, steps=[reads, reads, spoils, reads], observer=lambda n, _: names.append(n))
    assert [name == "infer_ranges" for name in names] == [0, 1, 0, 0, 0, 1, 0]


def test_a_pass_cannot_use_what_it_does_not_ask_for():
    with pytest.raises(driver.StaleAnalysis, match="does not say"):
        transformed(double, steps=[step()(lambda unit: unit.control)])
    with pytest.raises(driver.StaleAnalysis, match="too late"):
        transformed(double, steps=[*pipeline.FRONT, pipeline.simplify])


def test_the_ir_can_be_dumped_after_each_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("CTPY_DUMP_PASSES", str(tmp_path))
    double.inspect_llvm()
    files = sorted((tmp_path / "double").iterdir())
    assert files[0].name == "00-trace.txt" and files[-1].name.endswith("-lay_out_frame.txt")
    assert "= add %x" in files[0].read_text() and "exit" in files[-1].read_text()


def test_each_file_among_the_passes_is_a_step():
    steps = [*pipeline.FRONT, *pipeline.BACK]
    names = {each.name for group in steps for each in getattr(group, "passes", [group])}
    folders = [Path(driver.__file__).with_name(x) for x in ("check", "optimise", "secure", "lower")]
    files = {each.stem for folder in folders for each in folder.glob("[a-z]*")}
    assert files == names - {"run_loops_in_lanes"}  # `lanes` and `batch` also hold what steps share


def test_the_manual_states_each_limit():
    manual = (ROOT / "docs/language.md").read_text(encoding="utf-8").partition("## Limits")[2]
    stated = {
        name: int(n.replace(",", "")) for name, n in re.findall(r"\| (.+) \| ([\d,]+)", manual)
    }
    assert stated == {name: most for name, (most, _) in LIMITS.items()}
