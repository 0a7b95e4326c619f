"""Libraries that users have exported verify only while the templates give the same bytes."""

import dataclasses
import hashlib
import itertools
import lzma
from pathlib import Path

import pytest

from ctpy.abi.convention import Convention
from ctpy.abi.entry import Gate, Release
from ctpy.abi.library import MalformedLibrary, Variant, read_library, write_library
from ctpy.abi.markers import SIZES, Registers, masked_load
from ctpy.abi.process import CPU_FEATURES
from ctpy.cli import main
from ctpy.verify import verify_library
from tests.abi.test_library import ENTRY, SLOTS, sample_export
from tests.runtime.bodies import buffer, scalar

GATES = (Gate("libc.so.6", "getpid", 8, True), Gate("libm.so.6", "fegetround", 0, False))


def entries(**common):
    """Between them, they take every branch of the wrapper's template."""
    features = itertools.cycle([("sse2",), ("avx", "avx2"), CPU_FEATURES, ("avx",), ("cmov",)])
    many = (*(scalar(f"s{n}", 4) for n in range(8)), buffer("in", streamed=True))
    shapes = [
        {},
        {"slots": (), "failures": (), "details": (0, 0)},
        {"slots": (*many, buffer("out", 8, "result")), "frame": 9000, "details": (512, 1)},
        {"slots": (*SLOTS[:5], buffer("out", role="result", capacity=("slot", 4)))},
        {"gates": GATES, "gate_arguments": 320},
    ]
    settings = itertools.product(
        ("stack", "concurrent", "none"),
        [(True, "allowed"), (False, "allowed"), (True, "ssbd"), (True, "fenced")],
    )
    for isolation, (spectre, bypass) in settings:
        next(features)
        for shape in shapes:
            chosen = {"isolation": isolation, "spectre": spectre, "store_bypass": bypass}
            yield dataclasses.replace(ENTRY, features=next(features), **shape, **chosen, **common)


def every_template(**common):
    variants = tuple(
        Variant(f"x_f{n // 3}", entry, 40 + n, n, (5, 16)[: len(entry.failures)])
        for n, entry in enumerate(entries(**common))
    )
    return write_library(variants, "x")[0]


def every_addition(**common):
    """A library with all that format 2 added to the templates."""
    slots = (
        *(scalar(f"s{n}", 1) for n in range(6)),
        buffer("in"),
        buffer("out", role="result", capacity=("slot", 6), zeroed=True),
        buffer("count", 2, "result"),
        buffer("local", role="scratch", capacity=8, zeroed=True),
    )
    entry = dataclasses.replace(
        ENTRY,
        slots=slots,
        details=(0, 0),
        releases=(Release("declassify", 1, ""),),
        zeroed=(320, 512),
        vector_multiplies=True,
        **common,
    )
    gates = (dataclasses.replace(GATES[0], version="GLIBC_2.2.5"), GATES[1])
    order = tuple(reversed(range(8)))
    cases = [
        ({"system_calls": True}, Convention(order, 8, True, -1, (6, 7), (6, 7))),
        ({"failures": (), "spectre": False}, Convention(order, 8, in_place=(6, 7))),
        ({"gates": gates, "gate_arguments": 600}, Convention((*order, 8))),
    ]
    variants = tuple(
        Variant(f"f{n}", dataclasses.replace(entry, **changes), 40, 8, (), convention)
        for n, (changes, convention) in enumerate(cases)
    )
    return write_library(variants, "x", 3)[0]


def digest(data):
    return hashlib.sha256(data).hexdigest()


def test_format_1_never_changes():
    """The first release wrote these."""
    assert (
        digest(sample_export(format=1))
        == "6194da93a1751df49092ab5fabb3000a1ccbcbbfefc2c95ea2ed86b703640535"
    )
    assert (
        digest(every_template(format=1))
        == "60117b728cb6788a231d0e8fff5336dcdfc6a39c6577c6433055a8a9d32b115d"
    )


def test_format_2_never_changes():
    assert [digest(write(format=2))[:32] for write in (every_template, every_addition)] == [
        "fee0299e7ad335531040dac31d813cd3",
        "fac51a11bc4b191a37cf233e559c04bf",
    ]
    assert len(read_library(every_addition(format=2))) == 3


def test_format_3_never_changes():
    bare = every_template(format=3, vector_multiplies=True)
    assert [
        digest(each)[:32] for each in (every_template(format=3), every_addition(format=3), bare)
    ] == [
        "2d337cf7ffb8ca81d5a4f77adfc7174f",
        "f111425c22ff18b92d394dae46b2cd36",
        "f982fd986a3310487d14bdf28c4c204a",
    ]
    names = Registers("rax", "rcx", "rdx", "rsi", "eax", "ecx")
    loads = [line for size in SIZES for line in masked_load(1, size, names)]
    assert digest("; ".join(loads).encode())[:32] == "35d110f418a13a41b8b9ff402e2f3a97"


def test_a_library_of_format_2_passes_with_its_markers_checked():
    packed = Path(__file__).with_name("format2") / "libold.so.xz"
    verdicts = verify_library(lzma.decompress(packed.read_bytes()))
    assert all(each.ok and each.entry.format == 2 for each in verdicts)
    assert [marker[1:] for each in verdicts for marker in each.markers] == [
        ("public-load", True),
        ("release", True),
        ("public-load", True),
    ]


def test_the_released_library_verifies(shared):
    verdicts = verify_library((shared / "released" / "libformat1.so").read_bytes())
    assert verdicts and all(each.ok and each.entry.format == 1 for each in verdicts)


def test_a_library_of_the_first_release_passes_and_says_what_was_not_checked(tmp_path, capsys):
    packed = Path(__file__).with_name("format1") / "libold.so.xz"
    (tmp_path / "libold.so").write_bytes(lzma.decompress(packed.read_bytes()))
    assert main(["verify", str(tmp_path / "libold.so")]) == 0
    shown = capsys.readouterr().out
    assert "shout for avx2: constant time" in shown
    assert shown.count("unwrap for avx2: no finding, but not fully checked") == 3
    assert "are believed: 2 release\n" in shown
    assert "exporting the library again" in shown


@pytest.mark.parametrize("format", [1, 2, 3])
def test_an_entry_knows_its_format(format):
    assert {place.entry.format for place in read_library(sample_export(format=format))} == {format}


def test_format_2_records_releases_and_format_1_cannot():
    releases = (Release("declassify", 12, 'a "tag", \N{SNOWMAN}'),)
    assert read_library(sample_export(releases=releases))[0].entry.releases == releases
    with pytest.raises(ValueError, match="format 1 has no `releases`"):
        sample_export(releases=releases, format=1)


def test_a_library_cannot_claim_another_format():
    data = sample_export()
    at = data.index(b"ctpy\0\0\0\0{") - 4
    for claimed, complaint in ((1, "outside the bodies"), (4, "needs another ctpy")):
        with pytest.raises(MalformedLibrary, match=complaint):
            read_library(data[:at] + bytes([claimed]) + data[at + 1 :])
