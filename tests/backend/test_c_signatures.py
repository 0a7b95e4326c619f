"""Exports with signatures of their own: a result in place of the status, and work in place."""

import ctypes
import signal
import subprocess

import pytest

import ctpy as ct
from ctpy import Bytes, Public, i8, u8, u16, u64
from ctpy.abi.status import Status
from ctpy.cli import main
from ctpy.export import CFunction
from tests.runtime.c_programs import build, run
from tests.support import ROOT, require

SODIUM_PROGRAM = r"""
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show(int status, const unsigned char *data, size_t size) {
    printf("%d ", status);
    for (size_t i = 0; i < size; i++) printf("%02x", data[i]);
    puts("");
}

int main(void) {
    static unsigned char key[32], other[32], nonce[12], m[5001], c[5001];
    for (size_t size = 0; size <= 5000; size += 1 + size / 8) {
        for (int i = 0; i < 32; i++) key[i] = rand(), nonce[i % 12] = rand();
        for (size_t i = 0; i <= size; i++) m[i] = rand(), c[i] = rand();
        show(crypto_stream_chacha20_ietf_xor(c, m, size, nonce, key), c, size + 1);
        show(crypto_stream_chacha20_ietf_xor(m, m, size, nonce, key), m, size + 1);
    }
    for (int bit = 0; bit <= 256; bit++) {
        memcpy(other, key, 32);
        if (bit < 256) other[bit / 8] ^= 1 << bit % 8;
        printf("%d\n", crypto_verify_32(key, other));
    }
}
"""


def test_a_program_for_libsodium_gives_the_same_answers_without_it(tmp_path, target):
    require("sodium.h")
    example = ROOT / "examples" / "c" / "like_sodium.py"
    assert not main(
        ["export", str(example), "-o", str(tmp_path / "libours.so"), "--target", target]
    )
    ours = build(tmp_path, SODIUM_PROGRAM, "-lours", name="ours")
    assert "sodium" not in run("readelf", "-d", ours).replace(str(tmp_path), "")
    assert run(ours) == run(build(tmp_path, SODIUM_PROGRAM, "-lsodium"))
    build(tmp_path, "#include <libours.h>", "-c", "-std=c99", "-Wall", "-pedantic")


def exported(folder, function, **signature):
    ct.export({"f": CFunction(function, **signature)}, folder / "libx.so", ["baseline"])
    return ctypes.CDLL(folder / "libx.so").x_f


@ct.jit
def reverse(data: bytes, pad: ct.Range[200]) -> bytes:
    """Run over its own input, this would read what it has written."""
    out = bytearray(len(data))
    for i in range(len(data)):
        out[i] = data[len(data) - 1 - i] ^ pad
    return bytes(out)


@pytest.mark.parametrize("isolation", ["stack", "concurrent", "none"])
def test_in_place_gives_pythons_answer_and_any_other_overlap_is_an_error(tmp_path, isolation):
    function = reverse.with_options(isolation=isolation)
    f = exported(tmp_path, function, in_place="data", result_length="data")
    text = bytes(range(250)) * 40

    def call(source, pad, destination, size=5000):
        memory = ctypes.create_string_buffer(text, len(text))
        pointers = [ctypes.byref(memory, offset) for offset in (source, destination)]
        return f(pointers[0], ctypes.c_size_t(size), pad, pointers[1]), memory.raw

    answer = reverse.py_func(text[:5000], 7)
    assert call(0, 7, 5000) == (0, text[:5000] + answer)
    assert call(0, 7, 0) == (0, answer + text[5000:])
    assert call(0, 7, 0, size=0) == (0, text)
    assert call(0, 200, 0) == (Status.RANGE, text)
    for source, destination in ((0, 1), (1, 0), (0, 4999), (4999, 0)):
        assert call(source, 7, destination) == (Status.OVERLAP, text)


