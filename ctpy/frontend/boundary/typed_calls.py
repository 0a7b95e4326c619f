"""Calls of ctpy functions, whose annotations convert their arguments and their results."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn, cast

from ctpy.frontend.boundary import classification, conversion
from ctpy.frontend.model import captured
from ctpy.frontend.model.rules import caller
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.raising import attempt, evaluate, rethrow
from ctpy.frontend.state.values import Keywords, Object
from ctpy.frontend.syntax import functions, generators
from ctpy.frontend.syntax.generators import Generator
from ctpy.language.types import Declared, ListType
from ctpy.options import BatchOptions
from ctpy.runtime.captures import is_jit

if TYPE_CHECKING:
    from ctpy.function import Function as Compiled


def enter(t: Tracer, frame: Frame, said: Declared) -> Object:
    """Trace a ctpy function whose arguments have been converted."""
    last_return = [t.position]

    def convert(t: Tracer, value: Object) -> Object:
        last_return[0] = t.position
        return conversion.labelled(t, conversion.result(t, value, said), said, None)

    result = generators.enter(t, frame, convert)
    if (
        not isinstance(result, Generator) or result.frame is not frame
    ):  # which `return` is taken must be public too
        position, t.position = t.position, last_return[0]
        conversion.labelled(t, result, said, None)
        t.position = position if t.calls else last_return[0]
    return result


@caller(is_jit)
def _call(
    t: Tracer, compiled: Compiled[object, ...], arguments: list[Object], named: Keywords
) -> Object:
    if isinstance(compiled._options, BatchOptions):
        t.refuse("a batch can be called only from Python or C", "Call its function in a loop.")
    function, signature = compiled.__wrapped__, compiled._signature
    if compiled._constants:
        given, keywords = evaluate(t, lambda: compiled._complete(tuple(arguments), named))
        arguments = [captured.lift(t, x) for x in given]
        named = {name: captured.lift(t, x) for name, x in keywords.items()}
    values, loans = functions.bind(t, function, arguments, named), conversion.Loans()
    spec = functions.node_of(t, function).args
    declared = {name: signature.parameters[name] for name in values}
    for name, value in values.items():
        said = declared[name]
        if spec.vararg and name == spec.vararg.arg:
            items = cast(tuple[Object, ...], value)
            values[name] = tuple(conversion.argument(t, x, said, name, loans) for x in items)
            declared[name] = Declared(ListType(said))
        elif not spec.kwarg or name != spec.kwarg.arg:
            values[name] = conversion.argument(t, value, said, name, loans)
    classified = classification.Call(t)
    values = classified.arguments(values, declared)
    frame = functions.new_frame(
        t, function, values, compiled._options, frozenset(classified.buffers)
    )

    def failing(thrown: Object) -> NoReturn:
        loans.repay()
        rethrow(t, thrown)

    # A handler further out may read the lists that the function has written.
    caught = tuple(cls for each in t.frame.handlers for cls in each.classes) if loans.steps else ()
    result = attempt(t, lambda: enter(t, frame, signature.result), caught, failing)
    loans.repay()
    return classified.result(result, signature.result)
