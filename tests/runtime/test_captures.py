import os
import random
import sys

import numpy as np
import pytest

import ctpy as ct
from ctpy.runtime import capi, forwarding
from ctpy.runtime.captures import Captures, is_constant
from ctpy.runtime.guards import Guard

SOURCE = """
    import array, collections, enum, functools, struct, types
    import numpy as np
    import ctpy as ct

    NUMBER, TABLE, NESTED, LOOKUP = 1, [1, 2], ([0], {"a": b"x"}), {1: 2}
    RAW, WORDS, GRID = bytearray(2), array.array("I", [1]), np.zeros((2, 2), np.uint8)
    VIEW, LANES, FORMAT = ct.zeros(ct.u32, 2), ct.Vec[ct.u8, 2](1), struct.Struct("<I")
    PAIR = collections.namedtuple("Pair", "a b")(1, [2])
    other = types.ModuleType("other")
    other.LIMIT = 3
    unused = 0

    class Base:
        rounds = 10
        def __getitem__(self, index): return NUMBER_FOR_INDEX
    class Settings(Base):
        def __init__(self): self.width, self.calls = 4, 0
    class Slotted:
        __slots__ = ("depth",)
    class Mode(enum.Enum):
        A = 1
    @ct.struct
    class State:
        count: ct.u8 = 1
    NUMBER_FOR_INDEX, settings, slotted, state, mode = 5, Settings(), Slotted(), State(), Mode.A

    def helper(x=1, *, y=2): return other.LIMIT
    @functools.cache
    def cached(): return DEEP
    @ct.jit
    def callee(x: "ct.u8"): return x
    DEEP, partial = 1, functools.partial(helper, 1)

    def make():
        cell = 1
        def f():
            return (cell, NUMBER, TABLE, NESTED, LOOKUP, RAW, WORDS, GRID, VIEW, LANES, FORMAT,
                    PAIR, helper, settings.width, settings.rounds, slotted.depth, state, mode,
                    cached, callee, partial, len, [IN_LOOP for _ in ()])
        return f
    f, IN_LOOP = make(), 1
"""

CHANGES = [
    "NUMBER = 2",
    "NUMBER = True",
    "NUMBER = ct.u8(1)",
    "del NUMBER",
    "IN_LOOP = 2",
    "TABLE[0] = True",
    "TABLE.append(3)",
    "NESTED[0][0] = 1",
    "NESTED[1]['a'] = b'y'",
    "LOOKUP[3] = LOOKUP.pop(1)",
    "RAW[1] = 1",
    "WORDS[0] = 2",
    "GRID[1, 1] = 1",
    "GRID = GRID.view(np.int8)",
    "VIEW[1] = 1",
    "LANES = ct.Vec[ct.i8, 2](1)",
    "FORMAT = struct.Struct('>I')",
    "PAIR.b[0] = 3",
    "other.LIMIT = 4",
    "Base.rounds = 12",
    "Settings.rounds = 12",
    "settings.rounds = 12",
    "settings.width = 5",
    "NUMBER_FOR_INDEX = 6",
    "slotted.depth = 1",
    "state.count = 2",
    "mode = enum.Enum('Mode', {'A': 2}).A",
    "helper.__defaults__ = (2,)",
    "helper.__kwdefaults__['y'] = 3",
    "helper.__code__ = (lambda x=1, *, y=2: 0).__code__",
    "partial = functools.partial(helper, 2)",
    "DEEP = 2",
    "callee = callee.with_options(max_depth=3)",
    "callee = ct.jit(callee.__wrapped__); callee.__wrapped__.__annotations__['x'] = ct.u16",
    "len = max",
    "f.__closure__[0].cell_contents = 2",
]


@pytest.mark.parametrize("change", CHANGES)
def test_every_change_is_noticed(module_from, change):
    module = module_from(SOURCE)
    before = Captures(module.f)
    assert before.unchanged()
    exec(change, vars(module))
    assert not before.unchanged()
    assert Captures(module.f).digest != before.digest


def front_of(captures):
    """Tells whether a call would get past the checks in machine code."""
    held, changed = (lambda: True), (lambda: False)
    return forwarding.guarded([], captures.guards, native=held, direct=held, changed=changed)


@pytest.mark.parametrize("has_gil", sorted({capi.HAS_GIL, False}))
@pytest.mark.parametrize("change", [*CHANGES, "del Base.rounds", "TABLE.pop()"])
def test_a_call_notices_every_change(module_from, monkeypatch, change, has_gil):
    monkeypatch.setattr(capi, "HAS_GIL", has_gil)
    module = module_from(SOURCE)
    unchanged = front_of(Captures(module.f))
    assert unchanged()
    exec(change, vars(module))
    assert not unchanged()


def test_the_checks_keep_no_reference(module_from):
    module = module_from(SOURCE)
    watched = module.f.__closure__[0].cell_contents = module.Base.rounds = module.DEEP = 10**30
    unchanged = front_of(Captures(module.f))
    before = sys.getrefcount(watched)
    assert all(unchanged() for _ in range(100)) and sys.getrefcount(watched) == before


