"""Accumulates the text of one LLVM function."""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.errors import Position
from ctpy.ir.buffers import NOWHERE

_LONGEST_BLOCK = 1200  # instructions; LLVM's time grows faster than a block's length


class Writer:
    def __init__(self, debug: bool) -> None:
        self.lines: list[str] = []
        self.variables: list[str] = []
        self.declarations: dict[str, str] = {}
        self.metadata: list[str] = []
        self.position: Position = NOWHERE
        self.locations: dict[tuple[str, int], str] | None = {} if debug else None
        self.in_block: dict[object, str] = {}  # values to reuse until the next label
        self._count = 0
        self._length = 0

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def node(self, text: str) -> str:
        self.metadata.append(text)
        return f"!{len(self.metadata) - 1}"

    def do(self, instruction: str) -> None:
        if self.locations is not None and self.position.line:
            key = self.position.file, self.position.line
            instruction += ", !dbg " + self.locations.setdefault(
                key, f"!{1_000_000 + len(self.locations)}"
            )
        self.lines.append("  " + instruction)
        self._length += 1

    def value(self, instruction: str) -> str:
        name = self.name()
        self.do(f"{name} = {instruction}")
        return name

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self._length = 0
        self.in_block.clear()

    def split_block(self, always: bool) -> None:
        """Start a new block if this one is long. LLVM schedules each block by itself."""
        if always or self._length > _LONGEST_BLOCK:
            rest = self.name("rest")
            self.do(f'callbr void asm sideeffect "", ""() to label %{rest} []')
            self.label(rest)

    def variable(self, type: str) -> str:
        name = self.name("%slot")
        self.variables.append(f"  {name} = alloca {type}")
        return name

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        if function not in self.declarations:
            types = ", ".join(type for type, _ in arguments)
            self.declarations[function] = f"declare {result} @{function}({types})"
        return self.value(f"call {result} @{function}({_listed(arguments)})")

    def call_for_effect(self, function: str) -> None:
        self.declarations[function] = f"declare void @{function}()"
        self.do(f"call void @{function}()")

    def assembly(
        self,
        result: str,
        text: str,
        constraints: str,
        *arguments: tuple[str, str],
        effect: bool = False,
    ) -> str:
        kind = "asm sideeffect" if effect else "asm"
        call = f'call {result} {kind} "{text}", "{constraints}"({_listed(arguments)})'
        call += "" if effect else " nounwind willreturn memory(none)"
        if result == "void":
            self.do(call)
            return ""
        return self.value(call)

    def updating(
        self,
        type: str,
        text: str,
        values: list[str],
        inputs: Sequence[tuple[str, str]] = (),
        effect: bool = False,
    ) -> list[str]:
        """Assembly that changes the flags and its n `values`: $0 on. The inputs are $2n on."""
        n = len(values)
        constraints = ["=&r" if inputs else "=r"] * n + [*map(str, range(n))] + ["r"] * len(inputs)
        returned = f"{{{', '.join([type] * n)}}}" if n > 1 else type
        operands = [*((type, value) for value in values), *inputs]
        result = self.assembly(
            returned, text, ",".join([*constraints, "~{flags}"]), *operands, effect=effect
        )
        return (
            [self.value(f"extractvalue {returned} {result}, {k}") for k in range(n)]
            if n > 1
            else [result]
        )

    def opaque(self, type: str, value: str, register: str = "r") -> str:
        """The same value, of which LLVM then knows nothing, and so cannot make a branch."""
        return self.assembly(type, "", f"={register},0", (type, value))


def _listed(arguments: tuple[tuple[str, str], ...]) -> str:
    return ", ".join(map(" ".join, arguments))
