"""Prints machine-level IR as one LLVM function, in the shape that `abi.entry` describes.

Phis and variables are allocas, all of which become registers; arrays lie at fixed offsets from the
frame pointer, so that the function uses no stack.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ctpy.abi.entry import EXIT_SYMBOL, GATE_SYMBOL, SIZE, USED, VALUE, Gate, slot_offset
from ctpy.abi.targets import Target
from ctpy.analysis.steering import find_steering
from ctpy.analysis.widths import is_long_product
from ctpy.backend.scalars import TOGETHER, Held, Scalars
from ctpy.backend.speculation import Speculation
from ctpy.backend.upper_halves import find_clearings
from ctpy.backend.vectors import Vectors, vector_type
from ctpy.backend.writer import Writer
from ctpy.ir import op
from ctpy.ir.attributes import Node, Word
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.nodes import Block, Function, If, Jump, Loop, Scope, Statement, Value, ends, operations
from ctpy.ir.routines import Subroutine, subroutine_of

_GETRANDOM = 318
_MOST_ZEROED = 1 << 14  # bytes
_GENERAL = "bx cx dx si di r8 r9 r10 r11 r12 r13 r14 r15".split()


class Module:
    def __init__(
        self,
        function: Function,
        target: Target,
        spectre: bool,
        fenced: bool,
        debug: bool = False,
    ) -> None:
        assert function.frame
        self.function, self.frame = function, function.frame
        self.target, self.spectre, self.fenced = target, spectre, fenced
        start, end = self.frame.public
        # The public part of the frame starts as zeros. If it is large, the wrapper sees to that.
        self.left_to_wrapper = (start, end) if end - start > _MOST_ZEROED else (0, 0)
        self.w = Writer(debug)
        self.scalars = Scalars(self.w, find_steering(function).values)
        self.speculation = Speculation(self.w, self.scalars, function.releases, spectre, fenced)
        self.vectors = Vectors(self.w, self.scalars, target)
        self.gates: list[Gate] = []
        self._clearings = find_clearings(function.body)
        self._homes: dict[Value, str] = {}
        self._ends: dict[Scope, str] = {}
        self._starts: dict[Node, str] = {}  # of each subroutine
        calls = (each for each in operations(function.body) if each.code is op.ENTER)
        self._calls = Counter(each.call.routine for each in calls)
        self._constants: dict[bytes, tuple[str, int]] = {}
        self._aliases: dict[object, str] = {}
        self._root = self.w.node('!{!"ctpy"}')

    def text(self) -> str:
        w, features = self.w, sorted(self.target.features)
        if self.fenced:
            features.append("seses")  # LLVM then puts a fence before each access
        w.position = self.function.position
        w.do("%frame = call ptr @llvm.frameaddress.p0(i32 0)")
        w.assembly("void", "", "r", ("ptr", "%frame"), effect=True)  # keeps the prologue
        width = self.target.vector_bytes
        for offset in range(*self.frame.public, width) if not any(self.left_to_wrapper) else ():
            zeros = f"<{width // 8} x i64> zeroinitializer"
            w.do(f"store volatile {zeros}, ptr {self._in_frame(offset)}, align 1")
        self._block(self.function.body)
        flags = [w.node('!{i32 1, !"override-stack-alignment", i32 64}')]
        subprogram, debug = self._debug_information(flags)
        attributes = (
            'noredzone nounwind "frame-pointer"="all" "no-realign-stack" "no-builtins" '
            f'"no-jump-tables"="true" "target-features"="{",".join("+" + f for f in features)}" '
            f'"prefer-vector-width"="{8 * width}" "min-legal-vector-width"="{8 * width}"'
        )
        constants = (
            f"{name} = private constant [{size} x i8] "
            f'c"{_escaped(data.ljust(size, bytes(1)))}", align 64'
            for data, (name, size) in self._constants.items()
        )
        return "\n".join(
            [
                'target triple = "x86_64-unknown-linux-gnu"',
                *constants,
                f"define preserve_nonecc void @body() #0{subprogram} {{",
                *w.variables,
                *w.lines,
                "}",
                *w.declarations.values(),
                f"attributes #0 = {{ {attributes} }}",
                f"!llvm.module.flags = !{{{', '.join(flags)}}}",
                *(f"!{index} = {text}" for index, text in enumerate(w.metadata)),
                *debug,
                "",
            ]
        )

    def _debug_information(self, flags: list[str]) -> tuple[str, list[str]]:
        w = self.w
        if w.locations is None:
            return "", []
        flags += [
            w.node('!{i32 2, !"Debug Info Version", i32 3}'),
            w.node('!{i32 7, !"Dwarf Version", i32 4}'),
        ]
        files = {
            path: w.node(f'!DIFile(filename: "{_escaped(path.encode())}", directory: "")')
            for path in dict.fromkeys(path for path, _ in w.locations)
        }
        main = files[self.function.position.file]
        unit = w.node(
            f"distinct !DICompileUnit(language: DW_LANG_Python, file: {main}, "
            "emissionKind: LineTablesOnly)"
        )
        signature = w.node("!DISubroutineType(types: !{})")
        body = w.node(
            f'distinct !DISubprogram(name: "body", file: {main}, type: {signature}, '
            f"spFlags: DISPFlagDefinition, unit: {unit})"
        )
        scopes = {
            path: w.node(f"!DILexicalBlockFile(scope: {body}, file: {file}, discriminator: 0)")
            for path, file in files.items()
        }
        locations = [
            f"{name} = !DILocation(line: {line}, scope: {scopes[path]})"
            for (path, line), name in w.locations.items()
        ]
        return f" !dbg {body}", [*locations, f"!llvm.dbg.cu = !{{{unit}}}"]

    # Control

    def _block(self, block: Block) -> None:
        w = self.w
        whole = None
        for each, alike in _groups(block):
            if each in self._clearings:
                w.call_for_effect("llvm.x86.avx.vzeroupper")
                w.split_block(always=True)  # or LLVM would move what follows above it
            if isinstance(each, Value):
                if not each.whole or each.whole is not whole:  # so that no carry is cut off
                    # LLVM would interleave a long product with its neighbours, and spill more.
                    w.split_block(always=bool(each.whole and is_long_product(each.whole)))
                w.position, whole = each.position if each.position.line else w.position, each.whole
                self._operation(each, alike)
            elif subroutine := subroutine_of(each):
                assert isinstance(each, If)
                past = w.name("past")
                w.do(f"br label %{past}")
                w.label(self._start(subroutine))
                self._block(each.body)
                w.label(past)
            elif isinstance(each, If):
                w.position, taken, rest = each.position, w.name("then"), w.name("else")
                self.speculation.branch(each, taken, rest)
                w.label(taken)
                self._block(each.body)
                w.label(rest)
            elif isinstance(each, Scope):
                self._ends[each] = w.name("end")
                self._block(each.body)
                self._arrive(self._ends[each], each.phis)
            elif isinstance(each, Loop):
                with self.speculation.around(each):
                    self._loop(each)
            elif isinstance(each, Jump):
                self._go(self._ends[each.target], each.target.phis, each.values)

    def _start(self, subroutine: Node) -> str:
        if subroutine not in self._starts:
            self._starts[subroutine] = self.w.name("subroutine")
        return self._starts[subroutine]

    def _enter(self, call: Value) -> None:
        start = self._start(call.call.routine)
        self.w.do(f"br label %{start}")
        self.w.label(f"{start}.{call.arguments[0].number}")
        self.speculation.renew()

    def _return(self, start: str, tag: str, tags: range) -> None:
        """A tree of direct jumps, which goes back to the call with this tag."""
        w, half = self.w, len(tags) // 2
        if not half:
            w.do(f"br label %{start}.{tags[0]}" if tags else "unreachable")
            return
        lower, upper = w.name("lower"), w.name("upper")
        below = w.value(f"icmp ult i32 {tag}, {tags[half]}")
        w.do(f"br i1 {below}, label %{lower}, label %{upper}")
        for label, part in ((lower, tags[:half]), (upper, tags[half:])):
            w.label(label)
            self._return(start, tag, part)

    def _loop(self, loop: Loop) -> None:
        head = self.w.name("loop")
        self._go(head, loop.phis, loop.starts)
        self._arrive(head, loop.phis)
        self._block(loop.body)
        if not ends(loop.body):
            self._go(head, loop.phis, loop.nexts)

    def _go(self, label: str, phis: list[Value], values: list[Value]) -> None:
        for phi, value in zip(phis, values, strict=True):
            self._assign(phi, value)
        self.w.do(f"br label %{label}")

    def _arrive(self, label: str, phis: list[Value]) -> None:
        self.w.label(label)
        for phi in phis:
            self._read(phi, phi)

    def _home(self, variable: Value) -> tuple[str, str]:
        type = vector_type(variable.vector) if variable.vector else f"i{variable.width}"
        if variable not in self._homes:
            self._homes[variable] = self.w.variable(type)
        return type, self._homes[variable]

    def _assign(self, variable: Value, value: Value) -> None:
        type, home = self._home(variable)
        text = self.vectors.get(value) if value.vector else self.scalars.get(value, variable.width)
        self.w.do(f"store {type} {text}, ptr {home}")

    def _read(self, value: Value, variable: Value) -> None:
        type, home = self._home(variable)
        text = self.w.value(f"load {type}, ptr {home}")
        if value.vector:
            self.vectors.held[value] = text
        else:
            self.scalars.hold(value, Held(text, variable.width, variable.fact.lo < 0))

    # Memory

    def _in_frame(self, offset: int) -> str:
        return self.w.value(f"getelementptr i8, ptr %frame, i64 {offset}")

    def _access_tail(self, group: object) -> str:
        """Accesses in different groups never overlap."""
        if group not in self._aliases:
            kind = self.w.node(f'!{{!"group{len(self._aliases)}", {self._root}, i64 0}}')
            self._aliases[group] = self.w.node(f"!{{{kind}, {kind}, i64 0}}")
        return f"align 1, !tbaa {self._aliases[group]}"

    def _word(self, slot: int, word: int, type: str = "i64") -> str:
        if (slot, word) not in self.w.in_block:
            pointer = self._in_frame(slot_offset(slot, word))
            self.w.in_block[slot, word] = self.w.value(
                f"load {type}, ptr {pointer}, {self._access_tail('slots')}"
            )
        return self.w.in_block[slot, word]

    def _pointer(self, buffer: Buffer, offset: Value) -> str:
        if buffer.kind is Storage.CONSTANT:
            name, size = self._constants.get(buffer.data, (f"@table{len(self._constants)}", 1))
            size = max(size, buffer.size or 0, buffer.reach)
            self._constants[buffer.data] = name, size
            base = name
        else:
            base = "%frame" if buffer.slot is None else self._word(buffer.slot, VALUE, "ptr")
        at = self.scalars.binary("add", 64, self.scalars.get(offset, 64), str(buffer.base))
        return self.w.value(f"getelementptr i8, ptr {base}, i64 {at}")

    def _place(self, access: Value) -> str:
        """The pointer operand, and what follows it."""
        buffer = access.buffer
        pointer = self._pointer(buffer, access.arguments[0])
        group = buffer.kind if buffer.slot is None else buffer.slot
        return f"ptr {pointer}, {self._access_tail(group)}"

    def _load(self, value: Value) -> None:
        _, size, signed = value.access
        type = vector_type(value.vector) if value.vector else f"i{8 * size}"
        item = self.w.value(f"load {type}, {self._place(value)}")
        if value.vector:
            self.vectors.held[value] = item
        else:
            self.scalars.hold(value, Held(item, 8 * size, signed))

    def _store(self, store: Value) -> None:
        bits, value = 8 * store.access.size, store.arguments[1]
        if value.vector:
            item = self.vectors.typed(value)
        else:
            item = f"i{bits} {self.scalars.get(value, bits)}"
        self.w.do(f"store {item}, {self._place(store)}")

    def _slot_word(self, buffer: Buffer, word: int) -> str:
        assert buffer.slot is not None
        return self._word(buffer.slot, word)

    def _operation(self, each: Value, alike: list[Value]) -> None:
        w, scalars = self.w, self.scalars
        result = ""
        match each.code:
            case code if code.meaning and not each.vector:
                scalars.define([each, *alike])
            case op.ALLOCATE | op.ENTERED:
                pass
            case op.ENTER:
                self._enter(each)
            case op.RETURN:
                subroutine = each.attribute_as(Subroutine)
                tag, tags = scalars.get(each.arguments[0], 32), range(self._calls[subroutine])
                self._return(self._start(subroutine), tag, tags)
                w.label(w.name("unreached"))
            case op.LOAD:
                self._load(each)
            case op.PUBLIC_LOAD:
                result = self.speculation.public_load(each)
            case op.RELEASE:
                self.speculation.release([each, *alike])
            case op.STORE:
                self._store(each)
            case op.ASSIGN:
                self._assign(each.variable, each.arguments[0])
            case op.CURRENT:
                self._read(each, each.variable)
            case op.LANE | op.SIGN_BITS:
                self.vectors.lane(each)
            case op.INPUT:
                result = self._word(*each.attribute_as(Word))
            case op.EXTENT:
                result = self._slot_word(each.buffer, SIZE)
            case op.ADDRESS:
                pointer = self._pointer(each.buffer, each.arguments[0])
                result = w.value(f"ptrtoint ptr {pointer} to i64")
            case op.CLAMP:
                buffer = each.buffer
                size = self._slot_word(buffer, SIZE) if buffer.size is None else str(buffer.size)
                operands = ("i64", scalars.get(each.arguments[0], 64)), ("i64", size)
                result = w.assembly(
                    "i64", "cmpq $2, $0; cmovaq $2, $0", "=r,0,r,~{flags}", *operands
                )
            case op.USED:
                assert each.buffer.slot is not None
                used = self._in_frame(slot_offset(each.buffer.slot, USED))
                w.do(f"store i64 {scalars.get(each.arguments[0], 64)}, ptr {used}")
            case op.RANDOM:
                fence = "lfence; " if self.spectre else ""
                text = (
                    f"{fence}movl $${_GETRANDOM}, %eax; leaq {each.buffer.base}(%rbp), %rdi; "
                    f"movl $${each.buffer.size}, %esi; xorl %edx, %edx; syscall"
                )
                result = w.assembly(
                    "i64", text, "={ax}," + _clobbers("cx dx si di r11".split()), effect=True
                )
            case op.CALL:
                result = self._call(each)
            case op.EXIT:
                status = ("i32", scalars.get(each.arguments[0], 32))
                text = f"lfence; jmp {EXIT_SYMBOL}" if self.spectre else f"jmp {EXIT_SYMBOL}"
                w.assembly("void", text, "{eax},~{memory}", status, effect=True)
                w.do("unreachable")
            case _ if each.vector:
                self.vectors.define(each)
            case _:
                scalars.define([each, *alike])
        if result:
            scalars.hold(each, Held(result, 64))

    def _call(self, call: Value) -> str:
        gate = call.foreign.gate
        if gate not in self.gates:
            self.gates.append(gate)
        for index, word in enumerate(call.arguments):
            pointer = self._in_frame(self.frame.gate_arguments + 8 * index)
            self.w.do(f"store i64 {self.scalars.get(word, 64)}, ptr {pointer}")
        if self.target.name == "avx512":
            vector = [f"xmm{i}" for i in range(32)] + [f"k{i}" for i in range(8)]
        else:
            vector = [f"xmm{i}" for i in range(16)]
        text = f"call {GATE_SYMBOL.format(self.gates.index(gate))}"
        return self.w.assembly("i64", text, "={ax}," + _clobbers(_GENERAL + vector), effect=True)


def _groups(block: Block) -> list[tuple[Statement, list[Value]]]:
    """Each statement, with the like steps of its wide operation that are printed with it."""
    groups: list[tuple[Statement, list[Value]]] = []
    for each in block:
        if isinstance(each, Value) and each.whole and each.code in TOGETHER and groups:
            first, rest = groups[-1]
            alike = (
                isinstance(first, Value) and first.code == each.code and first.whole == each.whole
            )
            if alike and 1 + len(rest) < TOGETHER[each.code]:
                rest.append(each)
                continue
        groups.append((each, []))
    return groups


def _clobbers(registers: Sequence[str]) -> str:
    return ",".join(f"~{{{name}}}" for name in (*registers, "flags", "memory"))


def _escaped(data: bytes) -> str:
    return "\\" + data.hex("\\") if data else ""
