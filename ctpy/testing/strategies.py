"""Hypothesis strategies drawn from annotations, for `ct.check` and for users' own tests."""

from __future__ import annotations

import inspect
import random
from typing import Any

from ctpy.batching import Batch
from ctpy.function import Function
from ctpy.language.annotations import declared, spell, type_of
from ctpy.language.types import ArrayType, BytesType, ConstType, IntType, StructType, Type
from ctpy.testing import extra

__all__ = ["arguments", "values"]

_LONGEST = 600  # items, where the length is free
_MOST_ROWS = 40  # of a batch
_DRAWN = 256  # a longer buffer is expanded from a seed, as Hypothesis limits an example's size


def values(annotation: object) -> Any:
    """A strategy for what Python may pass for `annotation`. Buffers are writable."""
    return _values(declared(annotation).type, repr(annotation))


def arguments(function: Function, /, **given: Any) -> Any:
    """A strategy for a tuple of `function`'s arguments. A keyword replaces one's strategy.

    For a batch, that is the strategy of a row.
    """
    if not isinstance(function, Function):
        raise TypeError(f"expected a ctpy function, not {type(function).__name__}")
    parameters = inspect.signature(function).parameters
    if isinstance(function, Batch):
        return _columns(function, given)
    if unknown := given.keys() - parameters.keys():
        raise TypeError(f"{function.__name__}() has no parameter `{min(unknown)}`")

    def strategy(parameter: inspect.Parameter) -> Any:
        if parameter.name in given:
            return given[parameter.name]
        described = function._signature.parameters[parameter.name].type
        if isinstance(described, ConstType) and parameter.default is not parameter.empty:
            return _st().just(parameter.default)
        return _values(described, f"`{parameter.name}`")

    return _st().tuples(*map(strategy, parameters.values()))


def _columns(batch: Batch, given: dict[str, Any]) -> Any:
    """Rows, as a batch takes them. A shared argument is the first row's."""
    row, names = arguments(batch._row_function, **given), inspect.signature(batch).parameters

    def transposed(rows: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return tuple(
            rows[0][at] if name in batch._shared else [each[at] for each in rows[1:]]
            for at, name in enumerate(names)
        )

    return _st().lists(row, min_size=1, max_size=_MOST_ROWS + 1).map(transposed)


def _st() -> Any:
    return extra("hypothesis.strategies", "Drawing inputs from annotations")


def _values(described: Type | None, what: str) -> Any:
    st = _st()
    match described:
        case IntType(python=python) if python is bool:
            return st.booleans()
        case IntType(lo, hi):
            near_ends = st.integers(0, min(3, hi - lo)).flatmap(
                lambda step: st.sampled_from([lo + step, hi - step])
            )
            return st.integers(lo, hi) | near_ends | _seeded(described)
        case BytesType(None) | ArrayType(_, None):
            return _lengths().flatmap(lambda length: _values(_sized(described, length), what))
        case BytesType(int(length)):
            runs = st.sampled_from([b"\x00", b"\xff"]).map(lambda byte: bytearray(byte * length))
            if length > _DRAWN:
                return runs | _seeded(described)
            drawn = st.binary(min_size=length, max_size=length).map(bytearray)
            return drawn | runs | _seeded(described)
        case ArrayType(item, int(length)):
            items = _values(item, what)
            if (described.size or 0) > _DRAWN:
                return _seeded(described)
            return st.lists(items, min_size=length, max_size=length) | _seeded(described)
        case StructType(python, fields):
            return st.builds(python, *(_values(field.type, what) for field in fields))
        case ConstType(python) if python is bool:
            return _values(type_of(python), what)
    raise TypeError(f"no inputs can be drawn for {what}, a {spell(described)}; give it a strategy")


def _lengths() -> Any:
    st = _st()
    blocks = [size + step for size in (16, 32, 64, 128, 256, 512) for step in (-1, 0, 1)]
    lengths = st.integers(0, 20) | st.sampled_from(blocks) | st.integers(0, _LONGEST)
    return st.shared(lengths, key="ctpy: buffers often have one length") | lengths


def _sized(described: BytesType | ArrayType, length: int) -> Type:
    if isinstance(described, BytesType):
        return BytesType(length)
    return ArrayType(described.item, length)


def _seeded(described: Type) -> Any:
    """Uniform values, which Hypothesis seldom draws by itself."""
    return _st().integers(0, 1 << 32).map(lambda seed: _uniform(described, random.Random(seed)))


def _uniform(described: Type, source: random.Random) -> Any:
    if isinstance(described, IntType):
        value = source.randint(described.lo, described.hi)
        return bool(value) if described.python is bool else value
    if isinstance(described, ArrayType):
        return [_uniform(described.item, source) for _ in range(described.length or 0)]
    assert isinstance(described, BytesType)
    return bytearray(source.randbytes(described.length or 0))
