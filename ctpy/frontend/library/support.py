"""What `ctpy.language.stand_ins` lets plain stand-ins ask of the tracer, but for text."""

from __future__ import annotations

from typing import NoReturn

from ctpy.frontend.model import known, operators
from ctpy.frontend.model.rules import rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import prove
from ctpy.frontend.state.values import MISSING, Object
from ctpy.language import stand_ins


@rule(stand_ins.unsupported, direct=True)
def _unsupported(t: Tracer, problem: str, fix: str = "") -> NoReturn:
    t.refuse(problem, fix)


@rule(stand_ins.require, direct=True)
def _require(t: Tracer, condition: Object, problem: str, fix: str = "") -> None:
    prove(t, operators.truth(t, condition), problem, fix)


@rule(stand_ins.is_known, direct=True, splits=0)
def _is_known(t: Tracer, value: Object) -> bool:
    return known.real(value) is not MISSING
