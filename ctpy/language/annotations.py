"""The annotations that users write, and their reading into `types.Declared`.

Subscribing is pure, and gives an immutable, hashable value. A malformed annotation is a
`TypeError` or `ValueError`; `signature_of` turns those into an `UnsupportedError` with a position.
"""

from __future__ import annotations

import dataclasses
import re
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FrameType, FunctionType, NoneType, UnionType
from typing import Any

from ctpy.errors import Position, UnsupportedError
from ctpy.frozen import frozen
from ctpy.language.fixed import Fixed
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
from ctpy.language.vec import Vec, number

INT = IntType(-(1 << 63), (1 << 63) - 1)
BOOL = IntType(0, 1, bool)

_CO_VARARGS, _CO_VARKEYWORDS = 4, 8


class _Joinable:
    """Lets an annotation be written `T | None`."""

    def __or__(self, other: object) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    def __ror__(self, other: object) -> Any:
        return typing.Union[other, self]  # noqa: UP007


@frozen
class Described(_Joinable):
    """`Bytes[4]`, `Range[5]` and the like."""

    type: Type

    def __repr__(self) -> str:
        return spell(self.type)


@frozen
class Labelled(_Joinable):
    """`Secret[T]` or `Public[T]`. T is read later, since it may be a string."""

    label: Label
    inner: object

    def __repr__(self) -> str:
        inner = self.inner.__name__ if isinstance(self.inner, type) else repr(self.inner)
        return f"{self.label.title()}[{inner}]"


@frozen
class Form(_Joinable):
    """One of ctpy's annotations, before it is given its subscript."""

    name: str
    apply: Callable[[Any], Described | Labelled]
    bare: Declared | None = None  # what it means with no subscript

    def __getitem__(self, parameters: object) -> Described | Labelled:
        return self.apply(parameters)

    def __repr__(self) -> str:
        return self.name

    def explain(self, text: str) -> None:
        """Give `help` this form's own text. It is no field, since a build is known by those."""
        vars(self)["__doc__"] = text


def _length(value: object, where: str) -> int:
    length = number(value, where)
    if length < 0:
        raise ValueError(f"{where} needs a length that is not negative")
    return length


def _range(bounds: object) -> Described:
    if not isinstance(bounds, tuple):
        bounds = (0, bounds)
    if len(bounds) != 2:
        raise TypeError("write Range[hi] or Range[lo, hi]")
    lo, hi = (number(bound, "Range") for bound in bounds)
    if lo >= hi:
        raise ValueError("Range[lo, hi] is empty unless lo < hi")
    return Described(IntType(lo, hi - 1))


def _array(parameters: object) -> Described:
    if not isinstance(parameters, tuple):
        return Described(array_of(parameters, None))
    if len(parameters) != 2:
        raise TypeError("write Array[T] or Array[T, n]")
    return Described(array_of(parameters[0], _length(parameters[1], "Array[T, n]")))


def array_of(item: object, length: int | None) -> ArrayType:
    if isinstance(item, Labelled):
        raise TypeError(f"label the whole array, as in {item.label.title()}[Array[T, n]]")
    described = type_of(item)
    if not isinstance(described, IntType | BytesType | VecType | ArrayType):
        raise TypeError("an Array holds integers, Bytes[n], a Vec or an Array[T, n]")
    if described.size is None or (isinstance(described, BytesType) and described.protected):
        raise TypeError("the items of an Array need a fixed length, and are not Protected")
    return ArrayType(described, length)


PROTECTED = Declared(BytesType(None, protected=True))


def protected(length: object) -> Described:
    """`Protected[n]`."""
    return Described(BytesType(_length(length, "Protected[n]"), protected=True))


Secret = Form("Secret", lambda inner: Labelled("secret", inner), Declared(None, "secret"))
Public = Form("Public", lambda inner: Labelled("public", inner), Declared(None, "public"))
Const = Form("Const", lambda t: Described(ConstType(t)), Declared(ConstType(object), "public"))
Bytes = Form(
    "Bytes", lambda n: Described(BytesType(_length(n, "Bytes[n]"))), Declared(BytesType(None))
)
Range = Form("Range", _range)
Array = Form("Array", _array)

