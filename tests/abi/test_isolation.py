"""Isolation as a C program meets it, with protection keys and without. See harness.c."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from ctpy.abi.entry import Failure, Gate
from ctpy.abi.status import Status
from ctpy.backend.linker import Member, link_all
from tests.runtime.bodies import assemble, buffer, entry_for, scalar
from tests.support import CPU_FEATURES, SHARED, require

_WORDS = "rbx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
_VECTORS = {
    "avx512": [f"vbroadcasti64x4 zmm{n}, ymmword ptr [rax]" for n in range(32)]
    + [f"kmovq k{n}, qword ptr [rax]" for n in range(8)],
    "avx2": [f"vmovdqu ymm{n}, [rax]" for n in range(16)],
    "baseline": [f"movdqu xmm{n}, [rax]" for n in range(16)],
}
_FOREIGN = """
void spread(const unsigned long *key) {
    volatile unsigned long local[2000];
    for (int i = 0; i < 2000; i++) local[i] = key[i % 4];
    __asm__ volatile("movq (%0), %%mm3" :: "r"(key));
    if (__builtin_cpu_supports("avx")) __asm__ volatile("vmovdqu (%0), %%ymm9" :: "r"(key));
}
"""


_KILL = "mov eax, 39; syscall; mov edi, eax; mov esi, 14; mov eax, 62; syscall"  # with SIGALRM


def _mix(target, gate, kill):
    return assemble(f"""
        {"mov rax, V0; mov [rbp+128], rax; call ctpy_gate_0" if gate else ""}
        mov rax, V0
        {";".join(f"mov {register}, [rax+{n % 4 * 8}]" for n, register in enumerate(_WORDS))}
        {"" if gate else ";".join(_VECTORS[target])}
        {_KILL if kill else ""}
        mov [rbp+1016], rbx; mov rax, V3; mov [rax], rbx
        mov rax, V2; mov qword ptr [rax], 170; mov rcx, V1; test rcx, rcx; mov eax, 16; je .Lend
        .Lspin: sub rcx, 1; jne .Lspin
        mov rax, V2; lea rcx, [rbx+rdx]; mov [rax], rcx; xor eax, eax
        .Lend: mov rcx, rbx
    """)


def _library(foreign):
    slots = [
        buffer("key", 32),
        scalar("rounds", secret=False),
        buffer("out", 8, "result"),
        buffer("local", role="scratch", capacity=8),
    ]
    failure = Failure("builtins:ValueError", "")
    members = []
    for name, changes in [
        ("mix", {}),
        ("kill", {}),
        ("none", {"isolation": "none"}),
        ("concurrent", {"isolation": "concurrent"}),
        ("ssbd", {"store_bypass": "ssbd"}),
        ("ssbd", {"store_bypass": "fenced"}),
        ("gate", {"gates": (Gate(str(foreign), "spread", 1, True),), "gate_arguments": 128}),
    ]:
        for target in ["baseline"] if name == "gate" else _VECTORS:
            body = _mix(target, name == "gate", name == "kill")
            entry = entry_for(body, slots, target, failures=(failure,), **changes)
            members.append(Member(f"probe_{name}", body, entry))
    body = assemble("""
        mov eax, 16; cmp V1, 0; jne .Lend
        mov rsi, V0; mov rdi, V2; mov rcx, S0; mov U2, rcx; rep movsb; xor eax, eax; .Lend:
    """)
    slots = [buffer("data"), scalar("zero", 1), buffer("out", role="result", capacity=("slot", 0))]
    entry = entry_for(body, slots, failures=(Failure("builtins:ValueError", "", argument=True),))
    return link_all([*members, Member("probe_copy", body, entry, (Status.RANGE.value,))], "probe")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require("gcc")
    folder = tmp_path_factory.mktemp("isolation")
    foreign = ["gcc", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libforeign.so"]
    subprocess.run(foreign, input=_FOREIGN, text=True, check=True)
    library = _library(folder / "libforeign.so")
    for n in range(20):
        (folder / f"libprobe{n}.so").write_bytes(library)
    source = Path(__file__).with_name("harness.c")
    build = [
        "gcc",
        "-O1",
        "-fno-strict-aliasing",
        "-pthread",
        source,
        "-o",
        folder / "harness",
        "-ldl",
    ]
    subprocess.run(build, check=True)
    return folder


@pytest.fixture(scope="module", params=["keys", "nokeys"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def facts(mode, folder):
    command, environment = [folder / "harness", mode, folder], dict(os.environ)
    if mode == "keys" and "ospke" not in CPU_FEATURES:
        if not (SHARED / "run-with-pku").exists():
            pytest.skip("this CPU has no protection keys, and there is no emulator for them")
        command.insert(0, SHARED / "run-with-pku")
        environment["SLOW"] = "1"
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=600)
    assert done.returncode == 0
    found = {}
    for name, *pairs in map(str.split, done.stdout.splitlines()):
        found[name] = {key: int(value) for key, value in (pair.split("=") for pair in pairs)}

    def of(scenario):
        facts = dict(found[scenario])
        assert (facts.pop("exit"), facts.pop("wrong", None)) == (0, 0)
        return facts

    return of


def test_no_key_is_left_in_memory_or_registers_unless_isolation_is_off(facts):
    found = facts("residue")
    assert found["isolated"] == found["registers"] == 0
    assert found["unisolated"] > 0


@pytest.mark.parametrize("scenario", ["signal_residue", "alternate_residue"])
def test_what_a_signal_saved_is_wiped(facts, scenario):
    version = tuple(map(int, platform.libc_ver()[1].split(".")))
    if scenario == "alternate_residue" and version < (2, 35):
        pytest.skip("only rseq shows a signal on the alternate stack, and this glibc has none")
    assert facts(scenario)["isolated"] == 0
    assert facts(scenario)["unisolated"] > 0


def test_a_signal_that_comes_as_a_system_call_returns_is_wiped(facts):
    assert facts("system_call_residue") == {"handled": 20, "calls_with_residue": 0}


def test_a_forked_child_locks_its_frames_again(facts):
    assert facts("forked")["child"] == facts("forked")["frames"] > 0


def test_with_keys_turned_off_a_filter_that_forbids_them_kills_nothing(facts):
    assert facts("filtered") == {"key_read": 1}


def test_100_threads_under_a_timer_whose_handler_calls_in(facts):
    assert facts("threads")["handled"] > 0


def test_a_wipe_stays_inside_a_small_stack(facts):
    assert facts("small_stacks")["damaged"] == 0


def test_another_thread_sees_neither_the_key_nor_a_concurrent_draft(facts, mode):
    found = facts("other_thread")
    assert found["drafts"] > 0
    assert found["concurrent_drafts"] == 0
    assert (found["key_read"] == 0) == (mode == "keys")


def test_store_bypass_is_off_for_the_call_and_only_for_it(facts):
    found = facts("store_bypass")
    assert found["restored"]
    assert found["off_during"] or not found["controllable"]


def test_protected_memory(facts, mode):
    assert facts("memory") == {
        "read_faults": mode == "keys",
        "overrun_faults": 1,
        "underrun_faults": 1,
        "child": 0,
        "random_differs": 1,
        "refusals": 3,
        "freed_faults": 1,
    }


def test_a_machine_that_refuses_mlock(facts):
    assert facts("no_mlock").keys() <= {"still_root"}


def test_twenty_libraries_share_one_key_and_leave_others_alone(facts, mode):
    assert facts("libraries")["keys_left"] >= (12 if mode == "keys" else 0)


def test_a_million_calls_leave_memory_flat(facts):
    assert facts("flat")["grown"] < 200  # pages


def test_wrong_arguments_give_their_code_and_write_nothing(facts):
    assert facts("arguments") == {
        "null": Status.NULL,
        "null_out": Status.NULL,
        "null_length": Status.NULL,
        "short": Status.CAPACITY,
        "long": Status.LENGTH,
        "range": Status.RANGE,
        "overlap": Status.OVERLAP,
        "length_overlap": Status.OVERLAP,
        "untouched": 1,
        "needed": 8,
        "empty": 0,
        "fine": 0,
    }


def test_keys_can_be_required(facts, mode):
    status = Status.OK if mode == "keys" else Status.ISOLATION
    assert facts("required") == {"status": status, "unisolated": 0, "allocated": mode == "keys"}
