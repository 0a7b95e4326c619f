"""`ct.batch`, and the object that it makes of a ctpy function."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

from ctpy import debugging
from ctpy.function import Function, Keywords
from ctpy.language.arrays import byte_view
from ctpy.language.context import interpreting
from ctpy.options import BatchOptions
from ctpy.runtime.batch import Delivery
from ctpy.runtime.batch.columns import as_list, common_count, count_rows, is_buffer, rows_in
from ctpy.runtime.interpreter import within_py_func
from ctpy.runtime.once import once
from ctpy.runtime.protected import Protected

if TYPE_CHECKING:
    _Base = Function[list[Any], ...]
else:
    _Base = Function


def batch(
    function: Function[Any, ...], shared: Iterable[str] = (), return_exceptions: bool = False
) -> Batch:
    """Run many calls of a ctpy function at once, one to each lane of the vector unit.

    `ct.batch(f, shared=("key",))(key, messages)` is `[f(key, message) for message in messages]`.

    shared : names of parameters
        Each is given once. Any other is a column: a list of what `f` takes or, for a type of fixed
        size, one buffer of rows.
    return_exceptions : False or True
        False raises the exception of the first row that has one. True puts each in its row's
        place, and does the other rows.
    """
    if not isinstance(function, Function) or isinstance(function, Batch):
        kind = "a batch" if isinstance(function, Batch) else type(function).__name__
        raise TypeError(f"ct.batch takes a @ct.jit function, not {kind}")
    if isinstance(shared, str):
        raise TypeError(f'`shared` must be a tuple of names, as in shared=("{shared}",)')
    if type(return_exceptions) is not bool:
        raise TypeError("`return_exceptions` must be True or False")
    names, parameters = set(shared), inspect.signature(function).parameters
    for name in names.difference(parameters):
        raise TypeError(f"{function.__name__}() has no parameter `{name}` to share")
    for name in function._const_types.keys() & parameters.keys() - names:
        if parameters[name].default is inspect.Parameter.empty:
            raise TypeError(f"`{name}` is a Const, so it must be named in `shared`, or bound")
        names.add(name)
    if names == parameters.keys():
        raise TypeError(f"{function.__name__}() needs a parameter that is not shared, for its rows")
    return Batch(function, frozenset(names), return_exceptions)


class Batch(_Base):
    """A ctpy function over many rows. A call gives the list of their results."""

    def __init__(
        self, function: Function[Any, ...], shared: frozenset[str], return_exceptions: bool
    ) -> None:
        self._row_function, self._shared = function, shared
        self._return_exceptions = return_exceptions
        self._sharing_more: dict[frozenset[str], Batch] = {}
        super().__init__(function.__wrapped__, self._batch_options(), function._constants)
        self._origin = function
        function._derived.add(self)

    def _batch_options(self) -> BatchOptions:
        function = self._row_function
        fields = dataclasses.fields(function._options)
        options = {field.name: getattr(function._options, field.name) for field in fields}
        names = self._shared - function._const_types.keys()
        return BatchOptions(**options, shared=tuple(sorted(names)))

    def _become(self, new: Function[Any, ...]) -> None:
        function = self._row_function
        vars(self).pop("_positional", None)
        super()._become(Function(function.__wrapped__, self._batch_options(), function._constants))

    def __repr__(self) -> str:
        return f"<ctpy batch of {self.__qualname__}>"

    def _title(self) -> str:
        return f"batch of {super()._title()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (self._row_function, self._shared, self._return_exceptions)

    def with_options(self, **options: Unpack[Keywords]) -> Batch:
        """The same batch, with some of the options of `ct.jit` changed. The rest are kept."""
        function = self._row_function.with_options(**options)
        return Batch(function, self._shared, self._return_exceptions)

    def bind(self, /, **constants: object) -> Batch:
        """The same batch, with these `Const` parameters fixed and gone from its signature."""
        function = self._row_function.bind(**constants)
        return Batch(function, self._shared.difference(constants), self._return_exceptions)

    @debugging.short_errors
    def into(self, out: object, /, *args: Any, **kwargs: Any) -> list[Exception | None] | None:
        """Write the results, which must have a fixed size, as the rows of the buffer `out`.

        The parts of a tuple lie side by side, and a row that raises is zeros. It gives None or,
        with `return_exceptions=True`, a list that has each row's exception or None.
        """
        return self._run(Delivery(self._return_exceptions, (out,)), args, kwargs)

    @debugging.short_errors
    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        if interpreting.get() and within_py_func():
            return self.py_func(*args, **kwargs)
        if debugging.interpret_everything():
            return debugging.interpret(self.py_func, self._options, args, kwargs)
        return self._run(Delivery(self._return_exceptions), args, kwargs)

    def _run(
        self, delivery: Delivery, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[Any] | None:
        values, shared = self._bound(args, kwargs)
        chosen = self
        if shared != self._shared:
            if shared not in self._sharing_more:
                self._sharing_more[shared] = Batch(self._row_function, shared, False)
            chosen = self._sharing_more[shared]
        constants = {name: values.pop(name) for name in self._const_types if name in values}
        outcome: list[Any] | None = chosen._specialize(constants).call(delivery, *values.values())
        return outcome

    def _bound(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], frozenset[str]]:
        """The arguments, and which are shared. A default that is left as it is serves every row."""
        if not kwargs and args and len(args) == len(self._positional):
            return dict(zip(self._positional, args, strict=True)), self._shared
        bound = inspect.signature(self._row_function).bind(*args, **kwargs)
        columns = bound.arguments.keys() - self._shared
        if not columns:
            raise TypeError(f"the batch of {self.__name__}() needs at least one column")
        bound.apply_defaults()
        return dict(bound.arguments), frozenset(bound.arguments.keys() - columns)

    @once
    def _positional(self) -> list[str]:
        """The names of all the parameters, or none if some must be given by keyword."""
        parameters = self._open_parameters()
        by_keyword = any(each.kind is each.KEYWORD_ONLY for each in parameters)
        return [] if by_keyword else [each.name for each in parameters]

    @once
    def py_func(self) -> Callable[..., list[Any]]:
        """Each row in turn, as CPython runs it. It leaks."""

        @functools.wraps(self._row_function.py_func)
        def py_func(*args: Any, **kwargs: Any) -> list[Any]:
            values, shared = self._bound(args, kwargs)
            given = {name: x for name, x in values.items() if name not in shared}
            bound = inspect.signature(self._row_function).bind_partial()
            bound.arguments.update(values)
            revealed = {
                name: bytearray(x.reveal()) for name, x in given.items() if isinstance(x, Protected)
            }
            columns = {name: self._rows_of(name, x) for name, x in (given | revealed).items()}
            count = common_count({name: len(rows) for name, rows in columns.items()})
            try:
                return [self._interpret_row(bound, columns, row) for row in range(count)]
            finally:
                for name, memory in revealed.items():
                    given[name]._assign(memory)

        return py_func

    def _rows_of(self, name: str, given: object) -> list[Any]:
        said, what = self._signature.parameters[name], f"`{name}`"
        if not is_buffer(given):
            return list(as_list(given, what))
        count = count_rows(given, said, what)
        return rows_in(byte_view(given, what), said.type, count)

    def _interpret_row(
        self, bound: inspect.BoundArguments, columns: dict[str, list[Any]], row: int
    ) -> object:
        bound.arguments.update({name: rows[row] for name, rows in columns.items()})
        try:
            return self._row_function.py_func(*bound.args, **bound.kwargs)
        except Exception as error:
            if not self._return_exceptions:
                raise
            return error
