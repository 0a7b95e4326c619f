"""C functions, as gcc and libsodium's maintainers build them."""

import ctypes
import random
import subprocess
from pathlib import Path

import pytest

from ctpy.abi.entry import Slot
from ctpy.verify import MalformedLibrary, graph, verify_foreign
from tests.support import require

SOURCE = r"""
#include <stdint.h>
#include <stdlib.h>
typedef const uint8_t *In;
#define APART __attribute__((noinline))
static const uint8_t table[256] = {7, 1, 2, 9};
static uint8_t kept;
uint8_t (*hook)(uint8_t);

int compare(In a, In b) { int d = 0; for (int i = 0; i < 16; i++) d |= a[i] ^ b[i]; return d; }
int early(In a, In b) { for (int i = 0; i < 16; i++) if (a[i] != b[i]) return 1; return 0; }
int lookup(In a, In b) { return table[a[0]]; }
int divide(In a, In b) { return *(uint32_t *)a / (b[0] | 1u); }
int calls_compare(In a, In b) { return compare(a, b) + compare(b, a + 1); }
int calls_early(In a, In b) { return early(a, b) + 1; }
int calls_libc(In a, In b) { return atoi((char *)a); }
int calls_pointer(In a, In b) { return hook(a[0]) + 1; }
int keeps(In a, In b) { uint8_t old = kept; kept = a[0]; return old; }
int writes(In a, In b) { *(uint8_t *)a = 0; return 0; }
APART int deeper(volatile int n) { return n ? deeper(n - 1) ^ deeper(n - 2) : 1; }
int recurses(In a, In b) { return deeper(9); }
APART static int pick(int x) { return table[x & 255]; }
APART int twice(int x) { return 2 * x; }
int two_contexts(In a, In b) { return twice(a[0]) + pick(twice(3)); }
APART void fill(uint8_t *to, In from) { for (int i = 0; i < 16; i++) to[i] = from[i] * 3; }
int local(In a, In b) { uint8_t t[16]; fill(t, a); return compare(t, b); }
int local_leak(In a, In b) { uint8_t t[16] = {0}; fill(t, a); return table[t[9]]; }
APART void back(volatile uint8_t *to, In from) { for (int i = 15; i >= 0; i--) to[i] = from[i]; }
int backwards_leak(In a, In b) { uint8_t t[16] = {0}; back(t, a); return table[t[2]]; }
int aligned(In a, In b) { _Alignas(64) uint8_t t[16]; fill(t, a); return compare(t, b); }

void stream(uint8_t *out, size_t n, In k) { for (size_t i = 0; i < n; i++) out[i] ^= k[i & 15]; }
int seventh(long a, long b, long c, long d, long e, long f, long g) { return table[g & 255]; }
int guarded(In key, size_t i) { return i < 4 ? table[((volatile uint8_t *)table)[i]] : 0; }
"""
A, B = (Slot(name, "parameter", False, 1, size=16) for name in "ab")


def number(name, secret=False, role="parameter", item=8):
    return Slot(name, role, True, item, secret=secret)


def kinds(library, symbol, slots=(A, B), spectre=False):
    return {finding.kind for finding in verify_foreign(library, symbol, slots, spectre).findings}


@pytest.fixture(
    scope="module",
    params=["-O2", "-O1 -fstack-protector-all -fcf-protection", "-O3 -mavx2 -fno-plt -Wl,-z,now"],
)
def library(request, tmp_path_factory):
    require("gcc")
    path = tmp_path_factory.mktemp("foreign") / "lib.so"
    command = ["gcc", "-shared", "-fPIC", *request.param.split(), "-o", path, "-xc", "-"]
    subprocess.run(command, input=SOURCE.encode(), check=True)
    return path


@pytest.fixture(scope="module")
def sodium():
    require("libsodium")
    ctypes.CDLL("libsodium.so.23")
    lines = Path("/proc/self/maps").read_text().splitlines()
    return next(line.split(maxsplit=5)[5] for line in lines if "/libsodium.so" in line)


@pytest.mark.parametrize(
    ("symbol", "kind"),
    [
        *(
            (name, None)
            for name in ("compare", "calls_compare", "two_contexts", "local", "aligned")
        ),
        ("early", "secret-branch"),
        ("calls_early", "secret-branch"),
        ("lookup", "secret-address"),
        ("local_leak", "secret-address"),
        ("backwards_leak", "secret-address"),
        ("divide", "variable-time"),
        ("calls_libc", "unknown-target"),
        ("calls_pointer", "unknown-target"),
        ("recurses", "unknown-target"),
        ("keeps", "unplaced-store"),
        ("writes", "unplaced-store"),
    ],
)
def test_gcc(library, symbol, kind):
    assert kinds(library, symbol) == ({kind} if kind else set())