Secret.explain("""`Secret[T]`: a T that timing must not show, as in `key: Secret[Bytes[32]]`.

No branch, memory address or variable-time instruction depends on it, or on what is computed from
it. Its length is public. A parameter with no label is secret too, when Python or C calls.
""")
Public.explain("""`Public[T]`: a T that timing may show, as in `rounds: Public[int]`.

Code may branch on it and index by it at full speed. On a result, a field or a written buffer it is
checked: a secret that reaches it is a `LeakError`, unless it passes through `ct.declassify`.
""")
Const.explain("""`Const[T]`: a parameter that is known when compiling, as in `rounds: Const[int]`.

Each value gets a build of its own, and must be immutable. It ends up in the code and in the cache,
so never make a key one. `f.bind(rounds=20)` fixes it.
""")
Bytes.explain("""`Bytes[n]`: exactly n bytes, as in `key: Bytes[32]`. For any length, write `bytes`.

A caller passes any contiguous buffer or, if it is secret, a `Protected`. Inside the function it is
like a `bytearray`; writing to it needs a writable buffer. A result comes back as `bytes`.
""")
Range.explain("""`Range[hi]` or `Range[lo, hi]`: an `int` with lo <= x < hi, as in `i: Range[256]`.

It may be of any size, and arithmetic on it is exact. The bounds are checked at the call. They tell
the compiler how wide values are, that an index fits, and how long a loop may run.
""")
Array.explain("""`Array[T, n]`: n items of type T, as in `Array[u32, 16]`. `Array[T]`: any number.

T is an integer type, `Bytes[n]` or another `Array[T, n]`. A caller passes a list, or a buffer of
such items (NumPy, `array`). Slices are views. A result comes back as a list.
""")


def type_of(value: object) -> Type | None:
    """The type that `value` names in code, if it names one."""
    if isinstance(value, Described):
        return value.type
    if not isinstance(value, type) or value in (Fixed, Vec):
        return None
    if value in (int, bool):
        return INT if value is int else BOOL
    if issubclass(value, Fixed | Vec):
        return value.type
    described: Type | None = getattr(value, "_ctpy_type", None)
    return described


