"""The IR as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ctpy.build import Note
from ctpy.ir import op
from ctpy.ir.attributes import Attribute, Call, Declaration, Foreign, Instruction, Raise
from ctpy.ir.buffers import Access, Buffer, Transfer
from ctpy.ir.nodes import Block, Function, If, Jump, Loop, Scope, Value
from ctpy.ir.routines import Routine, Subroutine


def format_function(function: Function) -> str:
    parameters = [
        f"{'secret' if slot.secret else 'public'} {slot.name}"
        for slot in function.slots
        if slot.role == "parameter"
    ]
    lines = [f"def {function.name}({', '.join(parameters)}):"]
    return "\n".join([*lines, *_Printer().block(function.body, "    ")]) + "\n"


def _number(value: int) -> str:
    return repr(value) if type(value) is not int or abs(value) < 4096 else hex(value)


class _Printer:
    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}
        self.line = ("", 0)

    def name(self, thing: Value | Buffer | Scope) -> str:
        if isinstance(thing, Value) and thing.code in (op.CONST, op.UNDEFINED):
            if thing.vector:
                return f"<{', '.join(map(_number, thing.numbers))}>"
            return "undefined" if thing.constant is None else _number(thing.constant)
        number = self.numbers.setdefault(thing, len(self.numbers))
        if isinstance(thing, Scope):
            return f"scope{number}"
        sigil = "@" if isinstance(thing, Buffer) else "%"
        return f"{sigil}{thing.name}.{number}" if thing.name else f"{sigil}{number}"

    def names(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def definition(self, value: Value) -> str:
        if value.vector:
            kind = f"{value.vector.lane.python.__name__}x{value.vector.length}"
        elif value.fact.bounded and value.fact.bits > 32:
            kind = f"{'i' if value.fact.lo < 0 else 'u'}{value.fact.bits}"
        else:
            kind = f"{_number(value.fact.lo)}..{_number(value.fact.hi)}"
        return f"{self.name(value)}: {'secret ' if value.secret else ''}{kind}"

    def attribute(self, attribute: Attribute) -> str:
        match attribute:
            case Value() | Buffer():
                return self.name(attribute)
            case Access(buffer, size):
                return f"{self.name(buffer)}{f' x{size}' if size else ''}"
            case Transfer(target, source):
                return f"{self.name(target)} <- {self.name(source)}"
            case Raise(exception):
                return exception.__name__
            case Note(kind):
                return kind
            case Declaration(name):
                return name or "result"
            case Call(routine):
                return self.attribute(routine)
            case Routine() | Subroutine():
                return f"{attribute.name}.{self.numbers.setdefault(attribute, len(self.numbers))}"
            case Foreign(gate):
                return gate.symbol
            case Instruction(intrinsic, immediates):
                return ", ".join([intrinsic.name.lower(), *map(str, immediates)])
            case tuple():
                return ", ".join(map(str, attribute))
        return str(attribute)

    def operation(self, value: Value) -> str:
        text = value.code.name
        if value.attribute is not None and value.code is not op.ROUND:
            text += f"[{self.attribute(value.attribute)}]"
        text = f"{text} {self.names(value.arguments)}".rstrip()
        if value.guard:
            text += f" where {self.name(value.guard)}"
        return f"{self.definition(value)} = {text}" if value.code.result else text

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for statement in block:
            if isinstance(statement, Value):
                position = statement.position
                if position.line and position[:2] != self.line:
                    self.line = (position.file, position.line)
                    yield f"{indent}# {position.place}  {''.join(position.split())}"
                yield indent + self.operation(statement)
            elif isinstance(statement, If):
                yield f"{indent}if {self.name(statement.condition)}:"
            elif isinstance(statement, Scope):
                results = ", ".join(map(self.definition, statement.phis))
                yield f"{indent}{self.name(statement)}{f' -> ({results})' if results else ''}:"
            elif isinstance(statement, Loop):
                pairs = zip(statement.phis, statement.starts, strict=True)
                heads = ", ".join(f"{self.definition(p)} = {self.name(s)}" for p, s in pairs)
                yield f"{indent}loop ({heads}):"
            elif isinstance(statement, Jump):
                yield f"{indent}leave {self.name(statement.target)}({self.names(statement.values)})"
            else:
                yield f"{indent}stop"
            if isinstance(statement, If | Scope | Loop):
                yield from self.block(statement.body, indent + "    ")
            if isinstance(statement, Loop):
                yield f"{indent}    again({self.names(statement.nexts)})"
