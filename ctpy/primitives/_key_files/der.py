"""As much of DER (X.690) as key files use."""

from __future__ import annotations

import ctpy as ct
from ctpy import Protected, Public, Range, Secret

INTEGER, BIT_STRING, OCTET_STRING, OID, SEQUENCE = 0x02, 0x03, 0x04, 0x06, 0x30
IMPLICIT, EXPLICIT = 0x80, 0xA0  # plus the number of a field: a plain one, or one with elements

VERSION_0, VERSION_1 = bytes([INTEGER, 1, 0]), bytes([INTEGER, 1, 1])

_LONGEST_OID = 16  # bytes


def header(tag: int, length: int) -> bytes:
    if length < 0x80:
        return bytes([tag, length])
    size = (length.bit_length() + 7) // 8
    return bytes([tag, 0x80 + size]) + length.to_bytes(size)


def element(tag: int, *parts: bytes) -> bytes:
    contents = b"".join(parts)
    return header(tag, len(contents)) + contents


def secret_element(tag: int, *parts: bytes | Protected) -> Protected:
    return Protected.join([header(tag, sum(map(len, parts))), *parts])


def oid(dotted: str) -> bytes:
    first, second, *rest = map(int, dotted.split("."))
    contents = bytearray()
    for arc in (40 * first + second, *rest):
        shifts = range(7 * (max(arc.bit_length() - 1, 0) // 7), 0, -7)
        contents += bytes([*(0x80 | arc >> shift & 0x7F for shift in shifts), arc & 0x7F])
    return element(OID, bytes(contents))


def malformed(cause: str) -> ValueError:
    return ValueError(f"the key is malformed: {cause}")


class Reader:
    """Takes elements in order. Each `what` names an element, for the message if it is wrong."""

    def __init__(self, data: Protected) -> None:
        self._rest = data

    def is_done(self) -> bool:
        return not len(self._rest)

    def has(self, tag: int) -> bool:
        """Whether the next element has this tag."""
        return self._rest[:1].equals(bytes([tag]))

    def skip(self, expected: bytes) -> bool:
        """Pass over these bytes, if they come next."""
        found = self._rest[: len(expected)].equals(expected)
        if found:
            self._rest = self._rest[len(expected) :]
        return found

    def take(self, tag: int, what: str) -> Protected:
        """The contents of the next element, which must have this tag."""
        if not self.has(tag):
            raise malformed(f"{what} is missing")
        start, stop = _span(self._rest)
        if not start:
            raise malformed(f"{what} is cut short, or its length is wrong")
        contents, self._rest = self._rest[start:stop], self._rest[stop:]
        return contents

    def enter(self, tag: int, what: str) -> Reader:
        return Reader(self.take(tag, what))

    def take_oid(self, what: str) -> str:
        """An identifier, which is public, with dots."""
        contents = self.take(OID, what)
        if not 0 < len(contents) <= _LONGEST_OID:
            raise malformed(f"{what} has a length of {len(contents)}")
        arcs, arc = [], 0
        for byte in contents.reveal():
            arc = arc << 7 | byte & 0x7F
            if byte < 0x80:
                arcs.append(arc)
                arc = 0
        top = min(arcs[0] // 40, 2) if arcs else 0
        dotted = ".".join(map(str, [top, arcs[0] - 40 * top, *arcs[1:]])) if arcs else "0.0"
        if not contents.equals(oid(dotted)[2:]):
            raise malformed(f"{what} is not an object identifier")
        return dotted

    def finish(self, what: str) -> None:
        if not self.is_done():
            raise malformed(f"there is unexpected data after {what}")


@ct.jit(frozen=True)
def _span(data: Secret[bytes]) -> tuple[Public[Range[5]], Public[int]]:
    """Where the contents of the first element start and stop; or zeroes, if it is not sound."""
    first, second, third = (data[at] if at < len(data) else 0 for at in (1, 2, 3))
    if first < 0x80:
        start, length, is_shortest = 2, first, True
    elif first == 0x81:
        start, length, is_shortest = 3, second, second >= 0x80
    else:
        start, length, is_shortest = 4, second << 8 | third, first == 0x82 and second != 0
    if not is_shortest or start + length > len(data):
        start = length = 0
    # A length that follows the expected tag, and fits, is layout.
    return ct.declassify(start), ct.declassify(start + length)
