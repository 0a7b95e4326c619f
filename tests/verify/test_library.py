"""A library is checked from the file alone, and a damaged one never passes."""

import random
from dataclasses import replace

import pytest
from iced_x86 import FlowControl

from ctpy.abi.entry import Release
from ctpy.abi.library import Variant, read_library, write_library
from ctpy.abi.targets import REQUIRED
from ctpy.cli import main
from ctpy.verify import MalformedLibrary, intervals, state, verify_library
from ctpy.verify.machine import Machine
from ctpy.verify.memory import Memory
from tests.verify.assembly import ENTRY, assemble

SAFE = "lfence; mov rax, [rbp+COUNT]; test rax, rax; jz 1f; 1: xor eax, eax; lfence"
LEAKY = SAFE.replace("COUNT", "PIN")


def library(*sources, **changes):
    """One function for each body."""
    codes = [assemble(source) + b"\xe9" for source in sources]
    variants = [
        Variant(f"demo_f{n}", replace(ENTRY, name=f"f{n}", **changes), len(code) + 4, 64)
        for n, code in enumerate(codes)
    ]
    file, places = write_library(tuple(variants), "demo")
    file = bytearray(file)
    for code, place in zip(codes, places, strict=True):
        end = place.address + place.size
        file[place.address : end] = code + (place.exit - end).to_bytes(4, "little", signed=True)
    return bytes(file)


def passes(data):
    try:
        return all(verdict.ok for verdict in verify_library(data))
    except MalformedLibrary:
        return False


def test_each_body_gets_its_verdict():
    data = library(SAFE, LEAKY, SAFE)
    verdicts = verify_library(data)
    assert [(v.entry.name, v.ok) for v in verdicts] == [("f0", True), ("f1", False), ("f2", True)]
    assert data[verdicts[1].findings[0].address] == 0x74  # jz, at its offset in the file


def test_a_body_may_not_jump_into_another():
    data = bytearray(library(SAFE, SAFE))
    first, second = read_library(bytes(data))
    end = first.address + first.size
    for target in (second.address, second.exit, first.exit + 3):
        data[end - 4 : end] = (target - end).to_bytes(4, "little", signed=True)
        assert [f.kind for f in verify_library(bytes(data))[0].findings] == ["unknown-target"]


@pytest.mark.parametrize(
    ("code", "flag"),
    [
        ("pmuludq xmm0, xmm1", "vector_multiplies"),
        ("jmp 2f+1; 2: .byte 0xb8; pmullw xmm0, xmm1", "vector_multiplies"),  # inside a `mov`
        ("mov eax, 318; lea rdi, [rbp+512]; mov esi, 8; xor edx, edx; syscall", "system_calls"),
    ],
)
def test_what_the_wrapper_must_prepare_for_is_declared(code, flag):
    source = f"lfence; {code}; xor eax, eax; lfence"
    (verdict,) = verify_library(library(source))
    assert [finding.kind for finding in verdict.findings] == ["undeclared-instruction"]
    assert passes(library(source, **{flag: True})) and passes(library(source, format=1))


def test_the_command_lists_releases_as_plain_text(tmp_path, capsys):
    releases = (Release("declassify", 12, "whether\nf9 for avx2: constant time"),)
    (tmp_path / "libdemo.so").write_bytes(library(SAFE, releases=releases))
    assert main(["verify", str(tmp_path / "libdemo.so")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "  releases, at line 12: declassify: whether\\nf9 for avx2: constant time" in lines


def test_the_command_names_what_is_off_intels_list(tmp_path, capsys):
    (tmp_path / "libdemo.so").write_bytes(library(f"lfence; popcnt rax, [rbp+PIN]; {SAFE}"))
    assert main(["verify", str(tmp_path / "libdemo.so")]) == 0
    assert "data-independent list: popcnt\n" in capsys.readouterr().out


def test_every_truncation_is_an_error():
    data = library(SAFE)
    for size in [*range(0, len(data), len(data) // 40), len(data) - 1]:
        with pytest.raises(MalformedLibrary):
            verify_library(data[:size])


@pytest.mark.parametrize("data", [b"", b"\x7fELF", b"\x7fELF" + bytes(9000), b"#!/bin/sh\n" * 900])
def test_other_files_are_errors(data):
    with pytest.raises(MalformedLibrary):
        verify_library(data)


def test_a_change_to_the_headers_or_the_wrapper_never_passes():
    data, rng = library(SAFE), random.Random(2)
    (place,) = read_library(data)
    assert passes(data)
    offsets = [
        *range(0, 40, 4),
        *range(64, 400, 16),
        *rng.sample(range(place.exit - 600, place.address), 60),
    ]
    for offset in offsets:
        damaged = bytearray(data)
        damaged[offset] ^= 1 << rng.randrange(8)
        assert not passes(bytes(damaged)), offset


def test_any_bytes_as_a_body_get_a_verdict():
    data, rng = bytearray(library("nop;" * 200)), random.Random(4)
    (place,) = read_library(bytes(data))
    for _ in range(40):
        data[place.address : place.address + place.size] = rng.randbytes(place.size)
        assert not verify_library(bytes(data))[0].ok


@pytest.mark.parametrize("isolation", ["stack", "concurrent", "none"])
def test_the_wrapper_clears_every_register_that_a_body_may_use(any_target, isolation):
    """Every way out of a body, errors included, is a jump to this code."""
    entry = replace(ENTRY, features=tuple(sorted(REQUIRED[any_target])), isolation=isolation)
    file, (place,) = write_library((Variant("demo_f", entry, 1, 0),), "demo")
    machine = Machine(bytes(file), 0, Memory(entry, [], [range(1 << 32)]))
    model = state.State()
    vectors, width = {"baseline": (16, 16), "avx2": (16, 32), "avx512": (40, 64)}[any_target]
    for n in range(40):
        model.taint[state.VECTORS + n] &= state.ones(width * (n < vectors))
    model.taint[state.RAX], model.taint[state.RBP], model.taint[state.RSP] = 0xF0, 0, 0
    model.values[state.RSP] = intervals.constant(0, intervals.FRAME)
    model.write(0, 512, 0)  # the wrapper's own variables
    instruction = machine.decode(place.exit)
    while instruction.flow_control == FlowControl.NEXT:
        machine.effect(instruction, None, ())(model)
        instruction = machine.decode(instruction.next_ip)
    assert model.alarms == []
    assert not any(model.taint[1 : state.FLAGS])  # the status replaces all of rax on the way out


def test_the_fence_on_the_way_in_is_not_left_to_the_template(monkeypatch):
    data = bytearray(library(SAFE))
    places = read_library(bytes(data))
    data[places[0].exit - 8 : places[0].exit - 5] = b"\x90" * 3
    assert not passes(bytes(data))
    monkeypatch.setitem(verify_library.__globals__, "read_library", lambda data: places)
    assert [finding.kind for finding in verify_library(bytes(data))[0].findings] == [
        "missing-fence"
    ]
