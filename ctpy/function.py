"""`ct.jit`, and the object that it makes of a function."""

from __future__ import annotations

import contextvars
import dataclasses
import functools
import inspect
import operator
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Literal, Self, TypedDict, Unpack, overload

from ctpy import compiling, debugging, tracebacks
from ctpy.errors import CompileError, Position, UnsupportedError
from ctpy.language.annotations import remember_scope, signature_of
from ctpy.language.context import interpreting
from ctpy.language.types import ConstType, Signature
from ctpy.options import Adaptive, Options
from ctpy.runtime import forwarding, names, notebook
from ctpy.runtime.interpreter import constant, interpreter, within_py_func
from ctpy.runtime.once import once
from ctpy.specialization import Specialization

if TYPE_CHECKING:
    from typing_extensions import ParamSpec, TypeVar

    from ctpy.calling import Called, Written
    from ctpy.passes.driver import ErrorNumbering
    from ctpy.report import Report

    _R = TypeVar("_R", default=Any)
    _P = ParamSpec("_P", default=...)
    _Rest = ParamSpec("_Rest")
else:
    from typing import Generic as Called
    from typing import ParamSpec, TypeVar

    _R, _P = TypeVar("_R"), ParamSpec("_P")

_Call = Callable[..., Any]
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_OPTIONS = [
    inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
    for field in dataclasses.fields(Options)
]


class Keywords(TypedDict, total=False):
    target: Literal["host", "baseline", "avx2", "avx512"] | str
    spectre: bool | Literal["all"]
    isolation: Literal["stack", "concurrent", "none"] | str
    secret_errors: Literal["refuse", "defer"]
    max_iterations: int | Adaptive | None
    max_depth: int | None
    stride: int
    frozen: bool


