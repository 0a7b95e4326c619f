"""What agreeing with CPython on a result does not show: classes, messages, costs and changes."""

import collections
import functools
import os
import subprocess
import sys
import types

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, u8
from ctpy.ir.nodes import operations
from tests.frontend import cpython
from tests.frontend.operands import Box
from tests.support import long
from tests.support.interpret import assert_interprets, transformed

Byte = Range[256]


class Rejected(Exception):
    def __init__(self, field, limit):
        super().__init__(f"{field} is over {limit}")
        self.limit = limit


def test_an_exception_keeps_its_arguments():
    @ct.jit
    def raises(x: Public[Range[8]]):
        match x:
            case 0:
                raise ValueError(x)
            case 1:
                raise ValueError("bad", 7, b"\0", None)
            case 2:
                raise SystemExit(0)
            case 3:
                raise ValueError("bad %d" % x + " {tail}")  # noqa: UP031
            case 4:
                raise ValueError(f"{x > 1}", x > 5)
            case 5:
                raise Rejected("x", x)
            case 6:
                raise ValueError("")
        return {1: 2}[x]

    for x in range(8):
        caught = []
        for function in (raises, raises.py_func):
            with pytest.raises(BaseException) as info:  # noqa: B017
                function(x)
            caught.append((info.type, repr(info.value.args), vars(info.value)))
        assert caught[0] == caught[1]


def test_a_secret_argument_is_not_shown():
    @ct.jit
    def raises(x: Public[bool], key: Byte):
        if x:
            raise Rejected("key", key)

    with pytest.raises(Rejected) as info:
        raises(True, 77)
    assert (info.value.args, info.value.limit) == (("key is over <secret>",), "<secret>")


def test_a_bool_stays_one():
    @ct.jit
    def least(x: Byte):
        return min(True, x)

    assert [repr(least(x)) for x in (0, 3)] == ["0", "True"]


def test_objects_cost_nothing():
    class State:
        def __init__(self, key):
            self.words = list(key)

        def __ixor__(self, byte):
            self.words = [(word + byte) & 255 for word in self.words]
            return self

    @ct.jit
    def with_class(key: Bytes[4], data: bytes) -> Bytes[4]:
        state = State(key)
        for byte in data:
            state ^= byte
        return bytes(state.words)

    @ct.jit
    def with_list(key: Bytes[4], data: bytes) -> Bytes[4]:
        words = list(key)
        for byte in data:
            words = [(word + byte) & 255 for word in words]
        return bytes(words)

    codes = [
        [each.code for each in operations(transformed(f).body)] for f in (with_class, with_list)
    ]
    assert codes[0] == codes[1]


@pytest.mark.parametrize("make", [bytes, lambda n: n.to_bytes(10)], ids=["run-time", "known"])
def test_a_sequence_that_one_path_lacks_is_not_read_past_its_end(make):
    @ct.jit
    def total(n: Public[int], again: Public[bool]):
        data = None
        if 0 <= n < 100:
            data = make(n)
        if again:
            data = b"abc" if n & 1 else None
        return -1 if data is None else sum(data)

    calls = [(n, again) for n in (-8, 3, 1 << 40) for again in (False, True)]
    assert assert_interprets(total, calls)
    assert [total(*call) for call in calls] == [total.py_func(*call) for call in calls]


def test_a_refusal_in_a_library_leads_with_the_users_line():
    import colorsys

    @ct.jit
    def hue(x: Byte):
        return colorsys.rgb_to_yiq(x, 0, 0)

    with pytest.raises(ct.UnsupportedError, match="floats") as info:
        hue.compile()
    _, first, _, second, *_ = str(info.value).splitlines()
    assert "test_frontend.py" in first and "colorsys.py" in second


def _resizes_under_a_view(x: Byte):
    data = bytearray([x, 2, 3])
    view = memoryview(data)
    data.clear()
    return view[2]


def _resizes_under_a_view_in_a_loop(x: Byte):
    data = bytearray([x, 2])
    return [data.pop() for _ in memoryview(data)]


def _resizes_under_an_unnamed_view(x: Byte):
    data = bytearray([x, 2])
    return (memoryview(data), data.clear())[0][1]


def _resizes_under_a_view_that_is_never_read(x: Byte):
    data = bytearray([x, 2])
    return (memoryview(data), data.clear())[1]


def _resizes_in_a_loops_last_round(x: Byte):
    data = bytearray([x, 2])
    for _ in enumerate(memoryview(data)):
        data.clear()
        break


def _calls_a_deque_with_a_huge_index(x: Byte):
    try:
        return collections.deque([1]).__getitem__(x + 2**64)
    except IndexError:
        return 0


class _Residue:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value % 2 == other.value % 2

    def __hash__(self):
        return 0


@functools.cache
def _value_of(x):
    return x.value


@functools.cache
def _successor(x, step):
    return x + step


def _caches_keys_that_call_themselves_equal(x: Byte):
    return _value_of(_Residue(x)), _value_of(_Residue(x + 2))


def _caches_equal_numbers_of_two_classes(x: Byte):
    return _successor(x, 255), _successor(u8(x), 255)


def _changes_a_cached_argument(x: Byte):
    box = Box(x)
    first = _value_of(box)
    box.value += 1
    return first, _value_of(box)


def _changes_a_cached_argument_in_a_loop(x: Public[Byte]):
    box, last = Box(0), 0
    for i in range(x):
        box.value = i
        last = _value_of(box)
    return last


