"""Load a verified build, and call it from Python.

`General` serves every signature, and words every error. Where it can, a stub in machine code goes
in front of it, and handles the calls that need neither conversion nor complaint.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

from ctpy import tracebacks
from ctpy.abi import sizes
from ctpy.abi.entry import FIRST_FAILURE, MAX_BYTES
from ctpy.abi.status import MEANINGS, Status
from ctpy.abi.symbols import DETAILED_ENTRY, gate_pointer
from ctpy.abi.wrapper import OPEN_KEY, c_words
from ctpy.build import Build
from ctpy.errors import Position, SecretError
from ctpy.language.types import ConstType, Signature
from ctpy.runtime import cpu, failures, pages, results
from ctpy.runtime.arguments import Arguments
from ctpy.runtime.loader import Library, address_of, ffi
from ctpy.runtime.protected import Protected
from ctpy.runtime.slabs import opening
from ctpy.runtime.stub import fast_call

_ERRORS: dict[int, type[Exception]] = {
    Status.LENGTH: MemoryError,
    Status.MEMORY: MemoryError,
    Status.SYSTEM: OSError,
}


class Native(NamedTuple):
    call: Callable[..., Any]  # takes the arguments that are not `Const`, in order
    isolation: str  # "mpk", "wipe" or "none"


def load(build: Build, signature: Signature, classes: Mapping[str, type]) -> Native:
    """`classes` has the structs and exceptions that the build names, by "module:qualname"."""
    general = General(build, signature, classes)
    return Native(fast_call(general), pages.isolation(build.entry.isolation))


class Loaded:
    """A build's entry point, and the exceptions that its statuses stand for."""

    def __init__(self, build: Build, classes: Mapping[str, type]) -> None:
        cpu.resident()
        self.entry, self.layout, self.classes = build.entry, build.layout, classes
        self._causes, self._exception_arguments = build.causes, build.arguments
        self._foreign = [Library(gate.library) for gate in self.entry.gates]
        self.library = Library.from_bytes(build.library)
        self._bind_gates()
        self.function = self.library.function(DETAILED_ENTRY, "int", c_words(self.entry.slots) + 1)

    def _bind_gates(self) -> None:
        """Point each gate at the function that was verified, not at another of the same name."""
        for index, (gate, library) in enumerate(zip(self.entry.gates, self._foreign, strict=True)):
            pointer = self.library.function(gate_pointer(index), "uint64_t *", 0)()
            pointer[0] = library.address(gate.symbol)

    def tidy(self, error: BaseException) -> None:
        """Make an error ready for the caller. Where a secret one may have come from is public."""
        tracebacks.hide_boundary(error)
        if type(error) is SecretError and self._causes:
            error.list_causes([(Position(n.file, n.line), n.detail) for n in self._causes])

    def fail(self, status: int, *details: int) -> NoReturn:
        raise self.error(status, *details)

    def error(self, status: int, *details: int) -> BaseException:
        """What a status stands for."""
        if status < FIRST_FAILURE:
            meaning = MEANINGS[Status(status)]
            return _ERRORS.get(status, RuntimeError)(f"{self.entry.name}(): {meaning}")
        failure = self.entry.failures[status - FIRST_FAILURE]
        module, _, name = failure.exception.partition(":")
        exception = self.classes.get(failure.exception) or operator.attrgetter(name)(
            importlib.import_module(module)
        )
        parts = (
            self._exception_arguments[status - FIRST_FAILURE] if self._exception_arguments else None
        )
        return failures.rebuild(exception, failure.message, parts, details)


class General(Loaded):
    def __init__(self, build: Build, signature: Signature, classes: Mapping[str, type]) -> None:
        super().__init__(build, classes)
        declared = [d for d in signature.parameters.values() if not isinstance(d.type, ConstType)]
        slots = [slot for slot in self.entry.slots if slot.role == "parameter"]
        self.parameters = list(zip(slots, declared, strict=True))
        self.results = [(k, s) for k, s in enumerate(self.entry.slots) if s.role == "result"]
        self._protected = results.protected_slots(self.layout)

    def __call__(self, *values: Any) -> Any:
        if len(values) != len(self.parameters):
            raise TypeError(
                f"{self.entry.name}() takes {len(self.parameters)} arguments, not {len(values)}"
            )
        arguments = Arguments()
        outputs: dict[int, Any] = {}
        try:
            for value, (slot, said) in zip(values, self.parameters, strict=True):
                arguments.add(value, slot, said)
            arguments.check_lists()
            return self._run(arguments, outputs)
        except Exception as error:
            self.tidy(error)
            raise
        finally:
            arguments.close()
            outputs.clear()

    def _run(self, arguments: Arguments, outputs: dict[int, Any]) -> Any:
        words = self.entry.details[1]
        cells = ffi.new("int64_t[]", words + len(self.results) + 1)  # details, then lengths
        base = address_of(cells)
        for cell, (k, slot) in enumerate(self.results, words):
            size = slot.size
            if size is None:
                size = sizes.evaluate(slot.capacity or 0, arguments.measures)
            if size >= MAX_BYTES:
                self.fail(Status.LENGTH)
            outputs[k] = Protected.zeros(size) if k in self._protected else results.Output(size)
            arguments.add_result(outputs[k] if k in self._protected else outputs[k].view)
            arguments.measures.append(size)
            cells[cell] = size if slot.size is not None else size // slot.item
            if slot.size is None:
                arguments.words.append(base + 8 * cell)

        request = base | OPEN_KEY if arguments.cells else base
        with opening(*arguments.cells):
            status = self.function(*arguments.words, request)

        if status == Status.OVERLAP:
            arguments.check_overlap()
        if status == 0 or (
            status >= FIRST_FAILURE and not self.entry.failures[status - FIRST_FAILURE].argument
        ):
            arguments.write_back()
        if status:
            self.fail(status, *cells[0:words])
        arguments.close()
        for cell, (k, slot) in enumerate(self.results, words):
            used = cells[cell] * (slot.item if slot.size is None else 1)
            if k not in self._protected:
                outputs[k] = outputs[k].take(used)
            elif used < len(outputs[k]):
                outputs[k] = outputs[k][:used]
        return results.rebuild(self.layout, outputs, self.classes)
