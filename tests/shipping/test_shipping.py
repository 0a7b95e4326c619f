"""What a distribution asks of an exported library."""

import re
import shutil
import struct
import subprocess

import iced_x86 as iced
import pytest

import ctpy as ct
from ctpy import Public, u8
from ctpy.abi.library import read_library
from ctpy.export import CFunction
from ctpy.verify import MalformedLibrary, verify_library
from tests.abi.format1.old import concurrent, shout, unwrap
from tests.runtime.c_programs import build, run


@ct.jit
def double(x: Public[u8]) -> u8:
    return u8(2 * x)


FUNCTIONS = {
    "unwrap": unwrap,
    "concurrent": concurrent,
    "shout": shout,
    "double": CFunction(double, returns=True),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("a folder") / "libship.so"
    ct.export(FUNCTIONS, path, ["baseline"], version="1.4.2", pkg_config=True)
    return path


def test_binutils_see_what_a_package_checker_looks_for(library):
    shown = run("readelf", "-ldnW", library)
    for part in ("GNU_RELRO", "BIND_NOW", "GNU_EH_FRAME", "IBT, SHSTK", "[libship.so.1]"):
        assert part in shown


def test_the_build_id_follows_the_bodies(tmp_path):
    def build_id(factor):
        @ct.jit
        def scale(x: u8) -> u8:
            return u8(factor ^ x)

        ct.export([scale], tmp_path / "libx.so", ["baseline"])
        return re.search("Build ID: ([0-9a-f]{40})", run("readelf", "-n", tmp_path / "libx.so"))[1]

    assert build_id(3) == build_id(3) != build_id(5)


def test_pkg_config_builds_a_program_that_needs_only_the_soname(library, tmp_path):
    assert {path.name: path.is_symlink() for path in library.parent.glob("libship.so*")} == {
        "libship.so": True,
        "libship.so.1": True,
        "libship.so.1.4.2": False,
    }
    script = 'eval "gcc -xc - -o main $(pkg-config --cflags --libs "ship >= 1.4")"'
    source = "#include <libship.h>\nint main(void) { return ship_double(21) != 42; }"
    run("pkg-config", "--version")
    path = f"PKG_CONFIG_PATH={library.parent}"
    run("env", path, "sh", "-c", script, input=source, cwd=tmp_path)
    shutil.copy(library, tmp_path / "libship.so.1")
    run(tmp_path / "main", env={"LD_LIBRARY_PATH": tmp_path})


def test_pkg_config_names_where_the_library_will_be_installed(tmp_path):
    folders = {"libdir": "/opt/a #b/lib64", "includedir": "/opt/include"}
    ct.export([double], tmp_path / "libx.so", ["baseline"], pkg_config=True, **folders)
    words = run("sh", "-c", 'eval "printf %s, $(pkg-config --cflags --libs x.pc)"', cwd=tmp_path)
    assert words == "-I/opt/include,-L/opt/a #b/lib64,-lx,"


@pytest.mark.parametrize(
    "options",
    [
        {"version": "1.x"},
        {"version": 1},
        {"version": "../1"},
        {"libdir": "/lib"},
        {"pkg_config": True, "libdir": "/lib\nLibs: -lother"},
        {"error_numbers": {"NULL": 20}},
        {"error_numbers": {"FORGED": 0}},
        {"error_numbers": {"ERROR_VALUE": 16}},
        {"error_numbers": {"X_ERROR_VALUE": 16}},
        {"error_numbers": {"FORGED": 16, "VALUE": 16}},
    ],
)
def test_wrong_options_write_nothing(tmp_path, options):
    with pytest.raises(ValueError):
        ct.export([double], tmp_path / "libx.so", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "strip libship.so.1",
        "objcopy --only-keep-debug libship.so.1 debug"
        " && strip -R .comment -R .note --strip-unneeded libship.so.1"
        " && objcopy --add-gnu-debuglink debug libship.so.1",
    ],
)
def test_a_stripped_library_runs_and_verifies_and_is_still_checked(library, tmp_path, command):
    path = tmp_path / "libship.so.1"
    shutil.copy(library, path)
    run("sh", "-c", command, cwd=tmp_path)
    data = path.read_bytes()
    assert b"ship_unwrap.baseline" not in data
    assert [verdict.ok for verdict in verify_library(data)] == [True] * len(FUNCTIONS)
    source = "int ship_double(int); int main(void) { return (char)ship_double(21) != 42; }"
    run(build(tmp_path, source, "-l:libship.so.1"))
    with pytest.raises(MalformedLibrary, match="outside the bodies"):
        at = read_library(data)[0].exit
        verify_library(data[:at] + b"\xc3" + data[at + 1 :])


