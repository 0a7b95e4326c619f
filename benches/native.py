"""Native calls to time: into a library that ctpy exports, and into its peers."""

import ctypes
import functools
import mmap
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ctpy as ct
from benches.libraries import compiled, peer_libraries, target
from ctpy.abi.entry import Slot
from ctpy.abi.library import read_library
from ctpy.abi.sizes import evaluate
from ctpy.abi.wrapper import is_free

PEERS = {"OpenSSL": "openssl", "libsodium": "libsodium", "libgcrypt": "libgcrypt",
         "ipsec-mb": "ipsec_mb", "aws-lc": "aws_lc", "ring": "ring",
         "libjade": "libjade", "crypto_mb": "crypto_mb"}  # fmt: skip


class Call:
    """A C function with its arguments. Calling this with a count gives the seconds taken."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.words: list[int] = []
        self.buffers: list[mmap.mmap] = []
        self.results: list[tuple[mmap.mmap, int | None]] = []
        self.length, self.capacity = ctypes.c_uint64(), 0

    def buffer(self, data: bytes, size: int = 0) -> mmap.mmap:
        """Add a pointer to a copy of `data`, aligned alike for every implementation."""
        memory = mmap.mmap(-1, max(len(data), size, 1), flags=mmap.MAP_PRIVATE)
        memory.write(data)
        self.buffers.append(memory)
        self.words.append(ctypes.addressof(ctypes.c_char.from_buffer(memory)))
        return memory

    def once(self) -> tuple[int, bytes]:
        """The status, and the results end to end."""
        self.length.value = self.capacity
        status = self.function(*map(ctypes.c_uint64, self.words))
        return status, b"".join(out[: size or self.length.value] for out, size in self.results)

    def __call__(self, calls: int) -> float:
        words = (ctypes.c_uint64 * 12)(*self.words)
        rest = ctypes.byref(self.length), ctypes.c_uint64(self.capacity), ctypes.c_long(calls)
        seconds: float = _driver()(self.function, words, *rest)
        return seconds


def exported(functions: Mapping[str, Any]) -> dict[str, Callable[..., Call]]:
    """Export functions for the chosen target. Each takes integers and bytes, and gives a `Call`."""
    names = {f"f{n}": function for n, function in enumerate(functions.values())}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "libbench.so")
        ct.export(names, path, targets=(target(),))
        library = ctypes.CDLL(str(path))
        slots = {place.symbol: place.entry.slots for place in read_library(path.read_bytes())}
    return {
        label: functools.partial(_bind, library[f"bench_{name}"], slots[f"bench_{name}"])
        for label, name in zip(functions, names)
    }


def _bind(function: Any, slots: Sequence[Slot], *arguments: Any) -> Call:
    call = Call(function)
    measures = [each if isinstance(each, int) else len(each) for each in arguments]
    for slot, argument in zip(slots, arguments):
        if slot.scalar:
            call.words.append(argument % 2**64)
            continue
        call.buffer(argument)
        if is_free(slot):
            call.words.append(len(argument) // slot.item)
    for slot in slots:
        if slot.role == "result":
            known = evaluate(slot.capacity or 0, measures) if slot.counted else slot.size
            size = known or 2 * sum(map(len, call.buffers)) + 4096
            call.results.append((call.buffer(b"", size), known))
            if is_free(slot):
                call.capacity = size
                call.words.append(ctypes.addressof(call.length))
    if status := call.once()[0]:
        raise RuntimeError(f"{function.__name__} returned {status}")
    return call


def peer(function: Any, data: bytes, key: bytes, expected: bytes) -> Call:
    """A call with the signature in peers/common.c, once it is seen to give our answer."""
    call = Call(function)
    call.results.append((call.buffer(data, len(expected)), len(expected)))
    call.buffer(data)
    call.words.append(len(data))
    call.buffer(key)
    if call.once()[1] != expected:
        raise RuntimeError(f"{function.__name__} and ctpy disagree")
    return call


def peers(job: str, data: bytes, key: bytes, expected: bytes) -> dict[str, Call]:
    """Every peer that is installed and has this job."""
    return {
        label: peer(getattr(library, f"{prefix}_{job}"), data, key, expected)
        for label, prefix in PEERS.items()
        for library in peer_libraries()
        if hasattr(library, f"{prefix}_{job}")
    }


@functools.cache
def _driver() -> Any:
    function = compiled("driver.c").time_calls
    function.restype = ctypes.c_double
    return function
