"""The tables that say what compiles. `objects`, `library`, `syntax` and `boundary` fill them.

To add a built-in function or method, write a function under `@rule` or `@method`, in the file of
its kind of value. Better still, write it in plain Python, in `plain`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import Keywords, Object
from ctpy.ir.nodes import Value
from ctpy.language.vec import Vec

_Run = TypeVar("_Run", bound=Callable[..., Object])
EVERY = 1 << 30


class Rule(NamedTuple):
    """`run` gets the tracer and then the call's own arguments.

    Unless it is `direct`, CPython is asked first: for the answer if the function is pure and all of
    its arguments are known, and otherwise whether their types make the call a TypeError. A direct
    rule is for what is frequent, and must `decline` what it is unsure of before it has any effect.
    Object other may give MISSING, to have the function's stand-in or its own source traced.
    """

    run: Callable[..., Object]
    direct: bool = False
    splits: int = EVERY  # how many of the first arguments it needs made, and never as a `Choice`
    lazy: bool = False  # it gets text that is yet to be formatted as it is


class Indexing(NamedTuple):
    """How a loop goes through a value without an iterator."""

    length: Callable[[Tracer, Any], Value]
    item: Callable[[Tracer, Any, Value], Object]  # at an index that is in range


class Lifting(Protocol):
    """Makes traced values of what a real container holds."""

    readonly: str  # why they may not be written, if they are captured

    def __call__(self, x: object) -> Object: ...


Caller: TypeAlias = Callable[[Tracer, Any, list[Object], Keywords], Object]
Lifter: TypeAlias = Callable[[Tracer, Any, Lifting], Object]

RULES: dict[object, Rule] = {}
# For a kind of value that is held unlike others of its class: the only methods that it has.
OWN_METHODS: dict[type, dict[str, Rule]] = {}
INDEXING: dict[type, Indexing] = {}
CALLERS: list[tuple[Callable[[Any], bool], Caller]] = []  # for whole families of callables
LIFTERS: dict[type, Lifter] = {}  # by exact type; that of `object` is for every other


def rule(
    *functions: object, direct: bool = False, splits: int = EVERY, lazy: bool = False
) -> Callable[[_Run], _Run]:
    def register(run: _Run) -> _Run:
        RULES.update(dict.fromkeys(functions, Rule(run, direct, splits, lazy)))
        return run

    return register


def members(classes: type | tuple[type, ...], *names: str) -> list[object]:
    """What these classes themselves define under these names."""
    owners = classes if isinstance(classes, tuple) else (classes,)
    return [vars(owner)[name] for owner in owners for name in names if name in vars(owner)]


def method(
    classes: type | tuple[type, ...],
    *names: str,
    direct: bool = False,
    splits: int = EVERY,
    lazy: bool = False,
) -> Callable[[_Run], _Run]:
    return rule(*members(classes, *names), direct=direct, splits=splits, lazy=lazy)


def own_method(kind: type, *names: str, splits: int = EVERY) -> Callable[[_Run], _Run]:
    def register(run: _Run) -> _Run:
        OWN_METHODS.setdefault(kind, {}).update(dict.fromkeys(names, Rule(run, True, splits)))
        return run

    return register


def caller(recognises: Callable[[Any], bool], general: bool = False) -> Callable[[Caller], Caller]:
    """The rule for a `general` family, such as all classes, is the last to be asked."""

    def register(run: Caller) -> Caller:
        CALLERS.insert(len(CALLERS) if general else 0, (recognises, run))
        return run

    return register


def lifter(*classes: type) -> Callable[[_Run], _Run]:
    def register(run: _Run) -> _Run:
        LIFTERS.update(dict.fromkeys(classes, run))
        return run

    return register


def indexing_of(x: Object) -> Indexing | None:
    return INDEXING.get(Vec if isinstance(x, Vec) else type(x))
