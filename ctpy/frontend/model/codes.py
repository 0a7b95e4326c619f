"""Python's operators. Each one's value is the stem of its special methods' names."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

from ctpy.frontend.state.values import Object


class Binary(enum.Enum):
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "floordiv"
    MOD = "mod"
    POW = "pow"
    AND = "and"
    OR = "or"
    XOR = "xor"
    SHL = "lshift"
    SHR = "rshift"
    TRUEDIV = "truediv"
    MATMUL = "matmul"
    DIVMOD = "divmod"

    __hash__ = object.__hash__  # quicker than an enum's own

    def __init__(self, stem: str) -> None:
        self.function: Callable[[Any, Any], Object] = getattr(operator, f"__{stem}__", divmod)
        self.forward, self.backward, self.in_place = f"__{stem}__", f"__r{stem}__", f"__i{stem}__"

    @functools.cached_property
    def symbol(self) -> str:
        return "+ - * // % ** & | ^ << >> / @ divmod()".split()[list(Binary).index(self)]


class Unary(enum.Enum):
    NEG = "neg"
    POS = "pos"
    INVERT = "invert"
    ABS = "abs"


class Comparison(enum.Enum):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"

    @property
    def reflected(self) -> Comparison:
        """The same test, with its operands exchanged."""
        return Comparison(
            {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}.get(self.value, self.value)
        )