def _returns_text_that_never_fits(x: Byte):
    return f"{x - 256:02x}"


def _leaves_a_generator_open(out: Bytes[1]):
    def generate():
        try:
            yield 1
        finally:
            out[0] = 1

    return next(generate())


def _joins_what_changes(x: Byte):
    def blocks(block):
        for i in range(2):
            block[0] = x ^ i
            yield block

    return b"".join(blocks(bytearray(1)))


def _parses_a_message(x: Public[Byte]):
    try:
        return b"a"[x]
    except IndexError as error:
        return len(str(error))


class _FromEnvironment:
    def __get__(self, instance, owner):
        return len(os.environ["PATH"])


class _Settings:
    size = _FromEnvironment()


def _reads_the_environment(x: Byte):
    return _Settings.size + x


@pytest.mark.parametrize(
    "function",
    [
        _resizes_under_a_view,
        _resizes_under_a_view_in_a_loop,
        _resizes_under_an_unnamed_view,
        _resizes_under_a_view_that_is_never_read,
        _resizes_in_a_loops_last_round,
        _calls_a_deque_with_a_huge_index,
        _caches_keys_that_call_themselves_equal,
        _caches_equal_numbers_of_two_classes,
        _changes_a_cached_argument,
        _changes_a_cached_argument_in_a_loop,
        _returns_text_that_never_fits,
        _leaves_a_generator_open,
        _joins_what_changes,
        _parses_a_message,
        _reads_the_environment,
    ],
)
def test_what_cannot_be_followed_is_refused(function):
    with pytest.raises(ct.UnsupportedError) as info:
        ct.jit(function).compile()
    assert "Python raises" not in str(info.value)


def test_a_bytearray_is_resized_once_its_unnamed_views_are_gone():
    @ct.jit
    def grow(x: Byte):
        data = bytearray([x, 2])
        for each in memoryview(data):
            x ^= each
        data += memoryview(data)[:1].tobytes()
        return bytes(data), x

    assert grow(7) == grow.py_func(7)


@pytest.mark.parametrize(
    "gather",
    [list, tuple, bytes, bytearray, sorted, lambda x: [*x], lambda x: bytearray().extend(x)]
    + [lambda x: [].extend(x), lambda x: max(*x)],
)
@pytest.mark.parametrize("effect", ["none", "attribute", "memory", "error"])
def test_asking_an_iterable_for_its_length_must_make_no_difference(gather, effect):
    class Counted:
        def __init__(self, out):
            self.out, self.asked = out, False

        def __iter__(self):
            return iter((self.out[0], 2))

        def __len__(self):
            if effect == "attribute":
                self.asked = True
            elif effect == "memory":
                self.out[1] = 1
            elif effect == "error":
                raise KeyError
            return 2

    @ct.jit
    def gathered(out: Bytes[2]):
        return gather(Counted(out))

    if effect == "none":
        assert assert_interprets(gathered, [(bytearray(b"ab"),)])
    else:
        with pytest.raises(ct.UnsupportedError, match="for its length"):
            gathered.compile()


@pytest.mark.parametrize("equality", ["usual", "never", "counted", "raises"])
def test_items_that_may_be_one_object_are_compared_only_if_that_makes_no_difference(equality):
    class Item(Box):
        def __eq__(self, other):
            if equality == "counted":
                other.value += 1
            elif equality == "raises":
                raise KeyError
            return equality != "never" and self.value == other.value

    @ct.jit
    def equal(x: Byte, same: bool):
        first = Item(x)
        second = first if same else Item(3)
        return (first,) == (second,)

    if equality == "usual":
        assert assert_interprets(equal, [(x, same) for x in (2, 3) for same in (False, True)])
    else:
        with pytest.raises(ct.UnsupportedError, match="one object|same object"):
            equal.compile()


def test_changes_to_what_is_read_indirectly_are_seen(monkeypatch):
    class First:
        k = 1

    class Second:
        k = 50

    class Derived(First):
        pass

    settings, module = types.SimpleNamespace(rounds=2), types.ModuleType("ctpy_test_module")
    module.step = 3
    monkeypatch.setitem(sys.modules, module.__name__, module)

    @ct.jit
    def total(x: u8):
        from ctpy_test_module import step

        return x + Derived.k + getattr(settings, "ROUNDS".lower()) + step

    assert total(0) == 6
    Derived.__bases__ = (Second,)
    assert total(0) == 55
    settings.rounds = 4
    assert total(0) == 57
    module.step = 0
    assert total(0) == 54


def test_a_cache_that_is_out_of_date_is_refused():
    source = [1, 2]
    table = functools.cache(lambda: tuple(source))

    @ct.jit
    def look_up(x: bool):
        return table()[x]

    assert look_up(True) == 2
    source[1] = 9
    with pytest.raises(ct.UnsupportedError, match="cache_clear"):
        look_up(True)


def _run_cpythons_tests(modules):
    pytest.importorskip("test.test_bool")
    command = [sys.executable, "-m", "tests.frontend.cpython", *modules]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return int(done.stdout.splitlines()[-1].split()[0])


def test_cpythons_tests_of_the_core():
    assert _run_cpythons_tests(cpython.CORE) >= 300


@long
def test_cpythons_other_tests():
    assert _run_cpythons_tests(cpython.OTHERS) >= 300