def test_only_the_named_parameter_may_be_shared(tmp_path):
    @ct.jit
    def mix(a: Bytes[2], b: Bytes[2]) -> Bytes[2]:
        return bytes([a[1] ^ b[0], a[0] ^ b[1]])

    f, memory = exported(tmp_path, mix, in_place="a"), ctypes.create_string_buffer(b"\1\2")
    assert f(b"  ", memory, memory) == Status.OVERLAP
    assert (f(memory, b"  ", memory), memory.value) == (0, b'"!')


def test_a_result_of_another_length_than_promised_is_an_error(tmp_path):
    @ct.jit
    def resize(data: bytes, size: Public[ct.Range[9]]) -> bytes:
        return bytes(size)

    f, out = exported(tmp_path, resize, result_length="data"), ctypes.create_string_buffer(b"xxxxx")
    assert f(b"abcd", ctypes.c_size_t(4), 5, out) == Status.CAPACITY and out.value == b"xxxxx"
    assert f(b"abcd", ctypes.c_size_t(4), 3, out) == Status.LENGTH
    assert f(b"abcd", ctypes.c_size_t(4), 4, out) == 0 and out.raw == b"\0\0\0\0x\0"


@ct.jit
def weigh(a: i8, b: u16, c: bytes, d: Public[u8], e: u64, f: bytes, g: Bytes[1]) -> i8:
    return i8(a + 2 * int(b) + 3 * len(c) + 5 * int(d) + 7 * int(e & 3) + 11 * len(f) - g[0])


def test_arguments_in_any_order_and_a_signed_result(tmp_path):
    ct.export(
        [CFunction(weigh, order=list("gfedcba"), returns=True)], tmp_path / "libx.so", ["baseline"]
    )
    source = """
        #include <libx.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            const uint8_t *text = (const uint8_t *)"xyz";
            printf("%d", x_weigh(argc > 1 ? NULL : text, text, 2, 3, 4, text, 1, 6, -9));
        }
    """
    program = build(tmp_path, source, "-lx")
    assert int(run(program)) == weigh.py_func(-9, 6, b"x", 4, 3, b"xy", b"x") < 0
    assert subprocess.run([program, "null"], cwd=tmp_path).returncode == -signal.SIGILL


def test_on_error_stands_for_every_error(tmp_path):
    @ct.jit
    def halve(x: Public[ct.Range[100]]) -> u64:
        if x % 2:
            raise ValueError("odd")
        return u64(x // 2) << 40

    f = exported(tmp_path, halve, returns=True, on_error=2**64 - 1)
    f.restype = ctypes.c_uint64
    assert [f(x) for x in (6, 7, 100)] == [3 << 40, 2**64 - 1, 2**64 - 1]


@ct.jit
def bump(data: bytearray) -> bytes:
    data[:] = bytes(byte ^ 1 for byte in data)
    return bytes(data)


@pytest.mark.parametrize(
    ("function", "signature", "complaint"),
    [
        (reverse, {"returns": True}, "one result, an integer"),
        (reverse, {"order": ["data", "result"]}, "each parameter"),
        (reverse, {"order": ["data", "pad", "out"]}, "'out' must be one"),
        (reverse, {"in_place": "pad"}, "by pointer"),
        (reverse, {"in_place": "result"}, "must name a parameter"),
        (reverse, {"on_error": 0}, "must not be 0"),
        (reverse, {"symbol": "int"}, "name of a C function"),
        (reverse, {"symbol": "size_t"}, "name of a C function"),
        (reverse, {"symbol": "INT8_MAX"}, "name of a C function"),
        (reverse, {"symbol": "X_OK"}, "taken"),
        (reverse, {"symbol": "dlopen"}, "taken"),
        (bump, {"in_place": "data"}, "does not write"),
        (weigh, {"result_length": "c"}, "free length"),
        (weigh, {"returns": True, "on_error": 128}, "must fit"),
    ],
)
def test_a_signature_that_does_not_suit_the_function(tmp_path, function, signature, complaint):
    with pytest.raises(ValueError, match=complaint):
        exported(tmp_path, function, **signature)
