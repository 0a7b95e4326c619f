"""`ct.check`: does the machine code return, write and raise what `py_func` does?"""

from __future__ import annotations

import copy
import inspect
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ctpy import debugging
from ctpy.abi.targets import REQUIRED
from ctpy.errors import CompileError, SecretError
from ctpy.function import Function
from ctpy.language.arrays import ArrayView
from ctpy.language.structs import FieldBytes
from ctpy.runtime import cpu
from ctpy.runtime.captures import Captures
from ctpy.runtime.protected import Protected
from ctpy.testing import extra, strategies


@dataclass(frozen=True, repr=False)
class Agreement:
    """What a passed check covered."""

    name: str
    targets: tuple[str, ...]
    examples: int
    raised: int  # examples on which the function raised, as it should or past a bound

    def __repr__(self) -> str:
        raised = f" ({self.raised} of which raise)" if self.raised else ""
        where = ", ".join(self.targets)
        return f"{self.name} agrees with py_func on {self.examples} inputs{raised}, on {where}"


class _Outcome(NamedTuple):
    raised: type[Exception] | None
    result: Any
    arguments: dict[str, Any]


@debugging.short_errors
def check(function: Function, /, *, examples: int = 200, seed: int = 0, **given: Any) -> Agreement:
    """Compare `function` with its `py_func`, on every target that this CPU runs.

    Inputs are drawn from the annotations; a keyword gives a parameter a Hypothesis strategy of
    your own. A difference is an `AssertionError` that shows the smallest input found.
    """
    hypothesis = extra("hypothesis", "ct.check")
    if debugging.interpret_everything():
        raise RuntimeError("ct.check has no machine code to test while CTPY_INTERPRET is set")
    inputs = strategies.arguments(function, **given)
    comparison = _Comparison(function)
    settings = hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        smallest = hypothesis.find(
            inputs, comparison.difference, settings=settings, random=random.Random(seed)
        )
    except hypothesis.errors.NoSuchExample:
        targets = tuple(comparison.variants)
        return Agreement(function.__name__, targets, comparison.examples, comparison.raised)
    raise AssertionError(comparison.difference(smallest))


class _Comparison:
    def __init__(self, function: Function) -> None:
        self.function, self.signature = function, inspect.signature(function)
        self.variants = {
            name: function.with_options(target=name)
            for name, features in REQUIRED.items()
            if features <= cpu.host_features()
        }
        if function._const_types.keys() <= function._constants.keys():
            for variant in self.variants.values():
                variant.compile()
        reached = [each._options for each in Captures(function).functions]
        self.defers = any(options.secret_errors == "defer" for options in reached)
        self.bounded = any(type(o.max_iterations) is int or o.max_depth for o in reached)
        self.examples = self.raised = 0

    def difference(self, arguments: tuple[Any, ...]) -> str:
        """How the two differ on these arguments, or nothing."""
        self.examples += 1
        for target, variant in self.variants.items():
            wanted, got = self._run(variant.py_func, arguments), self._run(variant, arguments)
            if got.raised is SecretError and (self.bounded or (self.defers and wanted.raised)):
                continue
            if SecretError in _rows(got) and (self.bounded or self.defers):
                wanted, got = self._without_deferred(wanted, got)
            if repr(got) == repr(wanted):
                continue
            if repr(self._run(variant.py_func, arguments)) != repr(wanted):
                raise ValueError(f"{variant.__name__}() is random, so it cannot be compared")
            named = zip(self.signature.parameters, map(_plain, arguments), strict=True)
            call = f"{variant.__name__}({', '.join(f'{k}={v!r}' for k, v in named)})"
            lines = [f"on {target}, {call} differs from its py_func"]
            lines += [f"  py_func  {_told(wanted, got)}", f"  compiled {_told(got, wanted)}"]
            return "\n".join(lines)
        self.raised += got.raised is not None
        return ""

    def _without_deferred(self, wanted: _Outcome, got: _Outcome) -> tuple[_Outcome, _Outcome]:
        """For a batch that returns its exceptions. A deferred one also zeroes what is written."""
        rows = [
            actual if actual is SecretError and (self.bounded or isinstance(own, type)) else own
            for own, actual in zip(_rows(wanted), _rows(got), strict=False)
        ]
        return _Outcome(wanted.raised, rows, {}), got._replace(arguments={})

    def _run(self, call: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
        bound = self.signature.bind_partial()
        bound.arguments.update(
            zip(self.signature.parameters, copy.deepcopy(arguments), strict=True)
        )
        raised, result = None, None
        try:
            result = call(*bound.args, **bound.kwargs)
        except CompileError:
            raise
        except Exception as error:
            raised = type(error)
        after = {name: _plain(value) for name, value in bound.arguments.items()}
        return _Outcome(raised, _plain(result), after)


def _rows(outcome: _Outcome) -> list[Any]:
    return outcome.result if isinstance(outcome.result, list) else []


def _told(outcome: _Outcome, other: _Outcome) -> str:
    said = f"raises {outcome.raised.__name__}" if outcome.raised else f"gives {outcome.result!r}"
    left = [f"{k}={v!r}" for k, v in outcome.arguments.items() if v != other.arguments[k]]
    return f"{said}, and leaves {', '.join(left)}" if left else said


def _plain(value: Any) -> Any:
    """A value whose repr shows all of it."""
    if isinstance(value, Exception):  # of a row
        return type(value)
    if isinstance(value, Protected):
        return bytes(value.reveal())
    if isinstance(value, bytearray | memoryview | FieldBytes):
        return bytes(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, ArrayView) or hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "_ctpy_type"):
        return {field.name: _plain(getattr(value, field.name)) for field in value._ctpy_type.fields}
    return value
