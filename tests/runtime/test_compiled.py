"""The runtime under functions that the compiler made."""

import array
import ctypes
import threading

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Protected, Public, Range, Secret, u8, u32, u64
from ctpy.abi.process import STATE_SYMBOL, feature_bits
from ctpy.abi.status import Status
from tests.support import NATIVE_TARGETS


@ct.struct
class Stream:
    position: Public[Range[8]]
    key: Secret[Bytes[8]]

    @ct.jit
    def start(self, key: Secret[Bytes[8]]) -> None:
        self.key[:] = key

    @ct.jit
    def next(self) -> u8:
        self.position = (self.position + 1) % 8
        return self.key[self.position]


@pytest.mark.parametrize("isolation", ["stack", "concurrent", "none"])
def test_a_secret_goes_from_protected_memory_to_protected_memory(isolation):
    @ct.jit(isolation=isolation)
    def derive(master: Secret[Bytes[8]], out: Secret[Bytes[8]]) -> tuple[Protected[8], u8]:
        out[:] = master
        return bytes(byte ^ 1 for byte in master), master[0]

    out = Protected.zeros(8)
    key, first = derive(Protected.from_bytes(b"02468ace"), out)
    assert (key.reveal(), out.reveal(), first) == (b"13579`bd", b"02468ace", ord("0"))


def test_streaming_state_in_protected_memory():
    stream = Protected.of(Stream())
    stream.start(Protected.from_bytes(b"abcdefgh"))
    assert stream.next() == ord("b")
    twin = Protected.of(stream)
    assert (stream.next(), stream.next(), twin.next()) == tuple(b"cdc")
    with pytest.raises(TypeError, match="protected memory"):
        _ = stream.key


@pytest.mark.parametrize("isolation", ["stack", "concurrent"])
def test_an_item_out_of_range_is_named_and_nothing_is_written(isolation):
    @ct.jit(isolation=isolation)
    def count(totals: Array[u32, 1], digits: Array[Range[10]]) -> None:
        totals[0] += 1
        for digit in digits:
            totals[0] += digit

    totals = array.array("I", [5])
    with pytest.raises(ValueError, match="`digits`") as caught:
        count(totals, bytes([1, 77]))
    assert totals[0] == 5 and "77" not in str(caught.value)


def test_another_thread_cannot_change_a_concurrent_input_between_two_reads():
    @ct.jit
    def steady(data: Secret[bytes], rounds: Public[u64]) -> bool:
        sums = ct.zeros(u64, 2)
        for turn in range(rounds):
            for byte in data:
                sums[turn % 2] += byte
        return sums[0] == sums[1]

    data, done = bytearray(4096), threading.Event()

    def meddle():
        while not done.is_set():
            data[7] = (data[7] + 1) % 256

    thread = threading.Thread(target=meddle)
    concurrent = steady.with_options(isolation="concurrent").compile()
    steady.compile()
    thread.start()
    try:
        assert any(not steady(data, 2000) for _ in range(200))
        assert all(concurrent(data, 2000) for _ in range(20))
    finally:
        done.set()
        thread.join()


def test_only_an_input_that_nothing_can_check_is_left_uncopied():
    @ct.jit(isolation="concurrent")
    def mix(pad: u8, plain: bytes, tested: bytes, twice: bytes, summed: bytes):
        flipped, kept = bytearray(len(plain)), bytearray(len(summed))
        for i, byte in enumerate(plain):
            flipped[i] = byte ^ pad
        for i, byte in enumerate(summed):
            kept[i] = byte ^ pad
        small = bytes(byte if byte < 9 else 0 for byte in tested)
        paired = bytes(twice[i] ^ twice[i // 2] for i in range(len(twice)))
        return flipped, small, paired, kept, sum(kept) & 255

    slots = mix._default().build.entry.slots
    assert [slot.name for slot in slots if slot.streamed] == ["plain"]
    arguments = 3, b"plain", b"\1\20", b"twice", b"summed"
    assert mix(*arguments) == mix.py_func(*arguments)


def test_an_export_runs_the_best_variant_that_the_cpu_has(tmp_path):
    @ct.jit
    def width() -> u8:
        return u8(ct.vector_bytes())

    ct.export([width], tmp_path / "libwidth.so")
    library, result = ctypes.CDLL(tmp_path / "libwidth.so"), ctypes.c_uint8()
    features = ctypes.c_uint32.in_dll(library, STATE_SYMBOL)
    real, seen = features.value, []
    try:
        for lacking in ([], ["avx512vl"], ["bmi2"], ["cmov"]):
            features.value = real & ~feature_bits(lacking)
            seen.append(-library.width_width(ctypes.byref(result)) or result.value)
    finally:
        features.value = real
    best = 8 << len(NATIVE_TARGETS)
    assert seen == [best, min(best, 32), 16, -Status.CPU]
