"""Look for leaks with valgrind, which shares nothing with the compiler or the verifier.

Secrets are marked undefined, so memcheck reports each branch and address that one decides. Only a
release makes a value defined: the marker of a public load is ignored, and has to be true. Buffers
touch guard pages. valgrind runs neither AVX-512 nor the SHA and VAES instructions.
"""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from iced_x86 import Decoder, Mnemonic, Register

from ctpy.abi import sizes
from ctpy.abi.entry import FIRST_FAILURE, LISTED_RELEASE, MOST_RELEASES
from ctpy.abi.library import read_library
from ctpy.abi.targets import Target
from ctpy.abi.wrapper import is_free
from tests.support import CPU_FEATURES, NATIVE_TARGETS, require, specialization
from tests.support.interpret import encoded

TARGETS = [Target("baseline")]
TARGETS += [Target("avx2", CPU_FEATURES & {"adx", "aes", "pclmul"})] * ("avx2" in NATIVE_TARGETS)
_RELEASERS, _MOST_WORDS = 0x20000000, 128  # as in memcheck.c


class Job(NamedTuple):
    library: bytes
    calls: bytes
    may_raise: bool


@functools.cache
def _driver():
    require("valgrind", "gcc")
    folder = tempfile.TemporaryDirectory()
    source, program = Path(__file__).with_name("memcheck.c"), Path(folder.name, "memcheck")
    subprocess.run(["gcc", "-O1", "-std=gnu11", "-o", program, source, "-ldl"], check=True)
    return program, folder


def job(function, calls, target=TARGETS[-1], may_raise=True):
    chosen = specialization(function.with_options(stride=1))  # valgrind sees all of an address
    chosen.target = target
    build = chosen.build
    types = [said.type for said in function._signature.parameters.values()]
    packed = [_call(build.entry.slots, types, call) for call in calls]
    return Job(_releasing(build.library), _numbers(len(calls)) + b"".join(packed), may_raise)


def batch_job(build, calls):
    """Each call is the value or the bytes of every slot."""

    def words(slot, given):
        if slot.scalar:
            return [_scalar(given, slot.secret)]
        buffer = _buffer(given, slot.secret or slot.role == "result", slot.public)
        return [buffer, *[_scalar(len(given) // slot.item)] * is_free(slot)]

    passed = [slot for slot in build.entry.slots if slot.role != "scratch"]
    calls = [[word for pair in zip(passed, call) for word in words(*pair)] for call in calls]
    packed = (_numbers(len(call)) + b"".join(call) for call in calls)
    return Job(_releasing(build.library), _numbers(len(calls)) + b"".join(packed), True)


def errors(jobs):
    """For each job, what valgrind says of it: an empty string if it finds nothing."""
    found = []
    while jobs[len(found) :]:
        found += _until_one_crashes(jobs[len(found) :])
    # Where one of its blocks ends between a `bt` and its jump, valgrind takes the flags as one.
    # A real leak does not depend on where the blocks end.
    return [log and _until_one_crashes([each], 43)[0] for each, log in zip(jobs, found)]


def _until_one_crashes(jobs, block_length=60):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"lib{n}.so") for n in range(len(jobs))]
        for path, each in zip(paths, jobs):
            path.write_bytes(each.library)
        options = ["-q", "--error-limit=no", f"--vex-guest-max-insns={block_length}"]
        command = ["valgrind", *options, _driver()[0], *paths]
        done = subprocess.run(command, input=b"".join(j.calls for j in jobs), capture_output=True)
    log, found = done.stderr.decode(), []
    for each, line in zip(jobs, done.stdout.decode().split("\n")[:-1]):
        *statuses, count = map(int, line.split())
        assert all(s == 0 or s >= FIRST_FAILURE for s in statuses), "a call did not reach its body"
        assert each.may_raise or not any(statuses), "a call raised"
        found.append(log if count else "")
    return found + [f"it crashed\n{log}"] * bool(done.returncode)


def _releasing(library):
    """With each release marker, which is a nop, made a call that tells valgrind."""
    (placed,), patched = read_library(library), bytearray(library)
    code = library[placed.address : placed.address + placed.size]
    for each in Decoder(64, code, ip=placed.address):
        if each.mnemonic == Mnemonic.NOP:
            if 0 <= each.memory_displacement - LISTED_RELEASE < MOST_RELEASES:
                pointer = _RELEASERS + 8 * (each.memory_base - Register.RAX)
                call = b"\xff\x14\x25" + struct.pack("<I", pointer)
                patched[each.ip : each.next_ip] = call.ljust(each.len, b"\x90")
    return bytes(patched)


def _numbers(*values):
    return b"".join((value % 2**64).to_bytes(8, "little") for value in values)


def _scalar(value, secret=False):
    return _numbers(0, value, -secret)


def _buffer(data, secret=False, public=()):
    marks = bytearray([255 * secret]) * len(data)
    for start, end in public:
        marks[start:end] = bytes(end - start)
    return _numbers(1, len(data)) + data + marks


def _call(slots, types, call):
    words, measures = [], []
    for slot, kind, value in zip(slots, types, call):
        if slot.scalar:
            words.append(_scalar(int(value), slot.secret))
            measures.append(int(value))
            continue
        data = encoded(kind, value)
        words.append(_buffer(data, slot.secret, slot.public))
        words += [_scalar(len(data) // slot.item)] * (slot.size is None)
        measures.append(len(data))
    for slot in slots[len(call) :]:
        size = sizes.evaluate(slot.capacity or 0, measures) if slot.size is None else slot.size
        measures.append(size)
        if slot.role == "result":
            words.append(_buffer(bytes(size), secret=True))  # it may hold an earlier secret
            words += [_buffer(_numbers(size // slot.item))] * (slot.size is None)
    assert len(words) <= _MOST_WORDS
    return _numbers(len(words)) + b"".join(words)
