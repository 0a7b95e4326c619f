"""Hand-written bodies: assemble one, and ask the verifier about it."""

import functools
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from ctpy.abi.entry import (
    FLAG,
    LISTED_RELEASE,
    PUBLIC_LOAD,
    RELEASE,
    SIZE,
    USED,
    Entry,
    Release,
    Slot,
    slot_offset,
)
from ctpy.verify import verify_body
from tests.support import require

SLOTS = (
    Slot("key", "parameter", False, 1, size=32),
    Slot("data", "parameter", False, 1),
    Slot("count", "parameter", True, 8, secret=False),
    Slot("pin", "parameter", True, 8),
    Slot("nonce", "parameter", False, 1, size=16, secret=False),
    Slot("record", "parameter", False, 1, size=32, public=((8, 16),), written=True),
    Slot("out", "result", False, 1, capacity=("slot", 1), written=True),
    Slot("tag", "result", False, 1, size=16, written=True),
)
ENTRY = Entry(
    name="f",
    features=("sse2", "avx", "avx2", "avx512f"),
    slots=SLOTS,
    failures=(),
    frame=0x810,
    secret_locals=(0x410, 0x810),
    spills=128,
    details=(0xE0, 2),
)
RELEASES = tuple(Release(kind, 1, "") for kind in ("declassify", "argument check", "stride"))
BODY, EXIT, GATE, CONSTANTS = 0x1000, 0x800, 0x900, range(0x10000, 0x10400)

# PUB and SEC are the public and the secret locals. Both are aligned to 64, as is TABLE.
SYMBOLS = {
    "PUB": 0x110,
    "SEC": 0x410,
    "DETAILS": 0xE0,
    "RELEASE": LISTED_RELEASE,
    "BARE_RELEASE": RELEASE,
    "PUBLIC_LOAD": PUBLIC_LOAD,
    "FLAG": FLAG,
    **{slot.name.upper(): slot_offset(k) for k, slot in enumerate(SLOTS)},
    **{f"{slot.name.upper()}_SIZE": slot_offset(k, SIZE) for k, slot in enumerate(SLOTS)},
    "OUT_USED": slot_offset(6, USED),
}
PLACES = {"exit": EXIT, "gate": GATE, "TABLE": CONSTANTS.start}

# Each body starts with a secret in r15 and a public word in r14, and 256 public bytes at PUB.
START = "lfence; mov r15, [rbp+PIN]; mov r14, [rbp+COUNT]; pxor xmm15, xmm15;"
START += "".join(f"movups [rbp+PUB+{n}], xmm15;" for n in range(0, 256, 16))
SET_FLAG = "xor r12d, r12d; mov r13, -1; lfence; nop dword ptr [r13+FLAG]"  # and a zero in r12
END = "xor eax, eax; lfence; jmp exit"


@functools.cache
def assemble(source):
    require("as", "objcopy")
    lines = [".intel_syntax noprefix", *(f".set {name}, {n}" for name, n in SYMBOLS.items())]
    lines += ["first:", *(f".set {name}, first + {n - BODY}" for name, n in PLACES.items())]
    with tempfile.TemporaryDirectory() as folder:
        text = "\n".join([*lines, source, ""]).encode()
        subprocess.run(["as", "-o", "body.o"], input=text, cwd=folder, check=True)
        subprocess.run(["objcopy", "-Obinary", "-j.text", "body.o", "body"], cwd=folder, check=True)
        return Path(folder, "body").read_bytes()


def verdict(source, start=START, end=END, **options):
    entry = replace(ENTRY, releases=RELEASES, **options)
    code = assemble(f"{start}\n{source}\n{end}")
    return verify_body(code, BODY, entry, CONSTANTS, EXIT, [GATE] * len(entry.gates))


def kinds(source, **options):
    return [finding.kind for finding in verdict(source, **options).findings]