def declared(annotation: Any, namespace: Mapping[str, Any] | None = None) -> Declared:
    """What an annotation says. Strings are evaluated in `namespace`."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return declared(eval(annotation, dict(namespace or {})), namespace)
    if isinstance(annotation, Labelled):
        inner = declared(annotation.inner, namespace)
        if inner.label not in (None, annotation.label):
            raise TypeError(f"{annotation!r} is both secret and public")
        return Declared(inner.type, annotation.label)
    if isinstance(annotation, Form):
        if annotation.bare is None:
            raise TypeError(f"{annotation.name} needs a subscript")
        return annotation.bare
    if (described := type_of(annotation)) is not None:
        return Declared(described, "public" if isinstance(described, ConstType) else None)
    if annotation is None or annotation is NoneType:
        return Declared(OptionalType(None))
    if annotation is bytes or annotation is bytearray:
        return Declared(BytesType(None))
    if isinstance(bare := getattr(annotation, "_ctpy_annotation", None), Declared):
        return bare
    if any(annotation is vague for vague in (Any, object, list, tuple, Vec)):
        return Declared()
    if type(annotation).__name__ == "TypeAliasType":
        return declared(annotation.__value__, namespace)
    return _generic(annotation, namespace)


def _filled(annotation: Any, given: Mapping[object, object]) -> object:
    """The value of a generic `type` statement, with its variables replaced."""
    if isinstance(annotation, typing.TypeVar):
        return given.get(annotation, annotation)
    if isinstance(annotation, Labelled):
        return dataclasses.replace(annotation, inner=_filled(annotation.inner, given))
    variables = getattr(annotation, "__parameters__", ())
    return (
        annotation[tuple(given.get(each, each) for each in variables)] if variables else annotation
    )


def _generic(annotation: object, namespace: Mapping[str, Any] | None) -> Declared:
    origin: Any = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if type(origin).__name__ == "TypeAliasType" and len(arguments) == len(origin.__type_params__):
        return declared(
            _filled(origin.__value__, dict(zip(origin.__type_params__, arguments, strict=True))),
            namespace,
        )
    if origin is typing.Annotated:
        return declared(arguments[0], namespace)
    if origin is list and len(arguments) == 1:
        return Declared(ListType(declared(arguments[0], namespace)))
    if origin is tuple and len(arguments) == 2 and arguments[1] is ...:
        return Declared(ListType(declared(arguments[0], namespace), tuple))
    if origin is tuple:
        return Declared(TupleType(tuple(declared(item, namespace) for item in arguments)))
    if origin in (typing.Union, UnionType):
        choices = {declared(item, namespace) for item in arguments if item is not NoneType}
        if len(choices) != 1:
            raise TypeError("the only union is `T | None`")
        (choice,) = choices
        return Declared(OptionalType(choice)) if NoneType in arguments else choice
    raise TypeError(f"{getattr(annotation, '__name__', annotation)} is not a ctpy type")


def spell(described: Type | Declared | None) -> str:
    """A type as a user would write it."""
    match described:
        case Declared(inner, label):
            plain = label is None or isinstance(inner, ConstType)
            return spell(inner) if plain else f"{str(label).title()}[{spell(inner)}]"
        case IntType(lo, hi, python) if python is int and described != INT:
            bounds = [hi + 1] if lo == 0 else [lo, hi + 1]
            return f"Range[{', '.join(map(_spell_number, bounds))}]"
        case IntType(python=python) | StructType(python=python):
            return python.__name__
        case BytesType(None, is_protected):
            return "Protected" if is_protected else "bytes"
        case BytesType(length, is_protected):
            return f"{'Protected' if is_protected else 'Bytes'}[{length}]"
        case VecType(lane, length):
            return f"Vec[{spell(lane)}, {length}]"
        case ArrayType(item, length):
            return f"Array[{spell(item)}{'' if length is None else f', {length}'}]"
        case TupleType(items):
            return f"tuple[{', '.join(map(spell, items))}]"
        case ListType(each, python):
            return f"list[{spell(each)}]" if python is list else f"tuple[{spell(each)}, ...]"
        case OptionalType(present):
            return "None" if present is None else f"{spell(present)} | None"
        case ConstType(value):
            return f"Const[{getattr(value, '__name__', value)}]"
    return "object"


def _spell_number(value: int) -> str:
    if value.bit_length() <= 16:
        return str(value)
    return f"2**{value.bit_length() - 1}" if value > 0 and value.bit_count() == 1 else hex(value)


def parameter_names(code: CodeType) -> list[str]:
    """In the order in which they are written."""
    keywords_end = code.co_argcount + code.co_kwonlyargcount
    names, starred = list(code.co_varnames[:keywords_end]), iter(code.co_varnames[keywords_end:])
    if code.co_flags & _CO_VARARGS:
        names.insert(code.co_argcount, next(starred))
    if code.co_flags & _CO_VARKEYWORDS:
        names.append(next(starred))
    return names


def scope_of(annotations: Mapping[str, object], frames: Iterator[FrameType]) -> dict[str, Any]:
    """The present values of the names in string annotations, from `frames`, innermost first."""
    text = " ".join(a for a in annotations.values() if isinstance(a, str))
    names = set(re.findall(r"[^\W\d]\w*", text))
    scope: dict[str, Any] = {}
    for frame in frames if names else ():
        scope = {name: frame.f_locals[name] for name in names if name in frame.f_locals} | scope
    return scope


def enclosing_frames(code: CodeType) -> Iterator[FrameType]:
    """The running frames whose source encloses `code`, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if any(constant is code for constant in frame.f_code.co_consts):
            code = frame.f_code
            yield frame
        frame = frame.f_back


def remember_scope(function: FunctionType) -> None:
    """Keep the locals that string annotations name, while the defining frame still has them."""
    if scope := scope_of(function.__annotations__, enclosing_frames(function.__code__)):
        function.__dict__.setdefault("_ctpy_scope", {}).update(scope)


def signature_of(function: FunctionType) -> Signature:
    code = function.__code__
    namespace = dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            namespace[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    namespace |= function.__dict__.get("_ctpy_scope", {})

    def read(name: str) -> Declared:
        try:
            return declared(function.__annotations__.get(name, Any), namespace)
        except (TypeError, ValueError, NameError, AttributeError, SyntaxError) as error:
            what = "the result" if name == "return" else f"`{name}`"
            raise UnsupportedError(
                f"the annotation of {what} in {function.__name__}() cannot be used: {error}",
                Position.of(code),
                "Use bool, int, Range, u8 ... i128, Bytes, bytes, Array, a ct.struct or Const.",
            ) from None

    return Signature({name: read(name) for name in parameter_names(code)}, read("return"))
