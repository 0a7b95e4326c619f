"""A marker is believed only where it can be checked, or in format 1, whose verdict says so."""

from dataclasses import replace

import pytest

from ctpy.abi.entry import Slot
from ctpy.abi.markers import SIZES, Registers, fenced_load, masked_load
from ctpy.verify import Marker
from tests.verify.assembly import ENTRY, SET_FLAG, kinds, verdict

TEXT, LINE = 0, 7  # slots
SLOTS = (
    Slot("text", "parameter", False, 1, secret=False, written=True),
    *ENTRY.slots[1:LINE],
    Slot("line", "scratch", False, 1, capacity=("slot", 1), written=True, zeroed=True),
)
BRANCH = "; test rax, rax; jz 9f; nop; 9:"


def as_bytes(code):
    return f".byte {', '.join(map(str, code))}"


def fenced(slot, size=1):
    return f"mov rax, r14; {as_bytes(fenced_load(slot, size))}"


def masked(slot, size=1):
    code = masked_load(slot, size, Registers("rax", "rcx", "r14", "r13", "eax", "ecx"))
    return f"{SET_FLAG}; {'; '.join(code)}"


LOADS = {2: fenced, 3: masked}
each_format = pytest.mark.parametrize("format", LOADS, ids=lambda n: f"format {n}")


def found(source, slots=SLOTS, **options):
    return kinds(source, slots=slots, **options)[:1]


@each_format
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("slot", [TEXT, LINE])
def test_a_load_from_public_memory_may_steer(slot, size, format):
    answer = verdict(LOADS[format](slot, size) + BRANCH, slots=SLOTS, format=format)
    assert answer.ok and [marker[1:] for marker in answer.markers] == [("public-load", True)]


@each_format
@pytest.mark.parametrize("slot", [1, 2, 5, 6], ids=lambda k: f"slot {k}")
def test_but_not_from_a_secret_a_scalar_a_struct_or_memory_that_is_not_initialised(slot, format):
    assert found(LOADS[format](slot), format=format) == ["unplaced-load"]


@each_format
def test_scratch_must_be_zeroed(format):
    stale = (*SLOTS[:LINE], replace(SLOTS[LINE], zeroed=False))
    assert found(LOADS[format](LINE), stale, format=format) == ["unplaced-load"]


@each_format
@pytest.mark.parametrize("stored, kind", [("r14", []), ("r15", ["unplaced-load"])])
@pytest.mark.parametrize("slot, address", [(TEXT, "KEY"), (LINE, "TAG")])
def test_no_secret_may_be_stored_there(slot, address, stored, kind, format):
    store, load = f"mov rbx, [rbp+{address}]; mov [rbx], {stored}", LOADS[format](slot)
    assert found(f"{store}; {load}", format=format) == kind
    assert found(f"{load}; {store}", format=format) == kind


def test_each_format_has_its_own_load():
    assert found(fenced(TEXT), format=3) == ["unplaced-load"]
    assert found(masked(TEXT), format=2) == ["missing-fence"]


@pytest.mark.parametrize("size", [1, 8])
def test_a_masked_load_needs_each_of_its_instructions_and_no_jump_into_it(size):
    lines = masked(TEXT, size).removeprefix(f"{SET_FLAG}; ").split("; ")
    for n in range(len(lines) - 1):
        assert "unplaced-load" in kinds(
            "; ".join([SET_FLAG, *lines[:n], *lines[n + 1 :]]), slots=SLOTS
        )
        entered = [SET_FLAG, "jmp 1f", *lines[: n + 1], "1:", *lines[n + 1 :]]
        assert "unplaced-load" in kinds("; ".join(entered), slots=SLOTS)