def test_an_error_during_the_checks_reaches_the_caller():
    def interrupt():
        raise KeyboardInterrupt

    guard = Guard("{}()", (interrupt,))
    unchanged = forwarding.guarded([], [guard], native=bool, direct=bool, changed=bool)
    with pytest.raises(KeyboardInterrupt):
        unchanged()


# What a module sets up with N = 1 or 2, and an expression whose value then differs.
INDIRECT = [
    ("class A:\n def __class_getitem__(cls, v): return N", "A[0]"),
    ("class A: __call__ = staticmethod(lambda: N)\na = A()", "a()"),
    ("class A: __len__ = staticmethod(ct.jit(lambda: N))\na = A()", "len(a)"),
    ("class A: q = functools.partialmethod(lambda self, v: v, N)\na = A()", "a.q()"),
    ("class D:\n def __get__(self, of, cls): return getattr(of, '_q')\n"
     "class A: q = D()\na = A(); a._q = N", "a.q"),
    ("Pair = collections.namedtuple('Pair', 'a b', defaults=[N])", "Pair(0).b"),
    ("queue = collections.deque([], N)", "queue.maxlen"),
    ("def g(): pass\ng.__name__ = 'g' * N", "g.__name__"),
    ("class A: pass\nA.__name__ = 'A' * N", "A.__name__"),
    ("class M(types.ModuleType): q = N\nm = M('m')", "m.q"),
    ("class B(bytearray): q = N\nb = B()", "b.q"),
    ("class B(bytearray): pass\nb = B(); b.q = N", "b.q"),
    ("g = functools.partial(int); g.q = N", "g.q"),
    ("g = functools.cache(lambda: 0); g.q = N", "g.q"),
    ("g = ct.jit(lambda: 0); g.q = N", "g.q"),
    ("class A(abc.ABC): pass\nclass B: pass\nb = B(); N == 1 or A.register(B)", "isinstance(b, A)"),
]  # fmt: skip


@pytest.mark.parametrize(("set_up", "expression"), INDIRECT)
def test_what_is_reached_indirectly_is_in_both_digests(module_from, set_up, expression):
    def snapshot(n):
        imports = "import abc, collections, functools, types, ctpy as ct"
        source = f"{imports}\nN = {n}\n{set_up}\nf = ct.jit(lambda: {expression})"
        f = module_from(source).f
        return Captures(f).digest, f._default().identity().structure, f.__wrapped__()

    first, again, second = map(snapshot, (1, 1, 2))
    assert first == again
    assert all(one != other for one, other in zip(first, second, strict=True))


def test_an_attribute_of_a_ctpy_function_is_watched():
    helper = ct.jit(lambda: 0)
    helper.rounds = 10
    f = ct.jit(lambda: helper.rounds)
    assert f() == 10
    helper.rounds = 12
    assert f() == 12


def test_what_the_code_never_names_may_change(module_from):
    module = module_from(SOURCE)
    before = Captures(module.f)
    module.unused = module.settings.calls = module.other.UNRELATED = 9
    assert before.unchanged()
    assert Captures(module.f).digest == before.digest


def test_the_digest_is_the_same_in_any_process(module_from, python):
    module_from(SOURCE)
    script = "import sample, ctpy.runtime.captures as c; print(c.Captures(sample.f).digest)"
    runs = [python("-c", script, PYTHONHASHSEED=seed) for seed in "12"]
    assert len(runs[0].stdout) == 65, runs[0].stderr
    assert runs[0].stdout == runs[1].stdout


def test_a_users_module_may_share_a_name_with_the_standard_library(module_from):
    module = module_from("K = 1\ndef f(): return K\n", name="code")
    module.__file__ = module.f.__code__.co_filename
    before = Captures(module.f)
    module.K = 2
    assert not before.unchanged()


def test_a_constant_slice_is_part_of_the_digest(module_from):
    sources = (f"def f(a): return a[2:{end}], a[:{end}, 1]" for end in (5, 6))
    assert len({Captures(module_from(source).f).digest for source in sources}) == 2


def test_cycles_and_deep_nests_end():
    nest = cycle = []
    for _ in range(5000):
        nest = [nest]
    cycle.append(nest)
    assert Captures(nest).unchanged()


def test_state_that_the_walk_cannot_see_is_not_constant():
    class Generator(random.Random):
        pass

    hidden = [ct.Protected.zeros(1), iter([1]), Generator(), os.environ, sys.stdout]
    assert not any(map(is_constant, [*hidden, np.array([None])]))
    assert all(map(is_constant, [1, ct.u8(1), np.uint8(1), ct.Bytes[4], b"".join, os, range(3)]))


def test_the_digest_does_not_depend_on_what_was_imported_first(module_from, python):
    module_from("import ctpy as ct\ndef f(key): return ct.primitives.poly1305.tag(key, b'')\n")
    script = "import sample, ctpy.runtime.captures as c; print(c.Captures(sample.f).digest)"
    runs = [python("-c", first + script) for first in ("", "import ctpy.primitives.poly1305; ")]
    assert len(runs[0].stdout) == 65, runs[0].stderr
    assert runs[0].stdout == runs[1].stdout
