"""`ct.Protected`, and isolation as Python meets it, with protection keys and without."""

import copy
import os
import pickle
import random
import subprocess
import sys
import textwrap
import threading

import pytest

import ctpy as ct
from ctpy import Bytes, Secret, i32
from ctpy.abi.image import Image
from ctpy.runtime import cells
from tests.support import CPU_FEATURES, ROOT, SHARED

_START = """
import ctypes, os, resource, signal, sys, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
while sys.argv[1] == "wipe" and ctypes.CDLL(None).syscall(330, 0, 1) >= 0:  # take every key
    pass
import ctpy as ct
from ctpy.language.annotations import type_of
from ctpy.language.types import BytesType
from ctpy.runtime.protected import isolation

def faults(address):
    if not (child := os.fork()):
        ctypes.string_at(address, 1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV

def readable(address, pipe=os.pipe()):
    # The kernel reads for this thread, and fails where that would fault.
    written = ctypes.CDLL(None).write(pipe[1], ctypes.c_void_p(address), 1) == 1
    return written and bool(os.read(pipe[0], 1))

def mappings():
    return len(open("/proc/self/maps").readlines())

def in_a_child(check):
    if not (child := os.fork()):
        os._exit(not check())
    return os.waitpid(child, 0)[1] == 0

def flags(address):
    # From one reading: Python may map memory between two.
    for line in open("/proc/self/smaps").readlines():
        first, *rest = line.split()
        if not first.endswith(":"):
            start, end = (int(bound, 16) for bound in first.split("-"))
        elif first == "VmFlags:" and start <= address < end:
            return set(rest)

def reader(**changes):
    from tests.runtime.bodies import buffer, native, scalar

    code = "mov rcx, V1; .Lspin: sub rcx, 1; jnc .Lspin; mov rax, V0; mov rax, [rax];"
    code += "mov rcx, V2; mov [rcx], rax; xor eax, eax"
    slots = [buffer("key", 8), scalar("spins", secret=False), buffer("out", 8, "result")]
    return native(code, [BytesType(8), type_of(ct.u64)], slots, ("bytes", 2), **changes)
"""


@pytest.fixture(params=["mpk", "wipe"])
def process(request):
    if request.param == "mpk" and "ospke" not in CPU_FEATURES:
        pytest.skip("this CPU has no protection keys; the test of every routine emulates them")

    return lambda script, **environment: run(request.param, script, **environment)


