"""The abstract machine: which bytes may be secret, and which words are known addresses.

A taint is an int with one bit for each byte, set where the byte may depend on a secret.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import or_
from typing import TypeAlias

from ctpy.verify.intervals import Value

# Indices into `State.taint`. General registers come first, in the order of their encoding.
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 = range(12)
VECTORS, MASKS, FLAGS = 16, 48, 56
ALL_SECRET = (0xFF,) * 16 + ((1 << 64) - 1,) * 32 + (0xFF,) * 8 + (0x3F,)

# Keys of `State.origins`: a register's index plus LOW_PART is what a narrow write replaces, and
# its index alone is the rest.
LOW_PART, IN_BUFFERS = 64, -1

_PAGE = 1024  # the frame's taint is kept in pieces, so that a store costs the same in any frame
_SECRET_PAGE = (1 << _PAGE) - 1

Merge: TypeAlias = Callable[[Value | None, Value | None], Value | None]
Effect: TypeAlias = Callable[["State"], None]


def ones(count: int) -> int:
    return (1 << count) - 1


def _union(a: dict[int, int], b: dict[int, int]) -> dict[int, int]:
    return a if a == b else a | {key: bits | a.get(key, 0) for key, bits in b.items()}


class State:
    """All that is known before an instruction, over every path to it. At first, nothing."""

    __slots__ = (
        "alarms", "frame_origins", "impossible", "log", "origins", "pages", "returns", "saved",
        "spoiled", "stored", "taint", "untouched", "values", "words",
    )  # fmt: skip

    def __init__(self) -> None:
        self.taint = list(ALL_SECRET)
        self.values: list[Value | None] = [None] * 16
        self.pages: dict[int, int] = {}  # the frame's taint; a missing page is secret
        self.words: dict[int, tuple[int, Value]] = {}  # by offset in the frame: size and value
        self.spoiled = 0  # buffers whose public bytes may have been overwritten
        self.stored = False  # whether there may have been a store since the last lfence
        self.alarms: list[str] = []  # rules broken since this copy was made
        self.log: list[tuple[bool, int, int]] | None = None  # frame accesses: store?, start, end
        # The rest is kept only for C.
        self.impossible = False  # whether a branch has contradicted this copy
        self.returns: tuple[int, ...] = ()  # where the return addresses lie, outermost first
        self.saved: frozenset[int] = frozenset()  # words of the stack that no object spans
        self.untouched = 0  # a bit for each register that still holds what the caller left in it
        self.origins: dict[int, int] = {}  # of the registers; `objects` says what an origin is
        self.frame_origins: dict[int, int] = {}  # of the frame's bytes

    def origin(self, index: int) -> int:
        """The origin of a whole register."""
        return self.origins.get(index, 0) | self.origins.get(index + LOW_PART, 0)

    def copy(self) -> State:
        other = State.__new__(State)
        other.taint, other.values = self.taint[:], self.values[:]
        other.pages, other.words = self.pages.copy(), self.words.copy()
        other.spoiled, other.stored, other.saved = self.spoiled, self.stored, self.saved
        other.returns, other.untouched = self.returns, self.untouched
        other.origins, other.frame_origins = self.origins.copy(), self.frame_origins.copy()
        other.alarms, other.log, other.impossible = [], None, False
        return other

    def absorb(self, other: State, merge: Merge) -> bool:
        """Keep only what also holds in `other`. Return whether anything was lost."""
        before = self._facts()
        if self.taint != other.taint:
            self.taint = list(map(or_, self.taint, other.taint))
        if self.values != other.values:
            pairs = zip(self.values, other.values, strict=True)
            self.values = [a if a is b else merge(a, b) for a, b in pairs]
        if self.pages != other.pages:
            page = other.pages.get
            self.pages = {n: bits | page(n, _SECRET_PAGE) for n, bits in self.pages.items()}
        if self.words != other.words:
            words = {}
            for offset, mine in self.words.items():
                theirs = other.words.get(offset)
                if theirs == mine:
                    words[offset] = mine
                elif theirs and theirs[0] == mine[0] and (value := merge(mine[1], theirs[1])):
                    words[offset] = mine[0], value
            self.words = words
        self.spoiled |= other.spoiled
        self.stored |= other.stored
        self.saved &= other.saved
        self.untouched &= other.untouched
        if self.returns != other.returns:
            self.values = [None] * 16
        self.origins = _union(self.origins, other.origins)
        self.frame_origins = _union(self.frame_origins, other.frame_origins)
        return self._facts() != before

    def _facts(self) -> tuple[object, ...]:
        memory = self.pages, self.words, self.spoiled, self.stored, self.saved
        return self.taint, self.values, memory, self.untouched, self.origins, self.frame_origins

    def read(self, start: int, size: int) -> int:
        """The taint of bytes of the frame."""
        if self.log is not None:
            self.log.append((False, start, start + size))
        page, shift = divmod(start, _PAGE)
        bits, have = self.pages.get(page, _SECRET_PAGE) >> shift, _PAGE - shift
        while have < size:
            page += 1
            bits |= self.pages.get(page, _SECRET_PAGE) << have
            have += _PAGE
        return bits & (1 << size) - 1

    def write(self, start: int, size: int, taint: int, value: Value | None = None) -> None:
        """Replace bytes of the frame."""
        if self.log is not None:
            self.log.append((True, start, start + size))
        page, shift = divmod(start, _PAGE)
        span, taint = (1 << size) - 1 << shift, taint << shift
        while span:
            old = self.pages.get(page, _SECRET_PAGE)
            self.pages[page] = old ^ (old ^ taint) & span & _SECRET_PAGE
            page, span, taint = page + 1, span >> _PAGE, taint >> _PAGE
        words, end = self.words, start + size
        for offset in range(start - 4 & -4, end, 4) if size <= 64 else list(words):
            if offset in words and start - words[offset][0] < offset < end:
                del words[offset]
        if value is not None and size in (4, 8) and start % 4 == 0:
            words[start] = size, value

    def smear(self, start: int, size: int, secret: bool) -> None:
        """A store that may or may not reach each of these bytes."""
        self.write(start, size, ones(size) if secret else self.read(start, size))
