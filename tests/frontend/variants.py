"""Makes the variants of a conformance case, and compares each with CPython.

A case is a line of statements that ends in an expression. Its literals are its operands, but for
those in single quotes. A variant makes some of them parameters, and may make one change: another
type, a subclass, an iterator, or an argument more or fewer.
"""

import ast
import importlib.util
import random
import re
import tempfile
import warnings
from typing import NamedTuple

import ctpy as ct
from ctpy import pipeline
from ctpy.ir import op
from ctpy.ir.nodes import operations
from tests.support.interpret import interpreted, name_of, transformed
from tests.support.run import Outcome, outcome_of

_HEADER = """\
import _operator, array, base64, binascii, builtins, collections, copy, ctypes, dataclasses
import functools, hashlib, hmac, inspect, io, itertools, math, operator, re, struct, zlib
import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Secret, Vec, i8, i16, u8, u16, u32, u64
from ctpy.language import stand_ins
from tests.frontend.operands import *
"""
_WRONG = ("None", "1.5", "'a'", "b'a'", "2", "[1]", "(1,)", "Box(1)")
_ITERABLES = ("noisy(_, log)", "Cursor(_, log)", "failing(_)", "Indexed(_)", "_[:0]")
_CHANGES = {
    bool: ("int(_)", "OddInt(_)"),
    int: ("Int(_)", "OddInt(_)", "Index(_)", "u8(_)", "_ > 1", "-_", "_ + 254", "_ - 2**64"),
    bytes: ("Blob(_)", "OddBlob(_)", "bytearray(_)", "memoryview(_)", "list(_)", "_[:0]"),
    str: ("Str(_)", "OddStr(_)", "_[:0]", "_ + '\\xe9'"),
    ast.List: ("List(_)", "OddList(_)", "tuple(_)", "_[:1 + flag]", *_ITERABLES),
    ast.Tuple: ("Tuple(_)", "OddTuple(_)", "list(_)", *_ITERABLES),
    ast.Dict: ("Dict(_)", "OddDict(_)", "collections.OrderedDict(_)", "noisy(_.items(), log)"),
}
_CHOSEN = ("_ if flag else None", "_ if flag else True")
_CLAIM = re.compile(r"Python raises (\w+)")
_CALLS = 6


class Variant(NamedTuple):
    case: str
    labels: str  # a letter for each operand: known, public, secret, or public and freer
    change: tuple[int, str] | None = None  # a node's place, and what becomes of it
    catches: bool = True


def _is_operand(node, case):
    if not isinstance(node, ast.Constant) or type(node.value) not in (bool, int, bytes, str):
        return False
    return case[node.end_col_offset - 1] != "'"


def _nodes(tree):
    """Every node but the fixed parts of f-strings."""
    fixed = {x for each in ast.walk(tree) if isinstance(each, ast.JoinedStr) for x in each.values}
    return [node for node in ast.walk(tree) if node not in fixed]


def plain_variants(case):
    """Those that change nothing but labels, with the likeliest to use a rule first."""
    count = sum(_is_operand(node, case) for node in _nodes(ast.parse(case)))
    alone = ["k" * at + "p" + "k" * (count - at - 1) for at in range(count)]
    but_one = ["p" * at + "k" + "p" * (count - at - 1) for at in range(count)]
    public = ["p" * count, *but_one, *alone]
    rows = [*public, "k" * count, *(row.replace("p", label) for label in "sf" for row in public)]
    return [
        Variant(case, row, None, catches)
        for catches in (True, False)
        for row in dict.fromkeys(rows)
    ]


def variants(case):
    found, source = plain_variants(case), random.Random(case)
    count = len(found[0].labels)
    for at, node in enumerate(_nodes(ast.parse(case))):
        for change in _changes(node, case):
            letters = source.choice(["p", "kp", "kp", "ks", "kpf", "k"])
            labels = "".join(source.choices(letters, k=count))
            found.append(Variant(case, labels, (at, change), source.random() < 0.7))
    return found


def _changes(node, case):
    if isinstance(node, ast.Call):
        return ["fewer", "more", "unknown keyword", "by keyword", "by position"]
    kind = type(node.value) if _is_operand(node, case) else type(node)
    if kind not in _CHANGES or isinstance(getattr(node, "ctx", None), ast.Store):
        return []
    return [*_CHANGES[kind], *_CHOSEN, *_WRONG]


def _change_call(node, change):
    if change == "fewer":
        del (node.keywords or node.args)[-1:]
    elif change == "more":
        node.args.append(ast.Constant(1))
    elif change == "unknown keyword":
        node.keywords.append(ast.keyword("unknown", ast.Constant(1)))
    elif change == "by keyword" and node.args and not isinstance(node.args[-1], ast.Starred):
        node.keywords.append(ast.keyword("x", node.args.pop()))
    elif change == "by position" and node.keywords:
        node.args.append(node.keywords.pop(0).value)


def _expression(template, inner=""):
    return ast.parse(re.sub(r"\b_\b", lambda _: f"({inner})", template), mode="eval").body


