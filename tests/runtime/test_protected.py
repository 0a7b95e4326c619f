"""`ct.Protected`, and isolation as Python meets it, with protection keys and without."""

import copy
import os
import pickle
import subprocess
import sys
import textwrap
import threading

import pytest

import ctpy as ct
from tests.support import CPU_FEATURES, ROOT

_START = """
import ctypes, os, resource, signal, sys, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
while sys.argv[1] == "wipe" and ctypes.CDLL(None).syscall(330, 0, 1) >= 0:  # take every key
    pass
import ctpy as ct
from ctpy.language.annotations import type_of
from ctpy.language.types import BytesType
from ctpy.runtime.protected import isolation
from tests.runtime.bodies import buffer, native, scalar

def faults(address):
    if not (child := os.fork()):
        ctypes.string_at(address, 1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV

def mapping(address):
    for block in open("/proc/self/smaps").read().split("VmFlags:")[:-1]:
        start, end = block.split("\\nSize:")[0].rpartition("\\n")[2].split()[0].split("-")
        yield int(start, 16) <= address < int(end, 16)

def flags(address):
    lines = [line for line in open("/proc/self/smaps") if line.startswith("VmFlags:")]
    return set(lines[list(mapping(address)).index(True)].split())

def reader(**changes):
    code = "mov rcx, V1; .Lspin: sub rcx, 1; jnc .Lspin; mov rax, V0; mov rax, [rax];"
    code += "mov rcx, V2; mov [rcx], rax; xor eax, eax"
    slots = [buffer("key", 8), scalar("spins", secret=False), buffer("out", 8, "result")]
    return native(code, [BytesType(8), type_of(ct.u64)], slots, ("bytes", 2), **changes)
"""


@pytest.fixture(params=["mpk", "wipe"])
def process(request):
    if request.param == "mpk" and "ospke" not in CPU_FEATURES:
        pytest.skip("this CPU has no protection keys; test_isolation.py emulates them")

    def run(script, **environment):
        command = [sys.executable, "-c", _START + textwrap.dedent(script), request.param]
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr

    return run


def test_it_cannot_be_read_here_or_in_a_child_and_works_in_both(process):
    process("""
        assert isolation("stack") == isolation("concurrent") == sys.argv[1]
        key, read = ct.Protected.from_bytes(b"8 bytes!"), reader()
        for _ in range(2):
            assert faults(key.address) and faults(key.address + 8)
            assert read(key, 0) == reader(isolation="none")(key, 0) == key.reveal() == b"8 bytes!"
        assert {"dd", "lo"} <= flags(key.address)
        if not (child := os.fork()):
            fine = faults(key.address) and "lo" in flags(key.address)
            fine &= read(key, 0) == b"8 bytes!"
            key.wipe()
            os._exit(not fine)
        assert os.waitpid(child, 0)[1] == 0
        assert key.reveal() == b"8 bytes!"
    """)


def test_threads_a_timer_a_handler_that_calls_in_and_ctrl_c(process):
    process("""
        key, read, wrong, calls = ct.Protected.from_bytes(b"8 bytes!"), reader(), [], []
        def call(spins):
            wrong.extend({read(key, spins)} - {b"8 bytes!"})
        def handle(*_):
            signal.signal(signal.SIGALRM, lambda *_: None)  # CPython would nest without end
            calls.append(call(0))
            signal.signal(signal.SIGALRM, handle)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
        threads = [
            threading.Thread(target=lambda: [call(50_000) for _ in range(20)]) for _ in range(100)
        ]
        for thread in threads:
            thread.start()
            call(50_000)
        for thread in threads:
            thread.join()
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert calls and not wrong

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        try:
            while True:
                call(1 << 26)
        except KeyboardInterrupt:
            call(0)
        assert not wrong and faults(key.address)
    """)


def test_many_made_and_dropped_leave_memory_flat(process):
    process("""
        def size():
            for n in range(5000):
                ct.Protected.zeros(32 if n % 10 else 5000)
            return sum(map(int, open("/proc/self/statm").read().split()[:2]))
        first = size()
        assert size() - first < 100
    """)


