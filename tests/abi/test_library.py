"""Object files in, shared objects out, and what reading one back notices."""

import dataclasses
import json
import random
import subprocess

import iced_x86 as iced
import pytest

from ctpy.abi import library
from ctpy.abi.entry import Entry, Failure, Gate
from ctpy.abi.library import MalformedLibrary, Variant, read_library, write_library
from ctpy.abi.note import entry_from_json, entry_to_json
from ctpy.backend.linker import body_address, link
from ctpy.backend.objectfile import read_body, read_lines
from ctpy.errors import VerificationError
from tests.runtime.bodies import buffer, compile_object, entry_for, native, scalar
from tests.support import require

CAPACITY = ("div", ("max", ("min", ("mul", ("add", ("slot", 2), -3), ("slot", 4)), 999), 1), 2)
SLOTS = (
    scalar("a", 1, signed=True),
    scalar("b", 2),
    scalar("n", secret=False),
    buffer("key", 32),
    buffer("data", item=12, written=True),
    scalar("c", 4, signed=True),
    buffer("out", role="result", item=4, capacity=CAPACITY),
    buffer("local", role="scratch", capacity=("slot", 4)),
)
FAILURES = (Failure("builtins:ValueError", "{0}", True), Failure("builtins:IndexError", ""))
ENTRY = Entry("sample", ("sse2",), SLOTS, FAILURES, 1024, (512, 1024), 64, details=(256, 2))


def sample_export(**common):
    """A library that uses every part of the templates."""
    changes = [
        {"features": ("avx", "avx2", "avx512f"), "store_bypass": "ssbd"},
        {"features": ("avx", "avx2"), "isolation": "concurrent", "store_bypass": "fenced"},
        {"gates": (Gate("libc.so.6", "getpid", 8, True),), "gate_arguments": 320},
        {"isolation": "none", "spectre": False},
    ]
    entries = [dataclasses.replace(ENTRY, **each, **common) for each in changes]
    library._write.cache_clear()
    return write_library(tuple(Variant("x_f", entry, 40, 24, (5, 16)) for entry in entries), "x")[0]


@pytest.mark.parametrize("format", [1, 2])
def test_a_change_to_any_byte_outside_the_bodies_is_noticed(format):
    data = sample_export(format=format)
    places = read_library(data)
    free = set()
    for place in places:
        free |= set(range(place.address, place.address + place.size))
        free |= set(range(place.constants_address, place.constants_address + place.constants_size))
    note = range(data.index(b'{"name"'), data.rindex(b"}]}") + 3)
    written = library._write(*library._read_note(data))
    if format > 1:  # what the loader does not read
        free |= {*written.build_id, *range(40, 48), *range(58, 64)}
        free |= set(range(written.loaded, len(data)))
    offsets = [n for n in range(len(data)) if n not in free and n not in note]
    chance = random.Random(1)
    for offset in chance.sample([n for n in offsets if data[n]], 60) + chance.sample(offsets, 20):
        changed = bytearray(data)
        changed[offset] ^= 1 << chance.randrange(8)
        with pytest.raises(MalformedLibrary):
            read_library(bytes(changed))


def test_a_symbol_cannot_lead_past_the_wrapper():
    variants = tuple(Variant(symbol, ENTRY, 40, 0) for symbol in ("x_f.baseline", "x_f"))
    with pytest.raises(MalformedLibrary, match="name"):
        read_library(write_library(variants, "x")[0])