class _Program(ast.NodeTransformer):
    """A variant's source, and for each parameter its value in the case and others to try."""

    def __init__(self, variant):
        self.variant, self.random = variant, random.Random(repr(variant))
        tree = ast.parse(variant.case)
        nodes = _nodes(tree)
        operands = [node for node in nodes if _is_operand(node, variant.case)]
        self.labels = dict(zip(operands, variant.labels))
        self.changed = variant.change and nodes[variant.change[0]]
        flag = "Secret" if "s" in variant.labels else "Public"
        self.parameters = {f"flag: {flag}[bool]": [True, False] * _CALLS}
        self.source = self.function(self.visit(tree))

    def visit(self, node):
        made = self.generic_visit(node)
        if self.labels.get(node, "k") != "k":
            made = self.parameter(node.value, self.labels[node])
        if node is not self.changed:
            return made
        if isinstance(node, ast.Call):
            _change_call(node, self.variant.change[1])
            return node
        return _expression(self.variant.change[1], ast.unparse(made))

    def parameter(self, value, label):
        name, draw = f"p{len(self.parameters)}", self.random
        if type(value) is bool:
            kind, use, others = "bool", name, [draw.random() < 0.5 for _ in range(_CALLS)]
        elif type(value) is int:
            hi = 1 << (value + 1).bit_length()
            lo = -hi if label == "f" else 0
            kind, use = f"Range[{lo}, {hi}]", name
            others = [lo, hi - 1, *(draw.randrange(lo, hi) for _ in range(_CALLS))]
            draw.shuffle(others)
        else:
            use = f"text({name})" if type(value) is str else f"bytes({name})"
            value = value.encode() if type(value) is str else value
            kind = "bytes" if label == "f" else f"Bytes[{len(value)}]"
            others = [self.near(value, label == "f") for _ in range(_CALLS)]
        annotation = f"{'Secret' if label == 's' else 'Public'}[{kind}]"
        values = [value if draw.random() < 0.35 else other for other in others]
        self.parameters[f"{name}: {annotation}"] = [value, *values]
        return _expression(use)

    def near(self, value, any_length):
        draw = self.random
        alphabet = value * 4 + b" \n_-+=0aZ\x00\x1c\x80\xff"
        near = bytes(code if draw.random() < 0.6 else draw.choice(alphabet) for code in value)
        return (near * 2)[: draw.randint(0, len(value) + 2)] if any_length else near

    def function(self, tree):
        *before, last = map(ast.unparse, tree.body)
        stored = (x for x in ast.walk(tree) if isinstance(getattr(x, "ctx", None), ast.Store))
        names = sorted({x.id for x in stored if isinstance(x, ast.Name)} & {"x", "y"})
        lines = [*before, f"result = {last}"]
        if self.variant.catches:
            lines = ["try:", *(f"    {line}" for line in lines), "except Exception as error:"]
            lines += ["    result = type(error).__name__.encode(), None"]
        shown = ", ".join(f"show({name})" for name in ["result", *names])
        start = [f"{name} = None" for name in names]
        lines = ["log = Log()", *start, *lines, f"return log.value, {shown}, log.value"]
        head = f"@ct.jit(frozen=True)\ndef f({', '.join(self.parameters)}):\n"
        return head + "".join(f"    {line}\n" for line in lines)

    def calls(self):
        return list(dict.fromkeys(zip(*self.parameters.values())))[:_CALLS]


def _load(source, folder):
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=folder, delete=False) as file:
        file.write(_HEADER + source)
    spec = importlib.util.spec_from_file_location("variant", file.name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f


def compiles(variant, folder):
    """Whether it does. It fails unless the variant agrees with CPython or is truly refused."""
    program = _Program(variant)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _compare(_load(program.source, folder), program.calls(), variant)
    except Exception as error:
        error.add_note(program.source)
        raise


def _outcome(ir, function, call):
    if not any(each.code is op.CALL for each in operations(ir.body)):
        return interpreted(ir, function, call, most_steps=1_000_000)
    native = outcome_of(function, call)  # since the interpreter cannot call C
    return Outcome(native.result, name_of(native.error), native.arguments)


def _compare(function, calls, variant):
    expected = [outcome_of(function.py_func, call) for call in calls]
    try:
        ir = transformed(function, steps=pipeline.FRONT if "s" in variant.labels else ())
    except (ct.UnsupportedError, ct.LeakError, ct.SafetyError) as refusal:
        if claim := _CLAIM.search(refusal.problem):
            # An earlier error may come first, and a branch may not be taken.
            raised = [want.error.__name__ for want in expected if want.error]
            assert claim[1] in raised or len(raised) == len(calls), f"untrue: {refusal.problem}"
        return False
    ran = False
    for call, want in zip(calls, expected):
        got = _outcome(ir, function, call)
        if got.error != name_of(ct.UnsupportedError):  # which a later pass would refuse
            want = Outcome(want.result, name_of(want.error), want.arguments)
            assert got == want, f"for  {call}\nwant {want}\ngot  {got}"
            ran = True
    return ran