def _naming_options(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Show each option in place of `**options`, for `help` and for completion."""
    first = inspect.Parameter(
        function.__code__.co_varnames[0], inspect.Parameter.POSITIONAL_ONLY, default=None
    )
    vars(function)["__signature__"] = inspect.Signature([first, *_OPTIONS])
    return function


@overload
def jit(function: Callable[_P, _R], /, **options: Unpack[Keywords]) -> Function[_R, _P]: ...
@overload
def jit(**options: Unpack[Keywords]) -> Callable[[Callable[_P, _R]], Function[_R, _P]]: ...
@_naming_options
def jit(function: Any = None, /, **options: Any) -> Any:
    """Compile a function to verified constant-time machine code, at its first call.

    Write `@ct.jit`, or `@ct.jit(option=value)`. Each parameter needs a type, such as `Bytes[32]` or
    `u32`, and is secret unless it is marked `Public`. Each option's first value is its default.

    target : "host", "baseline", "avx2" or "avx512"
        The instructions to use. "host" is the best that this CPU has.
    spectre : True, "all" or False
        True protects against Spectre v1, v1.1, v2 and RSB, and "all" against v4 too.
    isolation : "stack", "concurrent" or "none"
        "stack" works on secrets behind a protection key, or else wipes them after the call.
        "concurrent" also blocks signals, and works on copies that other threads cannot reach.
    secret_errors : "refuse" or "defer"
        For an error that a secret may decide: refuse to compile, or run the call to its end and
        then raise `ct.SecretError`.
    max_iterations : None, a number or ct.Adaptive(samples)
        The rounds that a loop runs if a secret decides its length and no bound can be derived.
        A call that needs more than the number raises `ct.SecretError`.
    max_depth : None or a number
        The most calls of one function at a time, in recursion that a secret decides.
    stride : 1, 4 or 64
        How finely, in bytes, an attacker is assumed to see addresses. More makes look-ups at a
        secret index cheaper, and promises less.
    frozen : False or True
        True skips the check, at each call, that the globals and helpers it uses are unchanged.
    """
    chosen = Options().changed(**options)

    def decorate(function: Any) -> Function:
        if isinstance(function, Function):
            return function.with_options(**options)
        if not isinstance(function, FunctionType):
            raise TypeError(f"ct.jit takes a Python function, not {type(function).__name__}")
        remember_scope(function)
        notebook.on_autoreload(Function, Function._become)
        return Function(function, chosen, {})

    return decorate if function is None else decorate(function)


class Function(Called[_R, _P]):
    """A function that runs as machine code. `py_func` is the same function under CPython."""

    # So `__dict__` has only what a plain function's would, and what `once` keeps.
    __slots__ = (
        "__dict__", "__weakref__", "_call", "_changed_options", "_constants", "_derived",
        "_options", "_origin", "_specializations",
    )  # fmt: skip

    _ctpy_function = True
    __wrapped__: Any  # the user's function
    __name__: str
    __qualname__: str

    def __init__(
        self, function: FunctionType, options: Options, constants: dict[str, object]
    ) -> None:
        self._origin: object = function
        self._changed_options: dict[str, Any] = {}  # from those of `_origin`
        self._derived: weakref.WeakSet[Function] = weakref.WeakSet()
        self._define(function, options, constants)

    def _define(
        self, function: FunctionType, options: Options, constants: dict[str, object]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._options, self._constants = options, constants
        self._specializations: dict[Hashable, Specialization] = {}
        self._call: _Call = self._first_call
        if constants:
            whole = self._python_signature()
            left = [each for name, each in whole.parameters.items() if name not in constants]
            self.__signature__ = whole.replace(parameters=left)

    def _become(self, new: Function) -> None:
        """Take on a reloaded definition, as %autoreload makes a plain function do."""
        if new is self:
            return
        for name in ("py_func", "_interpreter", "_signature", "_const_types", "__signature__"):
            vars(self).pop(name, None)
        self._define(new.__wrapped__, new._options, new._constants)
        for each in self._derived:
            options = new._options.changed(**each._changed_options)
            each._become(Function(new.__wrapped__, options, each._constants))

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Written[Callable[Concatenate[Any, _Rest], _R]],
        instance: object,
        owner: type | None = None,
    ) -> Function[_R, _Rest]: ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<ctpy function {names.known_as(self._first_origin())}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: object = sys.modules.get(self.__module__)
        for part in self.__qualname__.split("."):
            found = getattr(found, part, None)
        if found is self:
            return self.__qualname__
        if name := names.importable_name(self):
            import pkgutil  # only here, to keep `import ctpy` quick

            return pkgutil.resolve_name, (name,)
        return _variant, (self._origin, self._options, self._constants)

    @_naming_options
    def with_options(self, **options: Unpack[Keywords]) -> Function[_R, _P]:
        """The same function, with some of the options of `ct.jit` changed. The rest are kept."""
        variant = _variant(self, self._options.changed(**options), self._constants)
        variant._changed_options = dict(options)
        return variant

    @debugging.short_errors
    def bind(self, /, **constants: object) -> Function[_R]:
        """The same function, with these `Const` parameters fixed and gone from its signature."""
        checked = {}
        for name, value in constants.items():
            if name not in self._const_types or name in self._constants:
                raise TypeError(f"{self.__name__}() has no Const parameter `{name}` to bind")
            checked[name] = constant(value, self._const_types[name], f"`{name}`")
        return _variant(self, self._options, self._constants | checked)

    @once
    def py_func(self) -> Callable[..., _R]:
        """The function as CPython runs it, with arguments and results converted. It leaks."""

        @functools.wraps(self.__wrapped__)
        def py_func(*args: Any, **kwargs: Any) -> Any:
            try:
                if interpreting.get() and not within_py_func():
                    return _apart(self._interpret, args, kwargs)
                return self._interpret(args, kwargs)
            except Exception as error:
                tracebacks.hide_boundary(error)
                raise

        vars(py_func)["__signature__"] = inspect.signature(self)
        return py_func

    @once
    def _interpreter(self) -> _Call:
        return interpreter(self.__wrapped__, self._signature, self._options.target)

    def _interpret(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args, kwargs = self._complete(args, kwargs)
        return self._interpreter(*args, **kwargs)

    def _while_interpreting(self, /, *args: Any, **kwargs: Any) -> Any:
        """A call from a `py_func` is interpreted too. One from what interrupted it is not."""
        if within_py_func():
            return self._interpret(args, kwargs)
        return _apart(lambda: self(*args, **kwargs))

    @debugging.short_errors
    def compile(self) -> Self:
        """Compile and verify now, and not at the first call."""
        _ = self._default().build
        return self

    @debugging.short_errors
    def report(self, *, costs: bool = False) -> Report:
        """What was transformed, released and verified.

        With `costs=True` it compiles once more, to give each line's instructions and scans, and
        the size of each integer that is wider than 64 bits.
        """
        from ctpy.report import report_on

        chosen, by_line = self._default(), []
        if costs:
            compiling.require("a report of costs")
            from ctpy import pipeline

            by_line = chosen.compiled(pipeline.costs)
        bound = chosen.adaptive_bound()
        return report_on(self.__wrapped__, self._title(), chosen.build, bound, by_line)

    def _title(self) -> str:
        return names.known_as(self._first_origin())

    def _first_origin(self) -> Function:
        """The function that `ct.jit` made, of which this may be a variant."""
        return self._origin._first_origin() if isinstance(self._origin, Function) else self

    @debugging.short_errors
    def inspect_ir(self) -> str:
        """The linearised program, with each value's label and range. No branch in it is secret."""
        compiling.require("a listing")
        from ctpy import listing, pipeline

        return listing.Text(self._default().compiled(pipeline.ir_text))

    @debugging.short_errors
    def inspect_llvm(self) -> str:
        """What LLVM is given."""
        compiling.require("a listing")
        from ctpy import listing, pipeline

        return listing.Text(self._default().compiled(pipeline.llvm_text))

    @debugging.short_errors
    def inspect_asm(self) -> str:
        """The verified instructions, each run of them under its line of source."""
        compiling.require("a listing")
        from ctpy import listing, pipeline

        chosen = self._default()
        library = chosen.build.library
        # The lines come from this compiler, and a shipped build may come from another.
        same = not chosen.is_shipped or chosen.compiled(pipeline.build).library == library
        return listing.assembly(library, chosen.compiled(pipeline.line_table) if same else [])

    @debugging.short_errors
    def _variants(self, targets: Sequence[str], error_codes: ErrorNumbering | None = None) -> Any:
        """What an exported library holds of this function: a body and a build for each variant."""
        compiling.require("an export")
        from ctpy import pipeline

        bypass = "fenced" if self._options.spectre == "all" else "allowed"
        return self._default().compiled(
            lambda r: pipeline.variants(r, tuple(targets)),
            store_bypass=bypass,
            error_codes=error_codes,
        )

    @once
    def _signature(self) -> Signature:
        return signature_of(self.__wrapped__)

    @once
    def _const_types(self) -> dict[str, ConstType]:
        types = {name: said.type for name, said in self._signature.parameters.items()}
        return {name: kind for name, kind in types.items() if isinstance(kind, ConstType)}

    def _python_signature(self) -> inspect.Signature:
        return inspect.signature(self.__wrapped__, follow_wrapped=False)

    def _complete(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments for `__wrapped__`: these, and the constants that `bind` fixed."""
        if not self._constants:
            return args, kwargs
        given = self.__signature__.bind(*args, **kwargs)
        given.apply_defaults()
        whole = self._python_signature().bind_partial()
        whole.arguments = given.arguments | self._constants
        return whole.args, whole.kwargs

    def _open_parameters(self) -> list[inspect.Parameter]:
        """The parameters that a caller gives."""
        parameters = self._python_signature().parameters.values()
        for parameter in parameters:
            if parameter.kind in _STARRED:
                raise UnsupportedError(
                    f"`*{parameter.name}` is for calls between ctpy functions, not from Python",
                    Position.of(self.__wrapped__.__code__),
                    "Name each parameter, or take an Array.",
                )
        return [each for each in parameters if each.name not in self._constants]

    def _default(self) -> Specialization:
        """The build that needs no arguments to choose it."""
        given = {}
        for parameter in self._open_parameters():
            if (name := parameter.name) in self._const_types:
                if parameter.default is parameter.empty:
                    raise TypeError(f"`{name}` is a Const: use {self.__name__}.bind({name}=...)")
                given[name] = parameter.default
        return self._specialize(given)

    def _specialize(self, given: dict[str, object]) -> Specialization:
        """The build for these values of the open `Const` parameters, as things stand now."""
        key = _identity(tuple(given.values()))
        if key not in self._specializations:  # or else they are values that have passed before
            types = self._const_types
            given = {name: constant(x, types[name], f"`{name}`") for name, x in given.items()}
            key = _identity(tuple(given.values()))
        found = self._specializations.get(key)
        if found is None or not (self._options.frozen or found.captures.unchanged()):
            constants = self._constants | given
            found = Specialization(self.__wrapped__, self._signature, self._options, constants)
            self._specializations[key] = found
        return found

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if interpreting.get():
                return self._while_interpreting(*args, **kwargs)
            if debugging.interpret_everything():
                return debugging.interpret(self.py_func, self._options, args, kwargs)
            return compiling.on_large_stack(self._prepare)(*args, **kwargs)
        except (CompileError, KeyboardInterrupt) as error:
            tracebacks.shorten(error)
            raise
        except Exception as error:
            tracebacks.hide_boundary(error)
            raise

    def _prepare(self) -> _Call:
        """Compile, and make later calls as direct as they can be."""
        parameters, name = self._open_parameters(), self.__qualname__
        if self._const_types.keys() - self._constants.keys():
            return self._prepare_for_constants(parameters)
        chosen = self._specialize({})
        direct = forwarding.direct(name, parameters, chosen.call, self._while_interpreting)
        checks = () if self._options.frozen else chosen.captures.guards
        self._call = forwarding.guarded(
            parameters, checks, native=chosen.call, direct=direct, changed=self._first_call
        )
        return direct

    def _prepare_for_constants(self, parameters: list[inspect.Parameter]) -> _Call:
        """Here any call may compile, and each build has its own captures to check."""
        native, python = self._by_constants(parameters), self._while_interpreting
        direct = forwarding.direct(self.__qualname__, parameters, native, python)
        unchanged, again = _same_defaults(self.__wrapped__), self._first_call

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return (direct if unchanged() else again)(*args, **kwargs)
            except (CompileError, KeyboardInterrupt) as error:
                tracebacks.shorten(error)
                raise
            except Exception as error:
                tracebacks.hide_boundary(error)
                raise

        self._call = call
        return direct

    def _by_constants(self, parameters: list[inspect.Parameter]) -> _Call:
        fixed = {
            each.name: at for at, each in enumerate(parameters) if each.name in self._const_types
        }
        passed = [at for at, each in enumerate(parameters) if each.name not in fixed]

        def dispatch(*values: Any) -> Any:
            chosen = self._specialize({name: values[at] for name, at in fixed.items()})
            return chosen.call(*[values[at] for at in passed])

        return dispatch


if not TYPE_CHECKING:
    # Calling goes straight to the instance's `_call`, with no Python frame between.
    Function.__call__ = Function._call


def _apart(function: _Call, *args: Any) -> Any:
    """Call `function` as if no `py_func` were running."""
    context = contextvars.copy_context()
    context.run(interpreting.set, None)
    return context.run(function, *args)


def _same_defaults(function: FunctionType) -> Callable[[], bool]:
    def defaults() -> list[object]:
        return [function.__defaults__, *(function.__kwdefaults__ or {}).values()]

    def same() -> bool:
        now = defaults()
        return len(now) == len(before) and all(map(operator.is_, now, before))

    before = defaults()
    return same


def _variant(origin: Any, options: Options, constants: dict[str, object]) -> Function[Any, Any]:
    function = origin.__wrapped__ if isinstance(origin, Function) else origin
    variant: Function = Function(function, options, constants)
    variant._origin = origin
    if isinstance(origin, Function):
        origin._derived.add(variant)
    return variant


def _identity(value: object) -> tuple[object, ...]:
    """Equal only for constants that compile alike: 1 is not True, nor 0.0 -0.0."""
    if type(value) is tuple:
        return tuple(map(_identity, value))
    return type(value), value if isinstance(value, int | str | bytes) else id(value)