def test_labels_decide(library):
    public = [Slot(name, "parameter", False, 1, size=16, secret=False) for name in "ab"]
    assert kinds(library, "early", public) == kinds(library, "lookup", public) == set()
    first = [number(name, secret=True) for name in "abcdef"]
    assert kinds(library, "seventh", [*first, number("g")]) == set()
    assert kinds(library, "seventh", [*first, number("g", secret=True)]) == {"secret-address"}


def test_public_outputs_are_checked(library):
    result = number("result", role="result", item=4)
    assert kinds(library, "compare", [A, B, result]) == {"secret-result"}
    for secret, expected in ((True, set()), (False, {"secret-result"})):
        out = Slot("out", "parameter", False, 1, secret=secret, written=True)
        assert kinds(library, "stream", [out, B]) == expected


def test_under_speculation(library):
    out = Slot("out", "parameter", False, 1, written=True)
    assert kinds(library, "compare", spectre=True) <= {"unknown-target"}  # the canary's call
    assert "unplaced-store" in kinds(library, "stream", [out, B], spectre=True)
    assert "unknown-target" in kinds(library, "calls_compare", spectre=True)
    assert kinds(library, "guarded", [A, number("i")]) == set()
    assert "secret-address" in kinds(library, "guarded", [A, number("i")], spectre=True)


@pytest.mark.parametrize("symbol", ["crypto_verify_16", "crypto_verify_32", "crypto_verify_64"])
def test_libsodium(sodium, symbol):
    slots = [Slot(name, "parameter", False, 1, size=int(symbol[-2:])) for name in "ab"]
    verdict = verify_foreign(sodium, symbol, slots, spectre=False)
    assert verdict.ok
    assert verdict.instructions > 10


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("push rbx; pop rbx; ret", None),
        ("push rbx; ret", "unknown-target"),
        ("mov [rsp], rsi; ret", "unknown-target"),
        ("mov byte ptr [rsp+7], 0; ret", "unknown-target"),
        ("mov [rsp+8], rsi; ret", "unplaced-store"),
        ("push [rsp]; ret", "reserved-register"),
        ("call 1f; ret; 1: add qword ptr [rsp], 1; ret", "unknown-target"),
        ("mov rsp, rdi; ret", "reserved-register"),
        ("ret 8", "unknown-instruction"),
        ("mov rax, fs:[0x30]; ret", "unknown-instruction"),
        ("mov fs:[0x28], rax; ret", "unknown-instruction"),
        ("mov eax, 318; syscall; ret", "unknown-instruction"),
        ("mov rax, [rdi]; lfence; nopd [rax+0x5EC0DE00]; mov al, [rax]; ret", "secret-address"),
    ],
)  # fmt: skip
def test_the_stack_and_the_return_address(tmp_path, source, kind):
    require("gcc")
    text = f".intel_syntax noprefix; .globl f; .type f, @function; f: {source}\n"
    command = ["gcc", "-shared", "-nostdlib", "-o", tmp_path / "f.so", "-xassembler", "-"]
    subprocess.run(command, input=text.encode(), check=True)
    found = kinds(tmp_path / "f.so", "f")
    assert kind in found if kind else not found


def test_code_past_the_limit_is_refused(library, monkeypatch):
    monkeypatch.setattr(graph, "MAX_INSTRUCTIONS", 5)
    assert kinds(library, "calls_compare") == {"too-large"}


def test_only_exported_functions(library):
    for symbol in ("missing", "pick", "atoi", "hook"):
        with pytest.raises(MalformedLibrary, match=symbol):
            kinds(library, symbol)


def test_a_damaged_library_is_an_error_or_a_verdict(library, tmp_path):
    data, path, rng = library.read_bytes(), tmp_path / "damaged.so", random.Random(1)
    for size in [0, 3, 63, 64, 200, *range(500, 0x3000, 500)]:
        path.write_bytes(data[:size])
        with pytest.raises(MalformedLibrary):
            kinds(path, "compare")
    refused = 0
    for _ in range(300):
        damaged = bytearray(data)
        for _ in range(4):
            damaged[rng.randrange(0x900)] = rng.choice([0, 0xFF, rng.randrange(256)])
        path.write_bytes(damaged)
        try:
            kinds(path, "calls_early")
        except MalformedLibrary:
            refused += 1
    assert refused > 30
