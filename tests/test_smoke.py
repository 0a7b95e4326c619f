"""A short pass over the whole product, which CI runs on every supported Python."""

import subprocess
import sys

import pytest

import ctpy as ct
from ctpy import Bytes, Public
from tests.frontend.programs import control, data
from tests.plain.entries import ENTRIES
from tests.support.compare import assert_agrees


@pytest.mark.parametrize(
    "function",
    [
        control.match_on_integers,
        control.lambdas_and_closures,
        control.generator,
        control.proof_by_a_relation,
        control.raise_keeps_earlier_writes,
        data.comprehensions,
        data.struct_holds_streaming_state,
        ENTRIES["sha256_sha256"],
    ],
    ids=lambda function: function.__name__,
)
def test_compiles_and_agrees(function):
    assert_agrees(function)
    assert function.report().constant_time


def test_a_constant_slice():
    @ct.jit
    def middle(a: Bytes[8]) -> Bytes[4]:
        return a[2:6]

    assert middle(b"abcdefgh") == b"cdef"


def test_leak_is_refused():
    @ct.jit
    def leak(key: Bytes[4]) -> Public[bool]:
        return key[0] == 0

    with pytest.raises(ct.LeakError, match="key"):
        leak(bytes(4))


def test_exported_library_verifies(tmp_path):
    @ct.jit
    def equal(a: Bytes[16], b: Bytes[16]) -> bool:
        return a == b

    ct.export([equal], tmp_path / "libequal.so")
    command = [sys.executable, "-c", "import sys, ctpy.cli; sys.exit(ctpy.cli.main())"]
    subprocess.run([*command, "verify", tmp_path / "libequal.so"], check=True)
