"""List the places in the source that compute or test a secret, for the report."""

from __future__ import annotations

from ctpy.ir import op
from ctpy.ir.buffers import Storage
from ctpy.ir.nodes import If, Value, note, walk
from ctpy.passes.driver import Analysis, Unit, step


@step(needs=Analysis.LABELS)
def note_secrets(unit: Unit) -> None:
    function = unit.function
    places = [
        (buffer.position, buffer.name)
        for buffer in function.buffers
        if buffer.secret and buffer.kind is Storage.PARAMETER
    ]
    for each in walk(function.body):
        if isinstance(each, If) and each.condition.secret:
            places.append((each.position, each.condition.name))
        elif isinstance(each, Value) and each.secret and not _delivers_a_choice(each):
            places.append((each.position, each.name))
    spans = {position[:4]: (position, name) for position, name in places}.values()
    function.secrets = [note("secret", at, name) for at, name in spans if at.line and at.end >= 0]


def _delivers_a_choice(each: Value) -> bool:
    """The result of whichever `return` was taken. It is stored at the last, which may be public."""
    if each.code is not op.STORE or each.buffer.kind is not Storage.RESULT:
        return False
    return each.arguments[1].code is op.PHI
