import array

import numpy as np
import pytest

import ctpy as ct
from ctpy import Array, Bytes, Protected, Public, Range, u8, u32


@ct.jit
def fill(out: Bytes[3], value: int):
    for i in range(3):
        out[i] = value + i


@ct.jit
def double(words: Array[u32]) -> Array[u32]:
    for i in range(len(words)):
        words[i] *= 2
    return words


@ct.jit
def reverse(dst: Bytes[3], src: Bytes[3]):
    for i in range(3):
        dst[i] = src[2 - i]


def test_writes_reach_the_caller_even_when_it_raises():
    out = bytearray(3)
    with pytest.raises(ValueError):
        fill.py_func(out, 254)
    assert out == b"\xfe\xff\0"


def test_a_read_only_buffer_is_never_changed():
    out = bytes(3)
    with pytest.raises(TypeError, match="`out`"):
        fill.py_func(out, 1)
    assert out == b"\0\0\0"


@pytest.mark.parametrize("make", [list, lambda x: array.array("I", x), np.uint32])
def test_an_array_may_be_a_list_or_a_buffer(make):
    words = make([1, 2**31 + 3])
    result = double.py_func(words)
    assert list(words) == result == [2, 6]
    assert type(result[0]) is int


@pytest.mark.parametrize(
    "function, arguments, error, name",
    [
        (fill, (bytearray(4), 0), ValueError, "out"),
        (fill, ("abc", 0), TypeError, "out"),
        (fill, (memoryview(bytearray(6))[::2], 0), ValueError, "out"),
        (fill, (bytearray(3), 2**63), ValueError, "value"),
        (fill, (bytearray(3), 1.0), TypeError, "value"),
        (double, ([-1],), ValueError, "words"),
        (double, ((1,),), TypeError, "words"),
        (double, (np.int32([1]),), TypeError, "words"),
    ],
)
def test_a_wrong_argument_is_named(function, arguments, error, name):
    with pytest.raises(error, match=f"`{name}`"):
        function.py_func(*arguments)


def test_overlap_gives_pythons_answer_or_an_error():
    same = bytearray(b"abc")
    reverse.py_func(same, memoryview(same))
    assert same == b"cbc"
    whole = memoryview(bytearray(b"abcd"))
    with pytest.raises(ValueError, match="overlaps"):
        reverse.py_func(whole[1:], whole[:3])
    assert whole == b"abcd"


def test_results_are_converted_to_their_annotations():
    @ct.jit
    def f(x: int) -> tuple[u8, bool, Range[300], list[Bytes[1]]] | None:
        return (x, x, x, [bytearray(1)]) if x else None

    assert repr(f.py_func(257)) == r"(1, True, 257, [b'\x00'])"
    assert f.py_func(0) is None
    with pytest.raises(ValueError, match="result"):
        f.py_func(300)


def test_calls_between_functions_stay_in_python_and_keep_their_types():
    @ct.jit
    def narrow(x: u8) -> u8:
        return x

    @ct.jit
    def outer(x: int):
        words = [x, 2**31]
        double(words)
        return narrow(x) + 255, words, ct.vector_bytes(), ct.has("aes")

    assert outer.with_options(target="avx512").py_func(3) == (2, [6, 0], 64, False)
    assert not narrow._specializations
    with pytest.raises(ValueError, match="`x`"):
        outer.py_func(256)


def test_protected_goes_in_and_comes_out():
    @ct.jit
    def swap(key: Bytes[2], public: Public[bytes]) -> Protected[2]:
        old = key[:]
        key[:] = public
        return old

    key = Protected.from_bytes(b"ab")
    assert (swap.py_func(key, b"cd").reveal(), key.reveal()) == (b"ab", b"cd")
    with pytest.raises(TypeError, match="`public`"):
        swap.py_func(key, key)
