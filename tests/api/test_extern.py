"""Externs, called from Python and from compiled functions."""

import os
import subprocess
import sys

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Secret, i32, u8, u32, u64
from ctpy.abi.status import Status
from tests.runtime import c_programs
from tests.support import require

SOURCE = """
#include <signal.h>
int early(const char *a, const char *b) {
    for (int i = 0; i < 16; i++) if (a[i] != b[i]) return 0;
    return 1;
}
void invert(unsigned char *out, const unsigned char *in, unsigned long n) {
    for (unsigned long i = 0; i < n; i++) out[i] = ~in[i];
}
long many(long a, long b, long c, long d, long e, long f, signed char g, unsigned *h, long i) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h[1] + 9 * i;
}
unsigned first(const unsigned char *key) { return key[0]; }
static const unsigned char order[64] = {3, 2, 1};
int pick(const unsigned char *key, unsigned long n) { return key[order[n]]; }
int look_up(const unsigned char *record) { return order[record[0] & 63]; }
int getpid(void) { return -7; }
unsigned long stack_address(void) { return (unsigned long)__builtin_frame_address(0); }
int blocked(void) { sigset_t set; sigprocmask(0, 0, &set); return sigismember(&set, SIGINT); }
"""


def build(path, source, *flags):
    require("gcc")
    command = ["gcc", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("a folder") / "libforeign.so", SOURCE)


def test_libsodium_is_handed_a_protected_key():
    require("libsodium")

    @ct.extern("libsodium.so.23")
    def crypto_verify_16(a: Secret[Bytes[16]], b: Secret[Bytes[16]]) -> Secret[i32]: ...

    key = ct.Protected.random(16)
    assert ct.verify(crypto_verify_16, spectre=False).ok
    assert (crypto_verify_16(key, key.reveal()), crypto_verify_16(b=key, a=bytes(16))) == (0, -1)
    with pytest.raises(ValueError, match="`b` must have length 16"):
        crypto_verify_16(key, bytes(15))


def test_a_leaky_function_runs_only_if_trusted(library):
    def early(a: Secret[Bytes[16]], b: Secret[Bytes[16]]) -> Secret[i32]: ...

    checked = ct.extern(library)(early)
    assert ct.verify(checked, spectre=False).findings[0].kind == "secret-branch"
    with pytest.raises(ct.VerificationError, match="branch"):
        checked(bytes(16), bytes(16))
    assert ct.extern(library, trusted=True)(early)(bytes(16), bytes(16)) == 1


def test_writes_and_public_results_are_checked(library):
    def invert(out: bytearray, data: bytes, n: Public[u64]) -> None: ...
    def first(key: Secret[Bytes[1]]) -> Public[u32]: ...

    out = bytearray(3)
    assert ct.extern(library, writes=("out",))(invert)(out, b"\0\1\2", 2) is None
    assert out == b"\xff\xfe\0"
    with pytest.raises(TypeError, match="`out` is written"):
        ct.extern(library, writes=("out",))(invert)(bytes(3), bytes(3), 3)
    for wrong in (invert, first):
        assert not ct.verify(ct.extern(library)(wrong), spectre=False).ok


def test_a_range_bounds_an_index_and_every_caller_keeps_it(library):
    def declared(index):
        def pick(key: Secret[bytes], n: Public[index]) -> u8: ...

        return ct.extern(library)(pick)

    assert not ct.verify(declared(Range[1 << 20]), spectre=False).ok
    pick = declared(Range[64])

    @ct.jit
    def caller(key: Secret[Bytes[4]], n: Public[int]) -> u8:
        return pick(key, n)

    for call in (pick, caller):
        assert call(b"abcd", 1) == ord("c")
        for outside in (-1, 64, 257):
            with pytest.raises(ValueError, match="`n`"):
                call(b"abcd", outside)


def test_a_secret_field_is_secret_in_a_public_struct(library):
    @ct.struct
    class Marked:
        key: Secret[u8]
        count: u8

    @ct.struct
    class Outer:
        inner: Public[Marked]

    @ct.struct
    class Unmarked:
        count: u8
        key: Secret[u8]

    def passes(annotation):
        def look_up(record: annotation) -> u8: ...

        return ct.verify(ct.extern(library)(look_up), spectre=False).ok

    assert not any(map(passes, [Public[Marked], Outer, Public[Outer], Unmarked]))
    assert passes(Public[Unmarked])


