"""The C header of an exported library. It is C99 and C++, whatever the names and docstrings."""

from __future__ import annotations

import keyword
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ctpy.abi.convention import Convention
from ctpy.abi.entry import Entry, Size, Slot
from ctpy.abi.status import MEANINGS, Status
from ctpy.abi.wrapper import is_free
from ctpy.build import Column, Layout
from ctpy.language.annotations import spell
from ctpy.language.types import (
    ArrayType,
    BytesType,
    ConstType,
    Declared,
    IntType,
    Label,
    ListType,
    OptionalType,
    Signature,
    StructType,
    TupleType,
    Type,
    VecType,
)

# Lower-case words that C, C++ or a common system header has taken.
_RESERVED = frozenset(
    """alignas alignof and_eq asm auto bitand bitor bool case catch char class co_await co_return
    co_yield compl complex concept const const_cast consteval constexpr constinit decltype default
    delete do double dynamic_cast enum errno explicit export extern false float friend goto
    imaginary inline int linux long mutable namespace new noexcept noreturn not_eq nullptr operator
    or_eq private protected public register reinterpret_cast requires restrict short signed sizeof
    static static_assert static_cast stderr stdin stdout struct switch template this thread_local
    throw true typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void
    volatile xor xor_eq""".split()
)
# What the compiler and the header's own includes define.
_PREDEFINED = re.compile(r"_[A-Z_].*|.*_t|NULL|offsetof|[A-Z][A-Z0-9_]*_(MIN|MAX|WIDTH)|U?INT\w+_C")
_CHOICE = Declared(IntType(0, 255))
_OF_PROTECTED_MEMORY = {Status.NULL, Status.LENGTH, Status.OVERLAP, Status.SYSTEM}


class Prototype(NamedTuple):
    symbol: str
    doc: str
    signature: Signature
    entry: Entry
    layout: Layout
    statuses: Collection[Status]  # those that it can return
    errors: Mapping[str, Sequence[str]]  # the names of its own failures, and their messages
    convention: Convention | None
    columns: Sequence[Column] = ()  # of a batch


class _Passed(NamedTuple):
    """A slot, as C sees it."""

    element: str
    description: str


class UntypedResult(Exception):
    """A result's annotation does not give every part of it a C type."""


def result_types(
    said: Declared, layout: Layout, label: Label | None = None
) -> Iterator[tuple[int, Declared]]:
    """Each result slot, and its type."""
    described = said.type
    whole = Declared(described, said.label or label)
    match layout, described:
        case ("none",), _:
            pass
        case ("choice", slot, *parts), OptionalType():
            yield slot, _CHOICE
            for part in parts:
                yield from result_types(whole, part)
        case _, OptionalType(Declared() as item):
            yield from result_types(item, layout, whole.label)
        case ("tuple" | "list", *parts), TupleType(items) if len(items) == len(parts):
            for item, part in zip(items, parts, strict=True):
                yield from result_types(item, part, whole.label)
        case ("tuple" | "list", *parts), ListType(item):
            for part in parts:
                yield from result_types(item, part, whole.label)
        case ("array", slot, *_), ListType(Declared(IntType() | BytesType() as each, inner)):
            yield slot, Declared(ArrayType(each, None), inner or whole.label)
        case (
            ("int" | "bool" | "bytes" | "protected" | "array" | "struct", slot, *_),
            IntType() | BytesType() | ArrayType() | StructType(),
        ):
            yield slot, whole
        case _:
            raise UntypedResult


