"""Where a secret comes from, in the user's own names, for a refusal to show."""

from __future__ import annotations

import os

from ctpy.analysis.secrecy import Carrier, Control
from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Value

_MOST_NOTES = 6
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def explain(control: Control, carrier: Carrier) -> tuple[str, list[tuple[Position, str]]]:
    """The secret that `carrier` comes from, and the named steps between, latest first."""
    steps: list[tuple[str, Position]] = []
    link: Carrier | None = carrier
    while link:
        last, link = link, control.source.get(link)
        if last.name and not (steps and steps[-1][0] == last.name):
            stored_by = link if isinstance(last, Buffer) and link else last
            position = in_users_code(stored_by.position)
            inside_one_call = (
                position is not stored_by.position and steps[-1:] and steps[-1][1] == position
            )
            if not inside_one_call:
                steps.append((last.name, position))
    origin = f"the secret `{last.name}`" if last.name else "a secret"
    if isinstance(last, Value) and last.code in (op.RANDOM, op.CALL):
        origin = (
            "ct.random_bytes" if last.code is op.RANDOM else "the secret result of a C function"
        )
    notes = list(
        dict.fromkeys(
            (position, f"`{name}` takes it from `{source}`")
            for (name, position), (source, _) in zip(steps, steps[1:], strict=False)
        )
    )
    if len(notes) > _MOST_NOTES:
        notes = notes[: _MOST_NOTES - 2] + notes[-2:]
    return origin, notes


def is_in_ctpy(position: Position) -> bool:
    return position.file.startswith(_PACKAGE)


def in_users_code(position: Position) -> Position:
    """The position itself or, if it is inside ctpy, the call that leads there."""
    while position.caller and is_in_ctpy(position):
        position = position.caller
    return position