@pytest.mark.parametrize(
    "old, new",
    [
        ("cx", "ax"),  # one register for the value and its mask
        ("r13", "rcx"),
        ("r14", "rcx"),
        ("[rax+r14]", "[rax+r14*2]"),
        ("[rax+r14]", "[rax+r14+1]"),
        ("[rax+r14]", "fs:[rax+r14]"),
        ("byte", "word"),
        ("cmovb", "cmovbe"),
        ("and rax, rcx", "and al, cl"),
        ("[rbp+16]", "[rbp+DATA]"),
        ("[rbp+24]", "[rbp+DATA_SIZE]"),
    ],
)
def test_a_masked_load_that_is_altered_is_not_believed(old, new):
    load = masked(TEXT).removeprefix(SET_FLAG)
    assert old in load and "unplaced-load" in kinds(SET_FLAG + load.replace(old, new), slots=SLOTS)


def test_a_masked_load_needs_the_flag():
    load = masked(TEXT).removeprefix(SET_FLAG)
    assert (
        found(f"mov r13, -1{load}")
        == found(f"{SET_FLAG}{BRANCH.replace('rax', 'r14')}{load}")
        == ["stale-flag"]
    )


@pytest.mark.parametrize("stored, kind", [("r14", []), ("r15", ["secret-branch"])])
def test_without_spectre_zeroed_scratch_is_public_until_a_secret_is_stored(stored, kind):
    source = f"mov rbx, [rbp+TAG]; mov [rbx], {stored}; mov rax, [rbx+r14]" + BRANCH
    stale = (*SLOTS[:LINE], replace(SLOTS[LINE], zeroed=False))
    assert found(source, spectre=False) == kind
    assert found(source) == found(source, stale, spectre=False) == ["secret-branch"]


@pytest.mark.parametrize("format, kind", [(2, ["missing-fence"]), (3, [])])
def test_without_spectre_a_release_needs_no_fence_from_format_3(format, kind):
    assert found("nop dword ptr [rax+RELEASE]" + BRANCH, spectre=False, format=format) == kind


@pytest.mark.parametrize(
    "source",
    [
        "mov rax, r15; lfence; nop dword ptr [rax+PUBLIC_LOAD]",
        "mov rax, [rbp+SEC]; lfence; nop dword ptr [rax+PUBLIC_LOAD]",
        "mov rax, [rbp+KEY]; mov rax, [rax+r14]; lfence; nop dword ptr [rax+PUBLIC_LOAD]",
        fenced(TEXT) + "; nop dword ptr [r15+PUBLIC_LOAD]",
        # A jump past its tests, and its first bytes inside another instruction.
        "mov rcx, [rbp+DATA]; test r14, r14; jz 1f; "
        + f"mov rax, r14; {as_bytes(fenced_load(TEXT, 1)[:-13])}; "
        + f"1: {as_bytes(fenced_load(TEXT, 1)[-13:])}",
        f"mov rax, r14; mov rcx, [rbp+DATA]; .byte 0xBB; {as_bytes(fenced_load(TEXT, 1))}",
    ],
)
def test_the_marker_alone_is_not_believed(source):
    assert found(source, format=2) == found(source, format=3) == ["unplaced-load"]


@each_format
def test_the_offset_must_be_public(format):
    assert found(LOADS[format](TEXT).replace("r14", "r15"), format=format) == ["secret-address"]


@pytest.mark.parametrize("name", ["RELEASE+2", "RELEASE+3", "BARE_RELEASE"])
def test_a_release_must_be_listed(name):
    assert found(f"lfence; nop dword ptr [rax+{name}]") == ["unlisted-release"]


def test_what_the_wrapper_zeroes_is_public():
    source = "mov rax, [rbp+PUB+0x200]" + BRANCH
    assert found(source) == ["secret-branch"]
    assert found(source, zeroed=(0x310, 0x318)) == []


def test_format_1_is_believed_and_the_verdict_says_so():
    source = "lfence; nop dword ptr [rax+BARE_RELEASE]; nop dword ptr [rbx+PUBLIC_LOAD]"
    answer = verdict(source, start="", format=1)
    assert answer.ok
    assert answer.markers == (Marker(0x1003, "release"), Marker(0x100A, "public-load"))
    assert not any(marker.checked for marker in answer.markers)
    assert found("lfence; nop dword ptr [rax+RELEASE]" + BRANCH, format=1) == ["secret-branch"]