def is_symbol(name: object) -> bool:
    """Whether a function may have exactly this name."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        return False
    return not (name in _RESERVED or keyword.iskeyword(name) or _PREDEFINED.fullmatch(name))


def is_macro(symbol: str, library: str) -> bool:
    """Whether the header of this library keeps the name for a macro."""
    prefix = library.upper()
    return symbol in (f"{prefix}_OK", f"CTPY_LIB{prefix}_H") or symbol.startswith(
        f"{prefix}_ERROR_"
    )


def slot_names(slots: Sequence[Slot]) -> list[str]:
    """Each parameter's name in Python, and then each result's."""
    names = [slot.name for slot in slots if slot.role == "parameter"]
    count = sum(slot.role == "result" for slot in slots)
    return names + [f"result{n if count > 1 else ''}" for n in range(count)]


def write_header(name: str, prototypes: Sequence[Prototype], codes: Mapping[str, int]) -> str:
    """`codes` has the number of each exception's name, whether or not a prototype has it."""
    prefix = _universal(name.upper())
    structs = _Structs(name, {prototype.symbol for prototype in prototypes})
    functions = [_function(prototype, structs, name.upper()) for prototype in prototypes]
    *possible, retired = _error_macros(prefix, prototypes, codes)
    protected = _universal(f"{name}_protected")
    sections = [
        _comment(
            [f"lib{name}.so, written by ctpy. `ctpy verify lib{name}.so` checks the library."]
        ),
        f"#ifndef CTPY_LIB{prefix}_H\n#define CTPY_LIB{prefix}_H",
        "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *possible,
        *structs.definitions,
        *functions,
        "/* Protected memory, which only ctpy functions can read. It starts as zeroes, and is\n"
        " * wiped when freed. Without protection keys it is only guarded, locked and wiped. */\n"
        f"void *{protected}_alloc(size_t size); /* NULL on failure */\n"
        f"int {protected}_write(void *dst, const void *src, size_t size);\n"
        f"int {protected}_random(void *dst, size_t size);\n"
        f"void {protected}_free(void *p);",
        retired,
        "#ifdef __cplusplus\n}\n#endif",
        "#endif\n",
    ]
    return "\n\n".join(filter(None, sections))


def _error_macros(
    prefix: str, prototypes: Sequence[Prototype], codes: Mapping[str, int]
) -> list[str]:
    """The wrapper's errors, the functions' own, and those of either kind that cannot happen."""

    def define(name: str, number: int) -> str:
        return f"#define {prefix}_ERROR_{_universal(name)} {number}"

    possible = _OF_PROTECTED_MEMORY.union(*(prototype.statuses for prototype in prototypes))
    raised = {name for prototype in prototypes for name in prototype.errors}
    groups = {
        "What a function returns. After an error in this group, no buffer has been written.": [
            f"#define {prefix}_OK 0",
            *(f"{define(s.name, s.value)} /* {MEANINGS[s]} */" for s in sorted(possible)),
        ],
        "Raised by the functions themselves.": [
            define(name, number) for name, number in codes.items() if name in raised
        ],
        "This library never returns these. They keep a program that names one compiling.": [
            *(define(s.name, s.value) for s in MEANINGS if s not in possible),
            *(define(name, number) for name, number in codes.items() if name not in raised),
        ],
    }
    return [
        "\n".join([f"/* {title} */", *lines]) if lines else "" for title, lines in groups.items()
    ]


class _Structs:
    """Definitions, each after those that it uses."""

    def __init__(self, library: str, taken: set[str]) -> None:
        self._library, self._taken = library, taken
        self._names: dict[StructType, str] = {}
        self.definitions: list[str] = []

    def element(self, described: Type | None) -> tuple[str, str]:
        """The C type that a value is made of, and its dimensions."""
        match described:
            case IntType(python=python) if python is bool:
                return "bool", ""
            case IntType(size=size) if size > 8:
                return "uint64_t", f"[{size // 8}]"
            case IntType(lo=lo, size=size):
                return f"{'int' if lo < 0 else 'uint'}{8 * size}_t", ""
            case BytesType(length):
                return "uint8_t", f"[{length}]"
            case ArrayType(item, length) | VecType(item, length):
                element, dimensions = self.element(item)
                return element, f"[{length}]{dimensions}"
            case StructType():
                return self._names.get(described) or self._define(described), ""
        raise UntypedResult

    def _define(self, described: StructType) -> str:
        fields, taken = [], set[str]()
        for field in described.fields:
            element, dimensions = self.element(field.type)
            said = _text(spell(Declared(field.type, field.label or "secret")))
            if field.type.size:
                fields.append(
                    f"    {element} {_local(field.name, taken)}{dimensions}; /* {said} */"
                )
        plain = re.sub(r"\W", "_", described.python.__name__)
        name = self._names[described] = _universal(_unique(f"{self._library}_{plain}", self._taken))
        doc = [_comment(described.python.__doc__.splitlines())] if described.python.__doc__ else []
        self.definitions.append(
            "\n".join([*doc, f"typedef struct {name} {{", *fields, f"}} {name};"])
        )
        return name


