"""On the real CPU, compiled code runs and touches the same addresses for every secret."""

import random

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret
from tests.frontend.programs import control, data, numbers
from tests.plain.entries import ENTRIES
from tests.support.inputs import arguments_for
from tests.support.trace import traces


def leaky_functions(label):
    def early_exit(a: label[Bytes[8]], b: label[Bytes[8]], out: Bytes[8]):
        for i in range(8):
            if a[i] & 1 != b[i] & 1:
                return
            out[i] = 1

    def look_up(i: label[Range[200]], table: Bytes[200]):
        return table[i]

    def count(n: label[Range[9]], x: Range[256]):
        for _ in range(n):
            x = (5 * x + 1) & 255
        return x

    return {f.__name__: ct.jit(f) for f in (early_exit, look_up, count)}


def paths(function, calls):
    source = random.Random(0)
    found = traces(function, [arguments_for(function, source) for _ in range(calls)])
    assert all(found)
    return len(set(map(tuple, found)))


@pytest.mark.parametrize("name", leaky_functions(Secret))
def test_one_path_when_secret_and_several_when_not(name, target):
    assert paths(leaky_functions(Secret)[name].with_options(target=target), 8) == 1
    assert paths(leaky_functions(Public)[name].with_options(target=target), 8) > 1


@pytest.mark.parametrize(
    "function",
    [
        control.return_from_nested_loops,
        control.secret_choice_among_functions,
        control.recursion_under_a_secret,
        control.secret_while_with_a_derived_bound,
        data.slice_at_a_secret_offset,
        data.secret_store_into_a_list,
        numbers.secret_division,
        numbers.secret_shifts,
        numbers.field_arithmetic,
        ENTRIES["pkcs7_padding_length"],
        ENTRIES["aes128_encrypt_block"],
    ],
    ids=lambda function: function.__name__,
)
def test_one_path(function):
    assert paths(function, 3) == 1
