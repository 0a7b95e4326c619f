"""The compiler's limits. Past one, a refusal names it."""

from __future__ import annotations

from ctpy.errors import Position, UnsupportedError

_PAST = "this is past the"

LIMITS = {
    "integer width": (16_896, "bits"),  # a product of two 8,192-bit numbers, with room for sums
    "unrolling": (65_536, "iterations"),
    "program size": (250_000, "operations"),
    "compile-time evaluation": (1_000_000, "steps"),
    "list length": (65_536, "items"),
    "call depth": (100, "calls"),
    "derived loop bound": (1 << 20, "iterations"),
    "scan": (1 << 20, "bytes"),
    "frame size": (1 << 24, "bytes"),
    "constant size": (1 << 24, "bytes"),
    "vector width": (1024, "bytes"),
}


def limit(name: str) -> int:
    return LIMITS[name][0]


def enforce(name: str, amount: int, position: Position | None, fix: str) -> None:
    most, unit = LIMITS[name]
    if amount > most:
        raise UnsupportedError(f"{_PAST} {name} limit of {most:,} {unit}", position, fix)


def is_past_limit(error: Exception) -> bool:
    """If so, trying another way to compile the same code will not help."""
    return isinstance(error, UnsupportedError) and error.problem.startswith(_PAST)
