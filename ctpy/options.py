"""The options of `ct.jit`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, Literal

from ctpy.frozen import frozen

_CHOICES: dict[str, tuple[object, ...]] = {
    "target": ("host", "baseline", "avx2", "avx512"),
    "spectre": (True, "all", False),
    "isolation": ("stack", "concurrent", "none"),
    "secret_errors": ("refuse", "defer"),
    "stride": (1, 4, 64),
    "frozen": (False, True),
}


class Adaptive:
    """A loop bound profiled on sample arguments, and lifted by any call that needs more.

    Each sample is a tuple of arguments, or the one argument itself.
    """

    def __init__(self, samples: Iterable[Any]) -> None:
        self.samples = tuple(each if isinstance(each, tuple) else (each,) for each in samples)
        if not self.samples:
            raise ValueError("ct.Adaptive needs at least one sample")

    def __repr__(self) -> str:
        return f"Adaptive(<{len(self.samples)} samples>)"


@frozen
class Options:
    target: Literal["host", "baseline", "avx2", "avx512"] = "host"
    spectre: bool | Literal["all"] = True
    isolation: Literal["stack", "concurrent", "none"] = "stack"
    secret_errors: Literal["refuse", "defer"] = "refuse"
    max_iterations: int | Adaptive | None = None
    max_depth: int | None = None
    stride: int = 1
    frozen: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if not any(type(value) is type(choice) and value == choice for choice in choices):
                listed = ", ".join(map(repr, choices))
                raise ValueError(f"{name} must be one of {listed}, not {value!r}")
        if not isinstance(self.max_iterations, Adaptive):
            _check_bound("max_iterations", self.max_iterations, 0)
        _check_bound("max_depth", self.max_depth, 1)

    def changed(self, **options: Any) -> Options:
        known = [field.name for field in fields(Options)]
        for name in options:
            if name not in known:
                raise TypeError(f"ct.jit has no option `{name}`; it has {', '.join(known)}")
        return replace(self, **options)


@frozen
class BatchOptions(Options):
    """Those of a function that `ct.batch` runs for many rows."""

    shared: tuple[str, ...] = ()  # the parameters that are given once


def _check_bound(name: str, value: object, least: int) -> None:
    if value is None:
        return
    if type(value) is not int:
        raise TypeError(f"{name} must be an int or None, not {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}")