def test_a_truncated_or_foreign_file_is_refused():
    data = sample_export()
    for size in (0, 3, 64, 470, 1000, 5000, len(data) // 2, len(data) - 1):
        with pytest.raises(MalformedLibrary):
            read_library(data[:size])
    with (
        open("/proc/self/exe", "rb") as python,
        pytest.raises(MalformedLibrary, match="no ctpy note"),
    ):
        read_library(python.read())


def test_an_entry_survives_json_and_a_damaged_one_is_a_value_error():
    record = json.loads(json.dumps(entry_to_json(ENTRY)))
    assert entry_from_json(record) == ENTRY
    for junk in (None, -1, 1 << 70, 0.5, "x; ret", [[]], {}):
        for field in record.keys() - {"name"}:
            if junk != {}:
                with pytest.raises(ValueError):
                    entry_from_json(record | {field: junk})
        for field in ("role", "item", "scalar"):
            with pytest.raises(ValueError):
                entry_from_json(record | {"slots": [record["slots"][0] | {field: junk}]})


def test_a_size_may_not_depend_on_a_secret():
    slots = (scalar("n"), buffer("out", role="result", capacity=("slot", 0)))
    with pytest.raises(ValueError, match="slot 1"):
        entry_from_json(entry_to_json(dataclasses.replace(ENTRY, slots=slots)))


def test_a_capacity_is_checked_even_where_the_size_is_fixed():
    slots = (dataclasses.replace(buffer("out", 4, "result"), capacity=()),)
    with pytest.raises(ValueError, match="slot 0"):
        entry_from_json(entry_to_json(dataclasses.replace(ENTRY, slots=slots)))


def test_binutils_find_nothing_wrong(tmp_path):
    require("readelf")
    path = tmp_path / "libx.so"
    path.write_bytes(sample_export())
    shown = subprocess.run(["readelf", "-aW", path], capture_output=True, text=True, check=True)
    assert not shown.stderr
    assert (
        "[libx.so]" in shown.stdout and "x_f.avx512" in shown.stdout and "RWE" not in shown.stdout
    )


def test_a_wrapper_has_one_return_and_no_call_or_indirect_jump():
    body = read_body(compile_object("%status = add i32 0, 0"))
    library = link(body, entry_for(body, SLOTS, isolation="concurrent"))
    [place] = read_library(library)
    start = library.rindex(bytes.fromhex("55 53 4154 4155"), 0, place.exit)
    flows = [each.flow_control for each in iced.Decoder(64, library[start : body_address(library)])]
    assert flows.count(iced.FlowControl.RETURN) == 1
    assert iced.FlowControl.INDIRECT_BRANCH not in flows
    assert iced.FlowControl.INDIRECT_CALL not in flows


@pytest.mark.parametrize("size", [8, 100, 128, 5000])
def test_the_prologue_is_blanked_and_its_size_kept(size):
    text = f"%local = alloca [{size} x i8]\nstore volatile i8 1, ptr %local\n%status = add i32 0, 0"
    body = read_body(compile_object(text))
    decoded = list(iced.Decoder(64, body.code))
    [store] = [each for each in decoded if each.memory_base == iced.Register.RBP]
    assert size <= (1 << 64) - store.memory_displacement <= body.spills
    assert {each.mnemonic for each in decoded[: decoded.index(store)]} == {iced.Mnemonic.NOP}


def test_constants_are_aligned_and_found():
    rest = "@a = private constant i8 3\n@b = private constant [2 x i32] [i32 4, i32 9], align 64"
    text = """
        %x = load volatile i8, ptr @a
        %y = load volatile i32, ptr getelementptr (i32, ptr @b, i32 1)
        %address = ptrtoint ptr @b to i64
        %z = call i64 asm "and $$63, $0", "=r,0"(i64 %address)
        %slot = getelementptr i8, ptr %frame, i64 16
        %out = load ptr, ptr %slot
        %x64 = zext i8 %x to i64
        %y64 = zext i32 %y to i64
        %product = mul i64 %x64, %y64
        %sum = add i64 %product, %z
        store i64 %sum, ptr %out
        %status = add i32 0, 0
    """
    body = read_body(compile_object(text, rest))
    assert native(body, [], [buffer("out", 8, "result")], ("int", 0, False))() == 27


@pytest.mark.parametrize(
    ("text", "rest", "complaint"),
    [
        ("%status = call i32 @rand()", "declare i32 @rand()", "rand"),
        ('%status = call i32 asm sideeffect "mov (%rsp), $0", "=r"()', "", "stack"),
        ("%status = load i32, ptr @x", "@x = private global i32 1", "reference"),
    ],
)
def test_a_body_may_not_reach_outside_its_frame_and_constants(text, rest, complaint):
    with pytest.raises(VerificationError, match=complaint):
        read_body(compile_object(text, rest))


def test_lines_are_read_from_the_line_table():
    rest = """
        !llvm.dbg.cu = !{!2}
        !1 = !{i32 2, !"Debug Info Version", i32 3}
        !2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3, emissionKind: LineTablesOnly)
        !3 = !DIFile(filename: "/a folder/mac.py", directory: "")
        !4 = distinct !DISubprogram(name: "body", file: !3, line: 1, unit: !2,
            type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition)
    """
    steps = [(700, 300), (12, 3), (13, 1)]
    text = "\n".join(
        f'call void asm sideeffect ".fill {size}, 1, 0xfc", ""(), '
        f"!dbg !DILocation(line: {line}, scope: !4)"
        for line, size in steps
    )
    obj = compile_object(f"{text}\n%status = add i32 0, 0", rest, flags=", !1", suffix="!dbg !4")
    start = read_body(obj).code.index(0xFC)
    expected = [(start, 700), (start + 300, 12), (start + 303, 13)]
    assert read_lines(obj)[1:4] == [(at, "/a folder/mac.py", line) for at, line in expected]