def _function(prototype: Prototype, structs: _Structs, prefix: str) -> str:
    entry, signature = prototype.entry, prototype.signature
    given = [said for said in signature.parameters.values() if not isinstance(said.type, ConstType)]
    types = dict(enumerate(given)) | dict(result_types(signature.result, prototype.layout))
    slots = [slot for slot in entry.slots if slot.role != "scratch"]
    convention = prototype.convention or Convention(tuple(range(len(slots))))
    taken: set[str] = set()
    own_names = [slot.name for slot in slots] if prototype.columns else slot_names(slots)
    names = [_local(name, taken) for name in own_names]
    measures = [
        _local(f"{name.rstrip('_')}_len", taken) if is_free(slot) else name
        for name, slot in zip(names, slots, strict=True)
    ]
    parameters, notes = [], []
    if prototype.columns:
        passed = _batch_slots(prototype, types, structs, measures)
    else:
        passed = {
            k: _Passed(
                structs.element(types[k].type)[0],
                _describe(k, slots, types[k], measures, prototype.layout, convention),
            )
            for k in convention.order
        }
    for k in convention.order:
        slot, name, (element, description) = slots[k], names[k], passed[k]
        read_only = slot.role == "parameter" and not slot.written
        pointer = f"const {element} *" if read_only else f"{element} *"
        parameters.append(f"{element} {name}" if slot.scalar else f"{pointer}{name}")
        if convention.words(k, slots) == 2:
            star = "*" if slot.role == "result" else ""
            parameters.append(f"size_t {star}{measures[k]}")
        note = f"{name}: {description}"
        if convention.in_place and convention.in_place[1] == k:
            note += f"; it may be the same pointer as {names[convention.in_place[0]]}"
        notes += textwrap.wrap(note, 96, subsequent_indent="    ")
    returned = "int"
    if convention.returned is not None:
        said = types[convention.returned]
        returned, _ = structs.element(said.type)
        notes.append(f"returns: {_label(slots[convention.returned], said)}, {spell(said.type)}")
    errors = _errors(prototype, convention, prefix)
    if entry.isolation == "none":
        errors.append("It has no isolation, so it cannot be given protected memory.")
    paragraphs = [lines for lines in (prototype.doc.splitlines(), notes, errors) if lines]
    text = [line for lines in paragraphs for line in ("", *lines)][1:]
    head = f"{returned} {_universal(prototype.symbol)}("
    declaration = f"{head}{', '.join(parameters) or 'void'});"
    if len(declaration) > 100:
        declaration = head + "\n    " + ",\n    ".join(parameters) + ");"
    return f"{_comment(text)}\n{declaration}" if text else declaration


def _batch_slots(
    prototype: Prototype, types: Mapping[int, Declared], structs: _Structs, names: Sequence[str]
) -> dict[int, _Passed]:
    """`types` are by column. The first slot is the count, and the last the statuses."""
    slots, count = prototype.entry.slots, names[0]
    statuses = "public, out; each row's own status. The function returns the first that is not 0"
    passed = {0: _Passed("size_t", "the number of rows"), len(names) - 1: _Passed("int", statuses)}
    for index, column in enumerate(prototype.columns):
        row, said, name = column.row, types[index], names[column.slot]
        if column.shared:
            shared = _describe(column.slot, slots, said, names, prototype.layout, Convention(()))
            description = f"{shared}, shared by all rows"
        elif said is _CHOICE:
            none = _none_index(prototype.layout, index)
            description = f"{_label(row, said)}, {count} bytes, out; {none} where a row is None"
        else:
            description = f"{_label(row, said)}, {count} rows of {spell(said.type)}"
            if column.stride is None:
                description += f", {_in_bytes(row.size or row.item)} each"
            if row.role == "result":
                description += ", out"
            elif row.written:
                description += ", written"
        passed[column.slot] = _Passed(structs.element(said.type)[0], description)
        if column.public is not None:
            packed = sum(end - start for start, end in row.public)
            fields = (
                f"public, {count} rows of {packed} bytes: the public fields of {name}, unpadded"
            )
            passed[column.public] = _Passed("uint8_t", fields)
        if column.most is not None:
            passed[column.most] = _Passed("size_t", f"the largest magnitude in {name}, or more")
        if column.stride is not None and column.lengths is not None:
            unit = "bytes" if row.item == 1 else f"items of {row.item} bytes"
            stride = f"the {unit} from one row of {name} to the next"
            if row.capacity is not None:
                stride += f"; {_formula(row.capacity, slots, names)} bytes hold any row"
            passed[column.stride] = _Passed("size_t", stride)
            out = ", out" if row.role == "result" else ""
            lengths = f"public, {count} lengths{out}, in {unit}"
            passed[column.lengths] = _Passed("size_t", lengths)
    return passed