def test_everything_that_is_called_through_a_pointer_starts_with_endbr64(library):
    data, symbols = library.read_bytes(), run("readelf", "-sW", library).splitlines()
    starts = [
        int(line.split()[1], 16)
        for line in symbols
        if re.search(r"FUNC +GLOBAL|ctpy\.(init|fini|forked)", line)
    ]
    assert len(starts) == len(FUNCTIONS) + 4 + 3
    assert {iced.Decoder(64, data[at:]).decode().mnemonic for at in starts} == {
        iced.Mnemonic.ENDBR64
    }


def test_its_pointers_are_read_only_once_it_is_loaded(library):
    data = library.read_bytes()
    table, size = next(
        struct.unpack_from("<16xQ16xQ", data, at)
        for at in range(64, 64 + 56 * data[56], 56)
        if data[at : at + 4] == b"R\xe5td"
    )
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <libship.h>
        #include <unistd.h>
        int main(void) {
            Dl_info found; int ends[2];
            if (!dladdr(ship_shout, &found) || pipe(ends) || write(ends[1], "ab", 2) != 2) return 2;
            char *start = (char *)found.dli_fbase + TABLE;
            return read(ends[0], start, 1) != -1 || read(ends[0], start + SIZE - 1, 1) != -1;
        }
    """
    run(build(library.parent, source, f"-DTABLE={table}", f"-DSIZE={size}", "-lship", "-ldl"))


STEPPER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libship.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

static long steps, lost;
static const int saved[] = {3, 6, 12, 13, 14, 15};
static long at_entry[6], last;
static void *resume;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *found) {
    if ((void *)_Unwind_GetIP(frame) != resume) return _URC_NO_REASON;
    *(int *)found = 1;
    for (int i = 0; i < 6; i++) *(int *)found &= _Unwind_GetGR(frame, saved[i]) == at_entry[i];
    return _URC_END_OF_STACK;
}

/* At each instruction, the caller and its saved registers must be found. */
static void step(int signal, siginfo_t *info, void *context) {
    greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
    Dl_info place;
    int found = 0;
    if (r[REG_RIP] == last) return;
    if (!dladdr((void *)(last = r[REG_RIP]), &place) || !strstr(place.dli_fname, "libship")) {
        resume = NULL;
        return;
    }
    if (!resume) {
        long now[] = {r[REG_RBX], r[REG_RBP], r[REG_R12], r[REG_R13], r[REG_R14], r[REG_R15]};
        resume = *(void **)r[REG_RSP], memcpy(at_entry, now, sizeof now);
    }
    _Unwind_Backtrace(visit, &found);
    steps++, lost += !found;
}

int main(void) {
    uint8_t out[8];
    size_t room = 8, none = 0;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    __asm__ volatile("pushf; orl $256, (%rsp); popf");
    ship_protected_free(ship_protected_alloc(1));
    int wrong = ship_unwrap((uint8_t *)"abcd", (uint8_t *)"abcdef", 6, 1, out, &none) != 3;
    wrong += ship_double(4) != 8;
    wrong += ship_unwrap((uint8_t *)"abcd", (uint8_t *)"abcdef", 6, 1, out, &room);
    __asm__ volatile("pushf; andl $~256, (%rsp); popf");
    printf("%ld %ld", steps, lost);
    return wrong;
}
"""


def test_the_stack_unwinds_from_every_instruction(library):
    steps, lost = run(build(library.parent, STEPPER, "-mno-red-zone", "-lship", "-ldl")).split()
    assert int(steps) > 500 and lost == "0"


def test_unwinding_stops_at_a_gate(library):
    """An extern's exception would otherwise pass the wrapper, with the key open."""
    (gate,) = [gate for place in read_library(library.read_bytes()) for gate in place.gates]
    spans = re.findall(r"pc=(\w+)\.\.(\w+)", run("readelf", "--debug-dump=frames", library))
    assert spans and not any(int(start, 16) <= gate < int(end, 16) for start, end in spans)


SHARER = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    void *a = dlopen("./liba.so", atoi(argv[1])), *b = dlopen("./libb.so", atoi(argv[1]));
    if (!a || !b) return puts(dlerror());
    unsigned char *out = ((void *(*)(size_t))dlsym(a, "a_protected_alloc"))(1);
    return ((int (*)(int, void *))dlsym(b, "b_double"))(3, out);
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_two_libraries_share_their_key(tmp_path, compiler):
    """musl has no unique symbols, so there the first must be visible to the second."""
    for name in "ab":
        ct.export([double], tmp_path / f"lib{name}.so", ["baseline"])
    now, now_and_global = "2", "258"
    program = build(tmp_path, SHARER, "-ldl", compiler=compiler)
    run(program, now if compiler == "gcc" else now_and_global, cwd=tmp_path)
    source = """
        #include <liba.h>
        #include <libb.h>
        int main(void) { return b_double(3, a_protected_alloc(1)); }
    """
    subprocess.run([build(tmp_path, source, "-la", "-lb", compiler=compiler)], check=True)
