"""Python's built-in functions. Those that make a kind of value are in `objects`, with that kind."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.frontend.model import arithmetic, attribute_access, calls, classes, iteration, operators
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.model.rules import rule
from ctpy.frontend.objects import keys, modular_powers
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.numbers import Integer, boolean, is_number, kind_of, number
from ctpy.frontend.state.raising import attempt, fail, mistyped
from ctpy.frontend.state.values import MISSING, Box, Object, class_of, describe, options_of
from ctpy.ir import op
from ctpy.ir.op import Op


@rule(len, direct=True, splits=0)
def _len(t: Tracer, x: Object, /) -> Integer:
    return number(operators.length(t, x))


@rule(bool, direct=True, splits=0)
def _bool(t: Tracer, x: Object = False, /) -> Integer:
    return boolean(operators.truth(t, x))


@rule(abs, direct=True)
def _abs(t: Tracer, x: Object, /) -> Object:
    return operators.unary(t, Unary.ABS, x)


@rule(divmod, direct=True)
def _divmod(t: Tracer, a: Object, b: Object, /) -> Object:
    return operators.binary(t, Binary.DIVMOD, a, b)


@rule(pow)
def _pow(t: Tracer, base: Object, exp: Object, mod: Object = None) -> Object:
    if mod is None:
        return operators.binary(t, Binary.POW, base, exp)
    if all(map(is_number, (base, exp, mod))):
        return modular_powers.power_modulo(t, base, exp, mod)
    result = calls.special(t, base, "__pow__", exp, mod, lacking="pow() does not take {}")
    own = any(classes.overrides(t, class_of(x), "__rpow__") for x in (exp, mod) if not is_number(x))
    if own or any(option is NotImplemented for _, option in options_of(result)):
        t.refuse("`pow` with a modulus does not compile for these types")
    return result


@rule(round)
def _round(t: Tracer, number: Object, ndigits: Object = None) -> Object:
    if is_number(number) and ndigits is None:
        return calls.call(t, int, [number])
    given = [] if ndigits is None else [ndigits]
    return calls.special(t, number, "__round__", *given, lacking="type {} doesn't define __round__")


def _extreme(code: Op, better: Comparison) -> Callable[..., Object]:
    def run(t: Tracer, /, *values: Object, key: Object = None, default: Object = MISSING) -> Object:
        if not values or (len(values) > 1 and default is not MISSING):
            mistyped(t, f"{code}() takes one iterable and a default, or several values")
        best = Box(MISSING)

        def take(held: Object, x: Object) -> Object:
            score = x if key is None else calls.call(t, key, [x])
            if not isinstance(held, tuple):
                return x, score
            if (
                key is None
                and is_number(x)
                and is_number(held[0])
                and kind_of(x) == kind_of(held[0])
            ):
                pair = arithmetic.scalar(t, held[0]), arithmetic.scalar(t, x)
                return (number(t.apply(code, *pair), kind_of(x)),) * 2
            wins = operators.truth(t, operators.compare(t, better, score, held[1]))
            return tuple(
                arithmetic.choose(t, wins, *pair) for pair in zip((x, score), held, strict=True)
            )

        def finish(held: Object) -> Object:
            if held is MISSING and default is MISSING:
                fail(t, ValueError, f"{code}() arg is an empty sequence")
            return held[0] if isinstance(held, tuple) else default

        iteration.for_each(
            t,
            values[0] if len(values) == 1 else values,
            lambda x: t.heap.set(best, t.options(best.contents, lambda held: take(held, x))),
        )
        return t.options(best.contents, finish)

    return run


rule(min)(_extreme(op.MIN, Comparison.LT))
rule(max)(_extreme(op.MAX, Comparison.GT))


@rule(sum)
def _sum(t: Tracer, iterable: Object, /, start: Object = 0) -> Object:
    it, total = iteration.iterator(t, iterable), Box(start)
    if issubclass(class_of(start), str | bytes | bytearray):
        mistyped(t, f"sum() can't sum {describe(start)}; use join")

    def add(x: Object) -> None:
        if isinstance(x, float | complex):  # which CPython adds with more care
            t.refuse("a sum of floats compiles only for a list that is known when compiling")
        t.heap.set(total, operators.binary(t, Binary.ADD, total.contents, x))

    iteration.consume(t, it, add)
    return total.contents


def _quantifier(decisive: bool) -> Callable[..., Object]:
    def run(t: Tracer, iterable: Object, /) -> Object:
        def search(end: Label) -> bool:
            def test(x: Object) -> None:
                holds = operators.truth(t, x)
                t.divert_if(holds if decisive else t.negate(holds), lambda: t.jump(end, decisive))

            iteration.for_each(t, iterable, test)
            return not decisive

        return t.scope(search)

    return run


rule(all)(_quantifier(False))
rule(any)(_quantifier(True))


@rule(callable, direct=True)
def _callable(t: Tracer, x: Object, /) -> bool:
    return classes.lookup(t, class_of(x), "__call__") is not None


@rule(hash, direct=True)
def _hash(t: Tracer, x: Object, /) -> Object:
    def is_steady(value: object) -> bool:
        if isinstance(value, tuple):
            return all(map(is_steady, value))
        return isinstance(value, int | float) and value == value

    if (key := keys.real(t, x)) is MISSING or not is_steady(key):
        t.refuse("`hash` compiles only for numbers that are known when compiling")
    return hash(key)


def _name(t: Tracer, name: Object) -> str:
    if not isinstance(name, str):
        if not issubclass(class_of(name), str):
            mistyped(t, f"attribute name must be string, not '{describe(name)}'")
        t.refuse("the name of an attribute must be known when compiling")
    return name


@rule(getattr, direct=True, splits=2)
def _getattr(t: Tracer, x: Object, name: Object, default: Object = MISSING, /) -> Object:
    if default is MISSING:
        return attribute_access.get(t, x, _name(t, name))
    return attribute_access.optional(t, x, _name(t, name), default)


@rule(hasattr, direct=True)
def _hasattr(t: Tracer, x: Object, name: Object, /) -> Object:
    known_name = _name(t, name)
    return attempt(
        t,
        lambda: attribute_access.get(t, x, known_name),
        (AttributeError,),
        lambda _: False,
        lambda _: True,
    )


@rule(setattr, direct=True, splits=2)
def _setattr(t: Tracer, x: Object, name: Object, value: Object, /) -> None:
    attribute_access.put(t, x, _name(t, name), value)


@rule(delattr, direct=True)
def _delattr(t: Tracer, x: Object, name: Object, /) -> None:
    attribute_access.put(t, x, _name(t, name), MISSING)


@rule(object, direct=True)
def _object(t: Tracer, /) -> Instance:
    return Instance(object)