def run(mode, script, under=(), **environment):
    done = subprocess.run(
        [*under, sys.executable, "-c", _START + textwrap.dedent(script), mode],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert "Exception ignored" not in done.stderr


@pytest.mark.parametrize("mode", ["mpk", "wipe"])
def test_every_routine_with_a_key_and_without(mode):
    """It compiles nothing, so that an emulator can lend the key."""
    emulator = [SHARED / "run-with-pku"] * (mode == "mpk" and "ospke" not in CPU_FEATURES)
    if emulator and not emulator[0].exists():
        pytest.skip("this CPU has no protection keys, and there is no emulator for them")
    script = """
        assert isolation("stack") == sys.argv[1]
        for size in (32, 1000, 5000, 20_000):
            key = ct.Protected.random(size)
            raw, address = key.reveal(), key.address
            halves = key[: size // 2], ct.Protected.from_bytes(raw[size // 2 :])
            assert key.equals(ct.Protected.join(halves)) and not key.equals(bytes(size))
            assert {"dd", "lo"} <= flags(address)
            with key.opened():
                assert readable(address) == readable(address + size - 1) == (sys.argv[1] == "wipe")
            assert in_a_child(
                lambda: "lo" in flags(address) and key.equals(raw) and not readable(address)
            )
            assert not any(map(readable, (address, address + size - 1, halves[1].address)))
            key.wipe()
            assert ct.Protected.zeros(size).reveal() == bytes(size) and not readable(address)
    """
    run(mode, script, emulator)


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


def test_many_secrets_share_few_mappings_which_go_when_they_do(process):
    process("""
        from ctpy.primitives import ChaCha20Poly1305

        ct.Protected.zeros(1)
        before = mappings()
        ciphers = [ChaCha20Poly1305(n.to_bytes(32)) for n in range(70_000)]
        keys = [ct.Protected.zeros(n * 97 % 16_385) for n in range(3000)]
        spans = sorted((each.address, len(each)) for each in keys + [c._key for c in ciphers])
        assert all(a + max(size, 1) <= b for (a, size), (b, _) in zip(spans, spans[1:]))
        assert all(ciphers[n]._key.equals(n.to_bytes(32)) for n in range(0, 70_000, 997))
        for key in keys[::7]:  # what is opened and closed is one mapping again
            key.reveal()
        assert mappings() - before < 100

        def is_mapped(address):
            with open("/proc/self/mem", "rb", buffering=0) as memory:
                return ctypes.CDLL(None).pread(
                    memory.fileno(), ctypes.create_string_buffer(1), 1, ctypes.c_long(address)
                ) == 1

        addresses = [key.address for key in keys[::30]]
        assert all(map(is_mapped, addresses))
        del keys, ciphers, key
        assert sum(map(is_mapped, addresses)) < len(addresses) / 2
    """)


def test_the_first_keys_are_locked_under_a_small_limit_and_the_rest_work(process):
    process("""
        isolation("stack")
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))
        privileges = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(*privileges) == 0  # root has no limit
        keys = [ct.Protected.from_bytes(n.to_bytes(1024)) for n in range(200)]

        def as_promised():
            locked = ["lo" in flags(keys[n].address) for n in (0, 63, 64, 199)]
            return locked == [True, True, False, False] and keys[199].equals((199).to_bytes(1024))

        assert as_promised() and in_a_child(as_promised)
    """)


def test_threads_and_finalisers_never_share_or_close_each_others_cells(process):
    process("""
        class Finaliser:
            def __del__(self):
                wrong.extend({ct.Protected.zeros(32).reveal()} - {bytes(32)})

        def work(name):
            kept = []
            for n in range(300):
                data = bytes([name, n % 256]) * 16 * (1 + n % 3 * 100)
                kept.append((ct.Protected.from_bytes(data), data))
                cycle = Finaliser()
                cycle.itself = cycle
                if n % 2:
                    key, data = kept.pop(n % len(kept))
                    with key.opened():
                        wrong.extend({key.reveal()} - {data})
            done.extend(key for key, data in kept if key.equals(data))

        wrong, done = [], []
        sys.setswitchinterval(1e-6)
        threads = [threading.Thread(target=work, args=(name,)) for name in range(1, 5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert not wrong and len(done) == 600
        assert not any(readable(key.address) for key in done)
    """)


def test_what_a_block_opens_and_for_how_long():
    script = """
        from ctpy.primitives import ChaCha20Poly1305

        keys = [ct.Protected.from_bytes(b"K" * 32) for _ in range(300)]
        key, neighbour, stranger = keys[0], keys[1], keys[150]
        early = ChaCha20Poly1305(key)._key
        assert len({each.address // 4096 for each in (key, stranger, early)}) == 3
        with key.opened() as same:
            with key.opened(), stranger.opened():
                keys += [ct.Protected.zeros(32) for _ in range(200)]
            late = ChaCha20Poly1305(key)._key
            assert same is key and neighbour.equals(key)
            opened = key, neighbour, early, late
            assert all(readable(each.address) for each in opened)
            assert not readable(stranger.address)
            assert in_a_child(lambda: readable(key.address) and not readable(stranger.address))
        assert not any(readable(each.address) for each in keys + [early, late])

        try:
            with key.opened():
                address = key.address
                key.wipe()
                assert ctypes.string_at(address, 32) == bytes(32)
                raise KeyError
        except KeyError:
            assert not readable(address) and early.reveal() == b"K" * 32

        abandoned = neighbour.opened()
        abandoned.__enter__()
        del abandoned
        assert not readable(neighbour.address)

        def hold():
            with stranger.opened():
                meeting.wait()
                meeting.wait()

        meeting, thread = threading.Barrier(2), threading.Thread(target=hold)
        thread.start()
        meeting.wait()
        assert readable(stranger.address)
        assert in_a_child(lambda: stranger.equals(b"K" * 32) and not readable(stranger.address))
        meeting.wait()
        thread.join()
        assert not readable(stranger.address)
    """
    run("wipe", script)


def test_an_interrupt_at_any_step_leaves_nothing_open():
    script = """
        import itertools

        def use():
            with key.opened():
                key.reveal()

        def interrupt(frame, event, argument):
            frame.f_trace_opcodes = True
            if next(steps) == last:
                raise KeyboardInterrupt
            return interrupt

        key, sys.unraisablehook = ct.Protected.random(32), lambda swallowed: None
        use()
        for last in itertools.count():
            steps = itertools.count()
            try:
                sys.settrace(interrupt)
                use()
            except KeyboardInterrupt:
                pass
            sys.settrace(None)
            assert not readable(key.address), last
            if next(steps) <= last:
                break
        assert last > 50
    """
    run("wipe", script)


def test_a_call_opens_and_closes_once_and_within_a_block_never():
    """The calls are made by a child, whose system calls its parent counts."""
    script = """
        def trace(request, child=0, address=0):
            return ctypes.CDLL(None).ptrace(request, child, ctypes.c_long(address), None)

        if child := os.fork():
            TO_NEXT_CALL, READ_REGISTER, CALL_NUMBER, MPROTECT, GETPPID = 24, 3, 120, 10, 110
            numbers = []
            while os.WIFSTOPPED(status := os.waitpid(child, 0)[1]):
                numbers.append(trace(READ_REGISTER, child, CALL_NUMBER))
                trace(TO_NEXT_CALL, child)
            numbers = numbers[1::2]  # it stops once at first, then as each begins and ends
            marks = [at for at, number in enumerate(numbers) if number == GETPPID]
            counts = [numbers[a:b].count(MPROTECT) for a, b in zip(marks[::2], marks[1::2])]
            assert (status, counts) == (0, [2, 2, 2, 2, 0, 2, 4] * 2), counts
            sys.exit()

        from ctpy.runtime import call
        from tests.runtime.bodies import buffer, native

        keys = [ct.Protected.from_bytes(bytes([n + 1]) * size) for n, size in enumerate((8, 3000))]
        large = ct.Protected.zeros(20_000)
        code = "mov rax, V0; mov rax, [rax]; mov rcx, V1; add rax, [rcx];"
        code += "mov rcx, V2; mov [rcx], rax; xor eax, eax"
        slots = [buffer("a"), buffer("b"), buffer("out", 8, "result")]

        def counted(f, *arguments):
            os.getppid()
            result = f(*arguments)
            os.getppid()
            return result

        assert trace(0) == 0
        os.kill(os.getpid(), signal.SIGSTOP)
        for path in ("stub", "general"):
            if path == "general":
                call.fast_call = lambda general: general
            add = native(code, [BytesType(None)] * 2, slots, ("bytes", 2))
            derive = native(code, [BytesType(None)] * 2, slots, ("protected", 2))
            add(bytes(8), bytes(8))
            assert counted(add, keys[0], bytes(8)) == bytes([1]) * 8
            assert counted(add, keys[0], keys[0]) == bytes([2]) * 8
            assert counted(add, keys[1], keys[0]) == bytes([3]) * 8
            assert counted(derive, *keys).equals(bytes([3]) * 8)
            with keys[0].opened(), keys[1].opened():
                assert counted(add, *keys) == bytes([3]) * 8
            with keys[0].opened():
                assert counted(add, *keys) == bytes([3]) * 8
                assert readable(keys[0].address) and not readable(keys[1].address)
            assert counted(add, large, keys[0]) == bytes([1]) * 8
            assert not any(map(readable, range(keys[0].address, keys[1].address + 3000, 1024)))
    """
    run("wipe", script)


def test_with_no_mappings_left_a_call_fails_cleanly():
    script = """
        import mmap

        keys, read = [ct.Protected.from_bytes(b"K" * 8) for _ in range(300)], reader()
        read(bytes(8), 0)
        hog = mmap.mmap(-1, 4096 * LIMIT, flags=mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(hog))
        protect = ctypes.CDLL(None).mprotect
        for page in range(1, LIMIT, 2):
            if protect(ctypes.c_void_p(start + 4096 * page), 4096, mmap.PROT_READ):
                break
        try:
            outcome = read(keys[150], 0)
        except OSError as error:
            outcome = error
        hog.close()
        assert "cannot open" in str(outcome)
        assert read(keys[150], 0) == b"K" * 8 and not readable(keys[150].address)
    """
    with open("/proc/sys/vm/max_map_count") as file:
        limit = int(file.read())
    if limit > 1 << 17:
        pytest.skip("it would take too long to use up this machine's mappings")
    run("wipe", script.replace("LIMIT", str(limit)))


def test_slices_and_joins_are_those_of_bytes():
    draw = random.Random(0)
    data = draw.randbytes(70)
    key, bounds = ct.Protected.from_bytes(data), [None, -99, -70, -3, 0, 1, 35, 70, 1 << 70]
    for _ in range(200):
        index = slice(draw.choice(bounds), draw.choice(bounds), draw.choice([None, 1, 3, -1, -8]))
        assert key[index].reveal() == data[index]
    parts = [key[:9], b"", bytearray(b"label"), key, ct.Protected.from_bytes(data * 300)]
    joined = ct.Protected.join(iter(parts))
    for part in (key, parts[0], parts[-1]):
        part.wipe()
    assert joined.reveal() == data[:9] + b"label" + data * 301
    assert ct.Protected.join([]).reveal() == b""


@pytest.mark.parametrize("size", [0, 1, 33])
def test_equals_sees_every_bit_and_the_length(size):
    data = random.Random(size).randbytes(size)
    key = ct.Protected.from_bytes(data)
    assert key.equals(key) is key.equals(key[:]) is key.equals(bytearray(data)) is True
    for bit in range(8 * size):
        other = (int.from_bytes(data) ^ 1 << bit).to_bytes(size)
        assert key.equals(other) is key.equals(ct.Protected.from_bytes(other)) is False
    assert key.equals(data + b"\0") is False


def test_the_verifier_finds_the_comparison_constant_time(tmp_path):
    image = Image(["differ"], stateful=False)
    image.routine("differ", "differ", cells.emit_differ)
    image.lay_out()
    (tmp_path / "libdiffer.so").write_bytes(image.finish())

    @ct.extern(tmp_path / "libdiffer.so")
    def differ(a: Secret[Bytes[9]], b: Secret[Bytes[9]], n: ct.Public[ct.u64]) -> Secret[i32]: ...

    assert ct.verify(differ, spectre=False).ok


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda key: key[0], TypeError, "only ctpy functions"),
        (lambda key: key["a":], TypeError, "slice indices"),
        (lambda key: key[::0], ValueError, "zero"),
        (lambda key: 0 in key, TypeError, "only ctpy functions"),
        (lambda key: list(reversed(key)), TypeError, "only ctpy functions"),
        (lambda key: key.equals("text"), TypeError, "`other`"),
        (lambda key: ct.Protected.join(key), TypeError, "`parts`"),
        (lambda key: ct.Protected.join([key, 5]), TypeError, "`parts`"),
    ],
)
def test_wrong_use(use, error, message):
    with pytest.raises(error, match=message):
        use(ct.Protected.zeros(4))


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


@pytest.mark.parametrize("size", [0, 32, 70_001])
def test_it_is_saved_only_in_a_new_file_of_its_owners(size, tmp_path):
    data, path = random.Random(size).randbytes(size), tmp_path / "a key"
    ct.Protected.from_bytes(data).to_file(path)
    with pytest.raises(FileExistsError):
        ct.Protected.zeros(1).to_file(path)
    assert path.read_bytes() == data and path.stat().st_mode & 0o177 == 0


def test_it_is_never_shown_pickled_or_used_after_a_wipe(tmp_path):
    with ct.Protected.from_bytes(b"hunter22") as key:
        assert repr(key) == str(key) == "<Protected, 8 bytes>"
        for escape in (pickle.dumps, copy.copy, copy.deepcopy, bytes, memoryview, list):
            with pytest.raises(TypeError):
                escape(key)
    key.wipe()
    for use in (
        len,
        ct.Protected.reveal,
        ct.Protected.from_bytes,
        ct.Protected.zeros(8).equals,
        lambda p: p.address,
        lambda p: p[:1],
        lambda p: p.to_file(tmp_path / "a key"),
        lambda p: ct.Protected.join([p]),
        lambda p: p.opened().__enter__(),
    ):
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