def test_without_the_verifier_it_is_the_call_that_is_refused(library):
    script = f"""if True:
        import sys
        sys.modules["iced_x86"] = None
        import ctpy as ct
        def first(key: ct.Bytes[1]) -> ct.u32: ...
        checked = ct.extern({str(library)!r})(first)
        trusted = ct.extern({str(library)!r}, trusted=True)(first)
        for use in (lambda: checked(b"a"), lambda: trusted(b"a"), lambda: ct.verify(checked)):
            try:
                use()
            except ct.UnsupportedError as error:
                print("first() needs" in str(error) and "iced" in str(error))
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"True"] * 3


def test_arguments_on_the_stack(library):
    @ct.extern(library)
    def many(
        a: int, b: int, c: int, d: int, e: int, f: int, g: ct.i8, h: Array[u32, 2], i: int
    ) -> int: ...

    @ct.jit
    def caller(x: u8, h: Array[u32, 2]) -> int:
        return many(1, 1, 1, 1, 1, x, -1, h, 2)

    assert many(1, 1, 1, 1, 1, 1, -1, [0, 100], 2) == 21 - 7 + 800 + 18
    assert caller(1, [0, 100]) == caller.py_func(1, [0, 100]) == 21 - 7 + 800 + 18
    assert not caller.report().speculative


def test_it_runs_on_its_own_stack_with_signals_blocked_and_is_not_interposed(library):
    declare = ct.extern(library, trusted=True)

    def stack_address() -> u64: ...
    def blocked() -> i32: ...
    def getpid() -> i32: ...

    address = declare(stack_address)()
    with open("/proc/self/maps") as maps:
        start, end = next(line for line in maps if "[stack]" in line).split()[0].split("-")
    assert address % 16 == 0 and not int(start, 16) <= address < int(end, 16)
    assert (declare(blocked)(), declare(getpid)()) == (1, -7)


def test_a_library_that_was_replaced_is_not_taken_for_the_one_loaded(tmp_path):
    def first(key: Bytes[1]) -> u32: ...

    path = build(tmp_path / "libtwice.so", "int first(char *k) { return 100 / (*k | 1); }")
    old = ct.extern(path, trusted=True)(first)
    assert old(b"\5") == 20
    before = old._fingerprint()
    os.replace(build(tmp_path / "new.so", "int first(char *k) { return *k; }"), path)
    assert old._fingerprint() != before
    with pytest.raises(ct.VerificationError, match="replaced"):
        ct.extern(path)(first)(b"\5")


def test_a_link_that_was_moved_does_not_vouch_for_the_library_loaded(tmp_path):
    def first(key: Bytes[1]) -> u32: ...

    link = tmp_path / "liblink.so"
    link.symlink_to(build(tmp_path / "old.so", "int first(char *k) { return 100 / (*k | 1); }"))
    old = ct.extern(link, trusted=True)(first)
    assert old(b"\5") == 20
    link.unlink()
    link.symlink_to(build(tmp_path / "new.so", "int first(char *k) { return *k; }"))
    with pytest.raises(ct.VerificationError, match="replaced"):
        ct.extern(link)(first)(b"\5")


def versioned(path, **answers):
    """A library whose `which` has these versions, of which the last is the default."""
    marks = ["@"] * (len(answers) - 1) + ["@@"]
    source = "".join(
        f'__attribute__((symver("which{mark}{version}"))) '
        f"int f{answer}(void) {{ return {answer}; }}"
        for mark, (version, answer) in zip(marks, answers.items())
    )
    script = path.with_suffix(".map")
    script.write_text("".join(f"{version} {{global: which;}};" for version in answers))
    return build(path, source, f"-Wl,--version-script={script}")


def test_the_function_that_was_verified_is_the_one_that_is_called(tmp_path):
    def which() -> Public[u8]: ...

    path = versioned(tmp_path / "liba.so", V1=1, V2=2)
    a = ct.extern(path)(which)
    b = ct.extern(build(tmp_path / "libb.so", "int which(void) { return 30; }"))(which)

    @ct.jit
    def both() -> u8:
        return u8(a() + b())

    assert (a(), b(), both()) == (2, 30, 32)
    ct.export([both], tmp_path / "libx.so", ["baseline"])
    source = """
        #include <libx.h>
        #include <stdio.h>
        int which(void) { return 100; }
        int main(void) { uint8_t sum = 0; int status = x_both(&sum); printf("%d %d", status, sum); }
    """
    program = c_programs.build(tmp_path, source, "-rdynamic", "-lx")
    assert c_programs.run(program) == "0 32"
    os.replace(versioned(tmp_path / "next.so", V1=1, V2=2, V3=3), path)
    assert c_programs.run(program) == "0 32"
    os.replace(versioned(tmp_path / "next.so", V1=1), path)
    assert c_programs.run(program) == f"{Status.SYSTEM.value} 0"


def test_wrong_declarations(library):
    def absent() -> None: ...
    def first(key) -> u32: ...
    def early(a: Bytes[1]) -> Bytes[1]: ...

    with pytest.raises(ct.UnsupportedError, match="no function `absent`"):
        ct.extern(library)(absent)()
    with pytest.raises(OSError, match="libabsent"):
        ct.extern("libabsent.so")(absent)()
    with pytest.raises(ValueError, match="`writes` names 'out'"):
        ct.extern(library, writes=("out",))(absent)
    with pytest.raises(ct.UnsupportedError, match="`key` of an extern needs a C type"):
        ct.extern(library)(first)
    with pytest.raises(ct.UnsupportedError, match="cannot return"):
        ct.extern(library)(early)
    with pytest.raises(TypeError, match="needs the library"):
        ct.extern(absent)
