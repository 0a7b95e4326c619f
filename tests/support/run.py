"""Run a function on any target: on this CPU where it can, and otherwise under Bochs."""

import copy
import struct
from dataclasses import dataclass, field

from ctpy.abi.targets import OPTIONAL, Target
from tests.support import CPU_FEATURES, NATIVE_TARGETS, bochs, require
from tests.support.frames import Body

_CALLS_A_BOOT = 3000


@dataclass
class Outcome:
    """What a call returned or raised, and its arguments afterwards."""

    result: object
    error: type | None
    arguments: list
    message: str = field(default="", compare=False)


def outcome_of(function, arguments):
    """Call `function` on a copy of `arguments`."""
    arguments = copy.deepcopy(arguments)
    try:
        result, error, message = function(*arguments), None, ""
    except Exception as raised:
        result, error, message = None, type(raised), str(raised)
    return Outcome(_plain(result), error, [_plain(each) for each in arguments], message)


def _plain(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    if hasattr(value, "_ctpy_type"):
        return {each.name: _plain(getattr(value, each.name)) for each in value._ctpy_type.fields}
    if isinstance(value, int | None):
        return value
    return value.tolist() if hasattr(value, "tolist") else bytes(value)


def run_on(target, function, calls):
    """The outcome of each of `calls`, which are tuples of positional arguments.

    `target` is a name, or a `Target` to choose the optional features too. A name that this CPU
    lacks gets them all.
    """
    if target in ("host", *NATIVE_TARGETS):
        native = function.with_options(target=target).compile()
    elif isinstance(target, Target) and target.features <= CPU_FEATURES:
        native = Body(function, target).runtime
    else:
        return emulate(target, function, calls)
    return [outcome_of(native, arguments) for arguments in calls]


def emulate(target, function, calls):
    """As `run_on`, but always under Bochs. The arguments must pass Python's own checks."""
    require("bochs", "as")
    body = Body(function, Target(target, OPTIONAL[target]) if isinstance(target, str) else target)
    calls = list(calls)
    return [
        outcome
        for start in range(0, len(calls), _CALLS_A_BOOT)
        for outcome in _boot(body, calls[start : start + _CALLS_A_BOOT])
    ]


def _boot(body, calls):
    for arguments, left in zip(calls, booted(body, list(map(body.contents, calls)))):
        yield outcome_of(lambda *copies, left=left: body.finish(copies, *left), arguments)


def booted(body, calls):
    """Given each call's slots: the status, the frame and the buffers that it leaves."""
    machine = bochs.Machine(len(calls))
    library = bytearray(body.library + bytes(-len(body.library) % bochs.PAGE))
    leave = b"\xb9" + struct.pack("<I", bochs.EXIT) + b"\xff\xe1"  # mov ecx, EXIT; jmp rcx
    library[body.placed.exit : body.placed.exit + len(leave)] = leave
    start = machine.place(bytes(library)) + body.placed.address
    rbp = machine.place(b"\xa5" * body.frame_bytes) + body.below

    laid_out = []
    for contents in calls:
        places = [None if isinstance(each, int) else machine.place(each) for each in contents]
        laid_out.append((contents, places, machine.place(body.head(contents, places))))
    statuses = machine.run(start, rbp, [head for *_, head in laid_out], body.head_bytes)

    for status, (contents, places, head) in zip(statuses, laid_out):
        assert status < bochs.FAULT, f"CPU exception {status - bochs.FAULT} for {contents}"
        after = [place and machine.read(place, len(each)) for each, place in zip(contents, places)]
        yield status, machine.read(head, body.head_bytes), after