def test_a_wiped_key_is_gone_even_from_a_debugger(process):
    process("""
        keys = [ct.Protected.from_bytes(b"K" * size) for size in [32] * 20 + [4096, 5000]]
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            for key in keys:
                address, size = key.address, len(key)
                assert os.pread(memory.fileno(), size, address) == b"K" * size
                key.wipe()
                try:
                    assert b"KKKK" not in os.pread(memory.fileno(), size, address)
                except OSError:  # unmapped
                    continue
        again = ct.Protected.zeros(100)
        assert again.reveal() == bytes(100)
        assert faults(again.address) and faults(again.address + 100)
    """)


def test_keys_can_be_required(process):
    process(
        """
        assert reader(isolation="none")(bytes(8), 0) == bytes(8)
        for attempt in (lambda: ct.Protected.zeros(1), lambda: reader()(bytes(8), 0)):
            try:
                attempt()
            except RuntimeError as error:
                assert "CTPY_REQUIRE_MPK" in str(error) and sys.argv[1] == "wipe"
            else:
                assert sys.argv[1] == "mpk"
        """,
        CTPY_REQUIRE_MPK="1",
    )


@pytest.mark.parametrize("size", [0, 1, 4096, 70_001])
def test_every_way_to_make_one(size, tmp_path):
    data = os.urandom(size)
    (tmp_path / "a key").write_bytes(data)
    read, write = os.pipe()
    feeder = threading.Thread(target=lambda: (os.write(write, data), os.close(write)))
    feeder.start()
    for key in (
        ct.Protected.from_bytes(data),
        ct.Protected.from_bytes(ct.Protected.from_bytes(bytearray(data))),
        ct.Protected.from_file(tmp_path / "a key"),
        ct.Protected.from_file(f"/proc/self/fd/{read}"),
    ):
        assert (len(key), key.reveal()) == (size, data)
    feeder.join()
    os.close(read)
    assert ct.Protected.zeros(size).reveal() == bytes(size)
    assert len(set(ct.Protected.random(size).reveal())) == min(size, 256)


def test_it_is_never_shown_pickled_or_used_after_a_wipe():
    with ct.Protected.from_bytes(b"hunter22") as key:
        assert repr(key) == str(key) == "<Protected, 8 bytes>"
        for escape in (pickle.dumps, copy.copy, copy.deepcopy, bytes, memoryview, list):
            with pytest.raises(TypeError):
                escape(key)
    key.wipe()
    for use in (len, ct.Protected.reveal, ct.Protected.from_bytes, lambda p: p.address):
        with pytest.raises(ValueError, match="wiped"):
            use(key)


@pytest.mark.parametrize(
    ("make", "argument", "error"),
    [
        (ct.Protected, 3, TypeError),
        (ct.Protected.zeros, -1, ValueError),
        (ct.Protected.zeros, 1 << 70, MemoryError),
        (ct.Protected.random, "3", TypeError),
        (ct.Protected.from_bytes, "text", TypeError),
        (ct.Protected.from_bytes, 32, TypeError),
        (ct.Protected.from_file, "/no/such/key", FileNotFoundError),
        (ct.Protected.from_file, "/", IsADirectoryError),
        (ct.Protected.from_file, "/dev/zero", ValueError),
        (ct.Protected.of, b"bytes", TypeError),
    ],
)
def test_wrong_input(make, argument, error):
    with pytest.raises(error):
        make(argument)


def test_a_scan_finds_nothing_derived_from_the_key_unless_isolation_is_off(process, tmp_path):
    process(
        """
        from tests.runtime.compiled import look_up

        def traces(isolation):
            key, f = ct.Protected.random(32), look_up.with_options(isolation=isolation)
            f(key, b"message", 3)
            try:
                f(key, b"message", 35)
            except IndexError:
                write = ctypes.CDLL(None).write  # fails where this thread cannot read
            with open(os.environ["DUMP"], "w+b", buffering=0) as dump:
                for span, permissions, *_ in map(str.split, open("/proc/self/maps").readlines()):
                    start, end = (int(bound, 16) for bound in span.split("-"))
                    if permissions.startswith("rw"):
                        write(dump.fileno(), ctypes.c_void_p(start), ctypes.c_size_t(end - start))
                dump.seek(0)
                memory = dump.readall()
            secrets = key.reveal(), bytes(byte ^ 0x36 for byte in key.reveal())
            return sum(secret[at : at + 8] in memory for secret in secrets for at in (0, 8, 16, 24))

        assert traces("stack") == traces("concurrent") == 0
        assert traces("none") > 0
        """,
        DUMP=str(tmp_path / "dump"),
    )
