"""Call a body with no wrapper around it: what it needs in its frame, and what it leaves there."""

import ctypes
import struct

from ctpy.abi import sizes
from ctpy.abi.entry import USED, slot_offset
from ctpy.abi.library import read_library
from ctpy.abi.targets import Target
from ctpy.runtime.call import General
from ctpy.specialization import Specialization
from tests.support import specialization


class _Recorded(Exception):
    pass


class Body:
    """One build of a function. The runtime still checks arguments and rebuilds results."""

    def __init__(self, function, target: Target | None = None):
        chosen = function if isinstance(function, Specialization) else specialization(function)
        chosen.target = target or chosen.target
        self.library, self.entry = chosen.build.library, chosen.build.entry
        (self.placed,) = read_library(self.library)
        assert not self.entry.gates and not chosen.adaptive, "this needs the wrapper"
        if not chosen.build.rows:
            self.runtime = General(chosen.build, chosen.signature, chosen._classes())
        self.below = -(-self.entry.spills // 64) * 64 + 48  # from an aligned address up to rbp
        self.frame_bytes = -(-(self.below + self.entry.frame) // 64) * 64
        details, words = self.entry.details
        self.head_bytes = max(
            slot_offset(len(self.entry.slots)), details + 8 * words, self.entry.zeroed[1]
        )

    def contents(self, arguments):
        """For each slot, a scalar's value or a buffer's bytes."""
        found = []

        def record(*words):
            for slot, word, size, _ in self._slots(words):
                filled = slot.role == "parameter" and size
                found.append(
                    word
                    if slot.scalar
                    else ctypes.string_at(word, size)
                    if filled
                    else (b"\0" if slot.zeroed else b"\xa5") * size
                )
            raise _Recorded

        try:
            self._through(record, arguments)
        except _Recorded:
            return found

    def head(self, contents, addresses):
        """The bytes from rbp up: slots, and zeroes where the wrapper puts them."""
        head = bytearray(b"\xa5" * self.head_bytes)
        details, words = self.entry.details
        head[details : details + 8 * words] = bytes(8 * words)
        start, end = self.entry.zeroed
        head[start:end] = bytes(end - start)
        for index, (content, address) in enumerate(zip(contents, addresses)):
            scalar = isinstance(content, int)
            words = (content % 2**64, 0, 0) if scalar else (address, len(content), 0)
            struct.pack_into("<3Q", head, slot_offset(index), *words)
        return bytes(head)

    def finish(self, arguments, status, head, contents):
        """Return, write and raise as a call would that left this status, frame and buffers."""

        def replay(*words):
            for index, (slot, word, size, length) in enumerate(self._slots(words)):
                if not slot.scalar and slot.role != "scratch":
                    if slot.written or slot.role == "result":
                        ctypes.memmove(word, contents[index], size)
                    else:
                        assert ctypes.string_at(word, size) == contents[index], "an input changed"
                if length:
                    (used,) = struct.unpack_from("<Q", head, slot_offset(index, USED))
                    ctypes.c_uint64.from_address(length).value = used // slot.item
            details, count = self.entry.details
            ctypes.memmove(words[-1], head[details : details + 8 * count], 8 * count)
            return status

        return self._through(replay, arguments)

    def _through(self, function, arguments):
        self.runtime.function = function
        return self.runtime(*arguments)

    def _slots(self, words):
        """From C's arguments, each slot with its word, its size, and where its length goes."""
        words, measures = iter(words), []
        for slot in self.entry.slots:
            word, size, length = 0 if slot.role == "scratch" else next(words), slot.size, None
            if slot.scalar:
                word -= (word >> 63 & slot.signed) << 64
            elif size is None and slot.role == "parameter":
                size = next(words) * slot.item
            elif size is None:
                size = sizes.evaluate(slot.capacity or 0, measures)
                length = next(words) if slot.role == "result" else None
            measures.append(word if slot.scalar else size)
            yield slot, word, size, length
