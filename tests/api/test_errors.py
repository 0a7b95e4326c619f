"""What an error tells its user: counterexamples, tracebacks, causes, and an interrupt."""

import signal
import traceback

import pytest
import z3

import ctpy as ct
from ctpy import Array, Bytes, Const, Public, Range, u8, u32, u64

TABLE = bytes(range(8))


@ct.struct
class Cursor:
    step: Public[Range[2, 5]]
    at: u8


def refusal(function, kind=ct.SafetyError):
    with pytest.raises(kind) as caught:
        ct.jit(function).compile()
    return str(caught.value)


def collatz(n: u64) -> int:
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def test_a_loop_without_a_bound_is_blamed_and_not_its_counter():
    message = refusal(collatz, ct.LeakError)
    assert "while n != 1" in message and "max_iterations" in message


def by_scalar(unused: Bytes[5], i: Range[11], *, flag: bool):
    return TABLE[i] if flag else 0


def by_byte(key: Bytes[32]):
    return 100 // (key[20] - 77)


def in_a_loop(data: bytes):
    total = u8(0)
    for byte in data:
        total += TABLE[byte]
    return total


def by_field(cursor: Cursor, rows: Array[Array[Range[1, 4], 2], 3]):
    return TABLE[cursor.at + cursor.step + rows[2][1]]


def by_wide_integer(x: Range[2**200]):
    assert x != 2**130 + 5


def by_result(x: u32, k: Const[int] = 3) -> Range[10]:
    return int(x) + k


@ct.jit
def lookup(i: u8):
    return TABLE[i]


def in_a_callee(i: u8):
    return lookup(i >> 4)


@pytest.mark.parametrize(
    "function, error",
    [
        (by_scalar, IndexError),
        (by_byte, ZeroDivisionError),
        (in_a_loop, IndexError),
        (by_field, IndexError),
        (by_wide_integer, AssertionError),
        (by_result, ValueError),
        (in_a_callee, IndexError),
    ],
)
def test_a_counterexample_is_arguments_that_raise(function, error):
    (line,) = (each for each in refusal(function).splitlines() if "Counterexample" in each)
    arguments = eval(f"dict({line.removeprefix('Counterexample: ')})")
    with pytest.raises(error):
        ct.jit(function).py_func(**arguments)


def never_raises(data: Bytes[4], i: Range[4]):
    for k in range(4):
        data[k] &= 7
    return TABLE[data[i]]


def raises_elsewhere(places: Public[Bytes[4]], at: Public[Range[4]], i: u8):
    for k in range(4):
        places[k] |= 8
    first = TABLE[places[at]]
    return first + TABLE[i]


def raises_after_ages(n: Public[u64], i: Range[9]):
    assert n > 2**60
    x = u8(0)
    for _ in range(n):
        x = x * x + 1
    return TABLE[i] + x


@pytest.mark.parametrize("function", [never_raises, raises_elsewhere, raises_after_ages])
def test_a_suspicion_that_is_not_confirmed_is_not_shown(function):
    message = refusal(function)
    assert "Counterexample" not in message and "No call was found" in message


def fails(key: Bytes[2], at: Public[u8], n: Const[int] = 1):
    return key[at] + n


@pytest.mark.parametrize(
    "call, error",
    [
        (lambda f: f(b"abc", 0), ValueError),
        (lambda f: f("ab", at=0), TypeError),
        (lambda f: f(b"ab", 2), IndexError),
        (lambda f: f(b"ab"), TypeError),
        (lambda f: f(b"ab", 0, n=[]), TypeError),
        (lambda f: f.py_func(b"abc", 0), ValueError),
    ],
)
@pytest.mark.parametrize("constants", [{}, {"n": 1}], ids=["open", "bound"])
def test_a_wrong_call_shows_none_of_ctpys_frames(call, error, constants):
    function = ct.jit(fails).bind(**constants)
    for _ in ("the first call", "a later one"):
        with pytest.raises(error) as caught:
            call(function)
        assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}


@pytest.mark.parametrize("columns", [([1], [2], [3]), (["one"], [2])], ids=["extra", "wrong"])
def test_a_wrong_call_of_a_batch_shows_none_either(columns):
    @ct.jit
    def add(a: u8, b: u8) -> u8:
        return a + b

    with pytest.raises(TypeError) as caught:
        ct.batch(add)(*columns)
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}


def test_the_frames_can_be_asked_for(monkeypatch):
    monkeypatch.setenv("CTPY_TRACEBACK", "1")
    with pytest.raises(ValueError) as caught:
        lookup.with_options(secret_errors="defer")(256)
    assert any("arguments.py" in frame.filename for frame in traceback.extract_tb(caught.tb))


def test_a_fault_in_the_compiler_keeps_its_frames(monkeypatch, compiles):
    monkeypatch.setattr("ctpy.pipeline.link", None)
    with pytest.raises(TypeError) as caught:
        ct.jit(fails)(b"ab", 0)
    assert traceback.extract_tb(caught.tb)[-1].filename.endswith("pipeline.py")


def test_a_secret_error_lists_every_place_whatever_caused_it():
    @ct.jit(max_iterations=10, secret_errors="defer")
    def steps(n: u64, i: u8):
        return collatz(n) + TABLE[i]

    messages = set()
    for arguments in [(27, 0), (1, 99)]:
        with pytest.raises(ct.SecretError) as caught:
            steps(*arguments)
        messages.add(str(caught.value))
    (message,) = messages
    _, loop, index = message.splitlines()
    assert f"test_errors.py:{collatz.__code__.co_firstlineno + 2}" in loop
    assert "while n != 1" in loop and "max_iterations" in loop and "TABLE[i]" in index


def test_an_interrupt_in_one_of_z3s_finalisers_is_not_lost(monkeypatch):
    finalise, sent = z3.AstRef.__del__, []

    def interrupted(self):
        if not sent:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)
        finalise(self)

    monkeypatch.setattr(z3.AstRef, "__del__", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ct.jit(by_byte).compile()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
