"""Keeps a value that is made public from holding a secret on a mispredicted path.

A fence does that, but it waits for all that came before it. So a loop that would have one in each
round has one before it, and from there keeps the misspeculation flag that `abi.markers` describes.
The flag is stale after any branch but those that are printed here, so inside such a loop LLVM is
given nothing that it could make a branch of: see `Scalars.branchless`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ctpy.abi import markers
from ctpy.abi.entry import FLAG, LISTED_RELEASE
from ctpy.backend.scalars import Held, Scalars
from ctpy.backend.writer import Writer
from ctpy.build import Note
from ctpy.ir import op
from ctpy.ir.nodes import If, Jump, Loop, Value, operations, walk

_LOSE_THE_FLAG = {op.CALL, op.RANDOM}  # they run code that does not keep it
_OPPOSITE = {"e": "ne", "ne": "e", "b": "ae", "ae": "b", "l": "ge", "ge": "l"}
_OPERANDS = markers.Registers(
    value="$0", mask="$1", flag="$2", offset="$3", value32="${0:k}", mask32="${1:k}"
)


class Speculation:
    def __init__(
        self, w: Writer, scalars: Scalars, releases: Sequence[Note], spectre: bool, fenced: bool
    ) -> None:
        self.w, self.scalars, self.spectre, self.fenced = w, scalars, spectre, fenced
        self.releases = {note: index for index, note in enumerate(releases)}
        self._home: str | None = None  # the flag's variable, in a loop that keeps one
        self._rare: set[If] = set()

    @contextmanager
    def around(self, loop: Loop) -> Iterator[None]:
        """Keep a flag while the loop is printed, if that saves fences."""
        if self._home or not self._is_worth_a_flag(loop):
            yield
            return
        self._rare = _rarely_taken(loop)
        self._home, self.scalars.branchless = self.w.variable("i64"), True
        self.renew()
        yield
        self._home, self.scalars.branchless = None, False

    def renew(self) -> None:
        """Fence, and set the flag anew if one is kept here. A subroutine does not keep it."""
        if self._home:
            self.w.split_block(always=True)  # or LLVM might put an earlier branch after the fence
            flag = self._intel("i64", _setting_flag("$0"), "=r")
            self.w.do(f"store i64 {flag}, ptr {self._home}")

    def _is_worth_a_flag(self, loop: Loop) -> bool:
        if self.fenced or not self.spectre:  # a fenced build has a fence at each load as it is
            return False
        if loop.is_batch:  # a fence for each row costs less than a flag in all of its loops
            return False
        if any(each.code in _LOSE_THE_FLAG for each in operations(loop.body)):
            return False
        elsewhere = {each for way in _ways_out(loop) for each in operations(way.body)}
        if any(each.code is op.ENTER for each in operations(loop.body)):
            # Each call then takes a fence, so the inner loops are better off with their own flags.
            inner = (each for each in walk(loop.body) if isinstance(each, Loop))
            elsewhere |= {each for nested in inner for each in operations(nested.body)}
        return any(_needs_flag(each) and each not in elsewhere for each in operations(loop.body))

    def _flag(self) -> str:
        return self.w.value(f"load i64, ptr {self._home}")

    def branch(self, node: If, taken: str, rest: str) -> None:
        """Go to one of two labels."""
        if not self._home:
            self.w.do(f"br i1 {self.scalars.flag(node.condition)}, label %{taken}, label %{rest}")
            return
        holds, left, right = self.scalars.comparison(node.condition)
        if node in self._rare:
            self._jump(holds, f"{left}, {right}", taken, rest)
        else:
            self._jump(_OPPOSITE[holds], f"{left}, {right}", rest, taken)

    def _jump(self, holds: str, operands: str, rare: str, usual: str) -> None:
        """One piece of assembly has the jump and both updates, so that nothing comes between them.

        The update on the rare way lies after the function, so that the usual way needs no jump.
        The flag has a fixed register here: LLVM would spill any other on the usual way only.
        """
        w = self.w
        text = (
            f"cmp $4, $3; j{holds} 1f; cmov{holds} $2, $0; "
            f".subsection 1; 1: cmov{_OPPOSITE[holds]} $2, $0; jmp ${{5:l}}; .subsection 0"
        )
        passed, jumped = w.name("passed"), w.name("jumped")
        flag = w.value(
            f'callbr i64 asm sideeffect "{text}", "={{r15}},0,r,r,re,!i,~{{flags}}"'
            f"(i64 {self._flag()}, i64 0, {operands}) to label %{passed} [label %{jumped}]"
        )
        for label, target in ((passed, usual), (jumped, rare)):
            w.label(label)
            w.do(f"store i64 {flag}, ptr {self._home}")
            w.do(f"br label %{target}")

    def release(self, values: Sequence[Value]) -> None:
        """One release, or several limbs of one."""
        marker, n = LISTED_RELEASE + self.releases[values[0].attribute_as(Note)], len(values)
        words = [self.scalars.get(value.arguments[0], 64) for value in values]
        if self._home:
            text = "; ".join(f"and ${2 * n}, ${k}; nopl {marker}(${k})" for k in range(n))
            inputs = [("i64", self._flag())]
        else:
            fence = "lfence; " if self.spectre else ""
            text = fence + "; ".join(f"nopl {marker}(${k})" for k in range(n))
            inputs = []
        marked = self.w.updating("i64", text, words, inputs, effect=True)
        for value, word in zip(values, marked, strict=True):
            self.scalars.hold(value, Held(word, 64))

    def public_load(self, load: Value) -> str:
        buffer, size, _ = load.access
        assert buffer.slot is not None
        offset = self.scalars.get(load.arguments[0], 64)
        offset = self.scalars.binary("add", 64, offset, str(buffer.base))
        lines = markers.masked_load(buffer.slot, size, _OPERANDS)
        if self._home:
            type, flag, inputs = "{i64, i64}", "r", f"i64 {self._flag()}, i64 {offset}"
        else:  # it sets a flag of its own, so that LLVM can put no branch between
            type, flag, inputs = "{i64, i64, i64}", "=&r", f"i64 {offset}"
            lines = [*_setting_flag(_OPERANDS.flag), *lines]
        outputs = self._intel(type, lines, f"=&r,=&r,{flag},r,~{{flags}},~{{memory}}", inputs)
        return self.w.value(f"extractvalue {type} {outputs}, 0")

    def _intel(self, type: str, lines: list[str], constraints: str, inputs: str = "") -> str:
        text = "\\0A".join(lines)
        return self.w.value(
            f'call {type} asm sideeffect inteldialect "{text}", "{constraints}"({inputs})'
        )


def _setting_flag(register: str) -> list[str]:
    return [f"mov {register}, -1", "lfence", f"nop dword ptr [{register}+{FLAG}]"]


def _needs_flag(each: Value) -> bool:
    if each.code is op.RELEASE:  # an adaptive bound is tested only once a loop has reached it
        return each.attribute_as(Note).kind != "adaptive bound"
    return each.code is op.PUBLIC_LOAD


def _ways_out(loop: Loop) -> set[If]:
    """The branches that end by leaving it."""
    inside = set(walk(loop.body))
    branches = (each for each in inside if isinstance(each, If))
    return {
        each
        for each in branches
        if isinstance(last := each.body[-1], Jump) and last.target not in inside
    }


def _rarely_taken(nest: Loop) -> set[If]:
    """A guess: the branches that leave a loop, and those that only skip what follows."""
    found: set[If] = set()
    for each in walk([nest]):
        if isinstance(each, Loop):
            found |= _ways_out(each)
        elif isinstance(each, If) and isinstance(each.body[0], Jump):
            found.add(each)
    return found