def _errors(prototype: Prototype, convention: Convention, prefix: str) -> list[str]:
    names = ", ".join(status.name for status in sorted(prototype.statuses))
    lines = textwrap.wrap(f"It may be refused: {names}", 96, subsequent_indent="    ")
    lines += [
        f"{prefix}_ERROR_{name}: {message}" if message else f"{prefix}_ERROR_{name}"
        for name, messages in prototype.errors.items()
        for message in messages
    ]
    if convention.same_length:
        lines.append(f"{prefix}_ERROR_LENGTH: also if the result, once written, is too short")
    if convention.on_error is not None:
        lines.append(f"In place of any of these, it returns {convention.on_error}.")
    elif convention.returned is not None:
        lines.append("It has no status, so any of these ends the process with SIGILL.")
    return lines


def _in_bytes(size: int) -> str:
    return "1 byte" if size == 1 else f"{size} bytes"


def _label(slot: Slot, said: Declared) -> str:
    return said.label or ("secret" if slot.secret else "public")


def _describe(
    k: int,
    slots: Sequence[Slot],
    said: Declared,
    measures: Sequence[str],
    layout: Layout,
    convention: Convention,
) -> str:
    slot, label = slots[k], _label(slots[k], said)
    if said is _CHOICE:
        return f"{label}, 1 byte, out; it is {_none_index(layout, k)} when the value is None"
    parts = [label, spell(said.type)]
    unit = "bytes" if slot.item == 1 else f"items of {slot.item} bytes"
    if slot.size is not None and not slot.scalar:
        parts.append(_in_bytes(slot.size))
        if isinstance(said.type, IntType) and slot.size > 8:
            parts[-1] += " in little-endian limbs"
    elif convention.same_length and convention.same_length[1] == k:
        parts.append(f"{measures[convention.same_length[0]]} {unit}")
    elif slot.capacity is not None:
        needed = _formula(slot.capacity, slots, measures)
        parts.append(f"needs room for {needed} bytes; *{measures[k]} is capacity in, length out,")
        parts[-1] += f" in {unit}"
    elif not slot.scalar:
        parts.append(f"{measures[k]} {unit}")
    if slot.role == "parameter" and slot.written:
        parts.append("written")
    return ", ".join(parts)


def _none_index(layout: Layout, slot: int) -> int | None:
    if layout[:2] == ("choice", slot):
        return layout[2:].index(("none",)) if ("none",) in layout else None
    found = (_none_index(part, slot) for part in layout if isinstance(part, tuple))
    return next((index for index in found if index is not None), None)


def _formula(
    size: Size, slots: Sequence[Slot], measures: Sequence[str], inner: bool = False
) -> str:
    if isinstance(size, int):
        return str(size)
    if size[0] == "slot":
        slot, name = slots[size[1]], measures[size[1]]
        if not slot.scalar and slot.size is not None:
            return str(slot.size)
        return name if slot.scalar or slot.item == 1 else f"({slot.item} * {name})"
    sign = {"add": "+", "mul": "*", "div": "/"}.get(size[0])
    if not sign:
        terms = list(dict.fromkeys(_terms(size, size[0])))
        shown = [_formula(term, slots, measures, inner and len(terms) == 1) for term in terms]
        return f"{size[0]}({', '.join(shown)})" if len(shown) > 1 else shown[0]
    left, right = (_formula(part, slots, measures, sign != "+") for part in size[1:])
    text = f"{left} {sign} {right}".replace("+ -", "- ")
    return f"({text})" if inner else text


def _terms(size: Size, operator: str) -> list[Size]:
    if isinstance(size, int) or size[0] != operator:
        return [size]
    return _terms(size[1], operator) + _terms(size[2], operator)


def _local(name: str, taken: set[str]) -> str:
    """A parameter's or field's name. Capitals and a leading underscore belong to macros."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        name = "v_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    if name in _RESERVED or name.endswith("_t"):
        name += "_"
    return _unique(name, taken)


def _unique(name: str, taken: set[str]) -> str:
    chosen, count = name, 1
    while chosen in taken:
        count += 1
        chosen = f"{name}{count}"
    taken.add(chosen)
    return chosen


def _universal(name: str) -> str:
    return "".join(c if c.isascii() else f"\\U{ord(c):08X}" for c in name)


def _text(line: str) -> str:
    """A line that cannot end its comment, start another, or form a trigraph or a splice."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.expandtabs(4).rstrip())
    shown = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?[=/'()!<>-])", r"\g<0> ", shown)
    return shown + " ." if shown.endswith("\\") else shown


def _comment(lines: Sequence[str]) -> str:
    if len(lines) == 1:
        return f"/* {_text(lines[0])} */"
    return "\n".join(["/*", *(f" * {_text(line)}".rstrip(" ") for line in lines), " */"])
