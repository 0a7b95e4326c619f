import copy
import ctypes
import pickle
from typing import Literal, Optional

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Const, Public, Range, Secret, Vec, u8, u16, u32, u64
from ctpy.language.annotations import declared, spell


@pytest.mark.parametrize(
    "text",
    [
        "Secret[Bytes[32]]",
        "Public[Range[-4, 4]]",
        "Range[2**255]",
        "Array[Array[u32, 4]]",
        "Array[Vec[u32, 8], 2]",
        "tuple[Secret[bytes], Public[bool]]",
        "list[int]",
        "tuple[u8, ...]",
        "Secret[Bytes[4]] | None",
        "Const[int]",
        "None",
    ],
)
def test_an_annotation_reads_back_as_written(text):
    assert spell(declared(eval(text))) == spell(declared(text, globals())) == text
    assert hash(eval(text)) == hash(eval(text))


def test_other_spellings_mean_the_same():
    assert declared(Bytes[Literal[32]]) == declared(Bytes[32])
    assert declared(Vec[u32, Literal[4]]) == declared(Vec[u32, 4])
    assert declared(Optional[u8]) == declared(None | u8)  # noqa: UP045
    assert declared(Secret["u8"], globals()) == declared(Secret[u8])
    assert declared(Const).label == "public"


@pytest.mark.parametrize(
    "text",
    ["float", "Bytes[-1]", "Range[3, 3]", "Array[bytes, 2]", "Array[Secret[u8], 2]", "u8 | u16",
     "Secret[Public[u8]]", "Range", "Nowhere", "1 +"],
)  # fmt: skip
def test_a_bad_annotation_names_its_parameter(text):
    def f(key):
        return key

    f.__annotations__["key"] = text
    with pytest.raises(ct.UnsupportedError, match=r"`key`(.|\n)*test_annotations.py"):
        ct.jit(f).py_func(1)


def test_strings_keep_the_values_that_they_had_when_defined():
    made = []
    for n in (1, 2):  # noqa: B007

        @ct.jit
        def f(data: "Bytes[n]"):
            return len(data)

        made.append(f)
    assert [made[0].py_func(b"a"), made[1].py_func(b"ab")] == [1, 2]


@ct.struct
class Inner:
    count: Public[u16] = 7


@ct.struct
class State:
    flag: Public[bool]
    words: Array[u32, 2]
    block: Secret[Bytes[3]]
    total: u64
    inner: Public[Inner]

    def bump(self):
        self.total -= 1


def test_a_struct_lies_in_memory_as_in_c():
    class InC(ctypes.Structure):
        _fields_ = [
            ("flag", ctypes.c_bool),
            ("words", ctypes.c_uint32 * 2),
            ("block", ctypes.c_uint8 * 3),
            ("total", ctypes.c_uint64),
            ("count", ctypes.c_uint16),
        ]

    state = State(True, [1, 2], block=b"abc")
    state.bump()
    assert bytes(state._ctpy_memory) == bytes(InC(True, (1, 2), (*b"abc",), 2**64 - 1, 7))


def test_a_field_of_bytes_is_a_bytearray_of_fixed_length():
    state = State(block=b"abc")
    head = state.block[:2]
    head[0] = 0
    memoryview(state.block)[1] = ord("x")
    state.block[2:] = b"y"
    assert state.block == b"axy" == state.block
    assert (state.block + b"!", b"!" + state.block, state.block.hex()) == (
        b"axy!",
        b"!axy",
        "617879",
    )
    with pytest.raises(ValueError):
        state.block[1:] = b""
    with pytest.raises(ValueError):
        state.block = b"long"


def test_a_struct_hides_its_secrets_and_copies_deeply():
    state = State(total=123456)
    assert "123456" not in repr(state) and "Inner(count=7)" in repr(state)
    for twin in (copy.copy(state), pickle.loads(pickle.dumps(state))):
        twin.inner.count += 1
        assert (twin.total, twin.inner.count, state.inner.count) == (123456, 8, 7)
    with pytest.raises(AttributeError):
        state.totl = 1
    with pytest.raises(TypeError):
        State(totl=1)


def test_a_field_must_have_a_size_and_a_possible_value():
    with pytest.raises(TypeError, match="Loose.data"):

        @ct.struct
        class Loose:
            data: bytes

    @ct.struct
    class Positive:
        n: Range[1, 5]

    with pytest.raises(TypeError, match="`n`"):
        Positive()


def test_a_type_in_place_of_a_length_is_named_as_the_mistake():
    with pytest.raises(TypeError, match=r"Array\[T, n\] needs an integer"):
        Array[3, u8]
