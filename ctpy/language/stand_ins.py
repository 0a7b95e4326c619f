"""Plain Python that the tracer follows in place of a function or class of the standard library.

A stand-in is written in the language, so CPython can run it too, and tests compare it with the
real one. The functions below are all that it may use beyond the language. Each is defined here as
CPython runs it, and the tracer has a rule for it.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import NoReturn, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])
AnyText = TypeVar("AnyText", str, bytes, bytearray)

STAND_INS: dict[object, Callable[..., object]] = {}
_providers: dict[str, str] = {}


def stands_for(*originals: object) -> Callable[[_Function], _Function]:
    """Have the tracer follow this function or class wherever one of the originals is called."""

    def register(stand_in: _Function) -> _Function:
        STAND_INS.update(dict.fromkeys(originals, stand_in))
        return stand_in

    return register


def provide(provider: str, *modules: str) -> None:
    """Name the module that has the stand-ins for these, to be imported when one is needed."""
    _providers.update(dict.fromkeys(modules, provider))


def stand_in_for(original: object, module: str) -> Callable[..., object] | None:
    """`module` is the one that defines the original."""
    if module in _providers:
        importlib.import_module(_providers[module])
    return STAND_INS.get(original)


def unsupported(problem: str, fix: str = "") -> NoReturn:
    """Refuse to compile, wherever tracing gets here. The original may well have an answer."""
    raise NotImplementedError(problem)


def require(condition: object, problem: str, fix: str = "") -> None:
    """Refuse to compile unless the condition is proved to hold."""
    if not condition:
        raise NotImplementedError(problem)


def is_known(value: object) -> bool:
    """Whether all of a value is known when compiling. Either answer must give the same result."""
    return False


def codes(text: str | bytes | bytearray | memoryview) -> bytes:
    """A byte for each character or byte. Text must be Latin-1. It copies only what can change."""
    return text.encode("latin-1") if isinstance(text, str) else bytes(text)


def like(model: AnyText, data: bytes | bytearray) -> AnyText:
    """The reverse of `codes`: a value of the model's class."""
    return data.decode("latin-1") if isinstance(model, str) else type(model)(data)


def all_ascii(data: bytes) -> bytes:
    """`data`, each byte of which the caller has made less than 128. The tracer believes that."""
    assert data.isascii()
    return data


def require_ascii(text: str | bytes | bytearray) -> None:
    """Refuse to compile unless this is shown to be ASCII."""
    require(text.isascii(), "this text may not be ASCII")


def is_known_ascii(text: str | bytes | bytearray) -> bool:
    """Whether the tracer has shown this to be ASCII. Either answer must give the same result."""
    return is_known(text) and text.isascii()
