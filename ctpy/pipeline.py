"""From a Python function to a verified library: every step, in order."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Literal

from ctpy.abi.entry import Entry, Release
from ctpy.abi.targets import BEST_FIRST, OPTIONAL, Target
from ctpy.analysis.effort import instructions
from ctpy.backend.codegen import object_code
from ctpy.backend.integer_forms import with_integer_forms
from ctpy.backend.linker import body_address, link
from ctpy.backend.llvm import Module
from ctpy.backend.objectfile import Body, read_body, read_lines
from ctpy.build import Build, Note
from ctpy.costs import Costs
from ctpy.errors import CompileError, Position, Reason, UnsupportedError, VerificationError
from ctpy.frontend.tracing import Shortcuts, trace
from ctpy.ir.checker import check
from ctpy.ir.nodes import Function
from ctpy.ir.printer import format_function
from ctpy.language.types import Signature
from ctpy.options import BatchOptions, Options
from ctpy.passes.batch import NoLanes, expect_lengths, loop_over_rows, run_in_lanes
from ctpy.passes.check.confirm_lengths import confirm_lengths, has_secret_guess
from ctpy.passes.check.note_secrets import note_secrets
from ctpy.passes.check.prove_safety import prove_safety
from ctpy.passes.check.refuse_leaks import refuse_leaks
from ctpy.passes.driver import (
    Batching,
    ErrorNumbering,
    Group,
    Observer,
    Pass,
    Source,
    Unit,
    dumping,
)
from ctpy.passes.lanes.loops import run_loops_in_lanes
from ctpy.passes.lower.expand_accesses import expand_accesses
from ctpy.passes.lower.expand_integers import expand_integers
from ctpy.passes.lower.lay_out_frame import lay_out_frame
from ctpy.passes.lower.place_calls import place_calls
from ctpy.passes.lower.save_across_calls import save_across_calls
from ctpy.passes.lower.size_buffers import size_buffers
from ctpy.passes.lower.split_limbs import split_limbs
from ctpy.passes.optimise.batch_lookups import batch_lookups
from ctpy.passes.optimise.decide_inequalities import decide_inequalities
from ctpy.passes.optimise.defer_fills import defer_fills
from ctpy.passes.optimise.elide_copies import elide_copies
from ctpy.passes.optimise.mark_streams import mark_streams
from ctpy.passes.optimise.merge_copies import merge_copies
from ctpy.passes.optimise.merge_exchanges import merge_exchanges
from ctpy.passes.optimise.relax_reductions import has_wide_modulus, relax_reductions
from ctpy.passes.optimise.remove_dead_code import remove_dead_code
from ctpy.passes.optimise.schedule_products import schedule_products
from ctpy.passes.optimise.share_products import share_products
from ctpy.passes.optimise.simplify import simplify
from ctpy.passes.optimise.use_montgomery_form import use_montgomery_form
from ctpy.passes.secure.bound_loops import bound_loops, has_secret_loop
from ctpy.passes.secure.harden import harden
from ctpy.passes.secure.linearise import linearise
from ctpy.passes.secure.wipe_results import wipe_results
from ctpy.report.cost import Cost
from ctpy.verify import Finding, verify_library


@dataclass(frozen=True)
class Request:
    function: FunctionType
    signature: Signature
    options: Options
    constants: dict[str, object]
    target: Target
    store_bypass: Literal["allowed", "ssbd", "fenced"]
    name: str
    error_codes: ErrorNumbering | None = None  # for a batch that is exported


TIDY = (remove_dead_code, decide_inequalities, simplify, remove_dead_code)
_MODULAR = (
    share_products,
    merge_exchanges,
    remove_dead_code,
    use_montgomery_form,
    remove_dead_code,
    relax_reductions,
)

# Until no branch is secret.
FRONT = (
    place_calls,
    *TIDY,
    Group((confirm_lengths, *TIDY), when=has_secret_guess),
    elide_copies,
    *TIDY,
    refuse_leaks,
    prove_safety,
    note_secrets,
    Group(_MODULAR, when=has_wide_modulus),
    Group((bound_loops,), when=has_secret_loop),
    size_buffers,
    wipe_results,
    linearise,
    remove_dead_code,
)

# Until no address is secret.
_ACCESSES = (merge_copies, defer_fills, batch_lookups, expand_accesses)

# Until LLVM can be given it.
_TO_MACHINE = (
    schedule_products,
    expand_integers,
    remove_dead_code,
    save_across_calls,
    mark_streams,
    harden,
    remove_dead_code,
    split_limbs,
    lay_out_frame,
)

BACK = (*_ACCESSES, run_loops_in_lanes, *_TO_MACHINE)

# The two ways to run a batch.
ROW_BY_ROW = (*FRONT, expect_lengths, *_ACCESSES, run_loops_in_lanes, loop_over_rows, *_TO_MACHINE)
IN_LANES = (*FRONT, expect_lengths, run_in_lanes, remove_dead_code, *_TO_MACHINE)
_RAGGED_SHARE = 2 / 3  # of the lanes, that rows of free length are taken to fill


def lower(request: Request, observer: Observer | None = None) -> Function:
    """Every step. A batch goes both ways, and takes the one that does less work for a row."""
    if not isinstance(request.options, BatchOptions):
        return transform(request, (*FRONT, *BACK), observer)
    plain, target = transform(request, ROW_BY_ROW, observer), request.target
    for_lanes = dataclasses.replace(request, target=dataclasses.replace(target, for_lanes=True))
    try:
        function = transform(for_lanes, IN_LANES, observer)
        assert function.rows
        plain.features = function.features = plain.features | function.features
        lanes = function.rows.lanes
        is_ragged = any(each.stride is not None for each in function.rows.columns)
        filled = lanes * (_RAGGED_SHARE if is_ragged else 1)
        if instructions(function, target) >= filled * instructions(plain, target):
            raise NoLanes("lanes would be slower", function.position)
    except NoLanes as refusal:
        reason, position = refusal.reason, refusal.position
    except UnsupportedError as refusal:
        reason, position = f"in lanes, {refusal.problem}", refusal.position or plain.position
    else:
        function.note_transform("lanes", function.position, f"{lanes} rows run together")
        return function
    plain.note_transform("lanes", position, f"rows run one after another: {reason}")
    return plain


def transform(
    request: Request, steps: Sequence[Pass | Group], observer: Observer | None = None
) -> Function:
    """Trace the function, and take it through the steps.

    A refusal may be only for want of what shortcuts lose, so a small function is then tried
    without them.
    """
    shortcuts = Shortcuts()
    try:
        return _transform(request, steps, observer, shortcuts)
    except CompileError as error:
        if not _deserves_another_try(error, shortcuts):
            raise
        refusal = error
    try:
        return _transform(request, steps, observer, Shortcuts(allowed=False))
    except CompileError as again:
        raise (refusal if _is_past_limit(again) else again) from None


def _deserves_another_try(error: CompileError, shortcuts: Shortcuts) -> bool:
    is_small = shortcuts.size <= shortcuts.MOST_WITHOUT
    return shortcuts.taken and is_small and not _is_past_limit(error)


def _is_past_limit(error: CompileError) -> bool:
    return isinstance(error, UnsupportedError) and error.reason is Reason.PAST_LIMIT


def _transform(
    request: Request, steps: Sequence[Pass | Group], observer: Observer | None, shortcuts: Shortcuts
) -> Function:
    options = request.options
    function = trace(
        request.function, request.signature, options, request.constants, request.target, shortcuts
    )
    if not observer and (folder := os.environ.get("CTPY_DUMP_PASSES")):
        observer = dumping(Path(folder, request.name))
    source = Source(request.function, request.signature, request.constants, request.target.name)
    spectre = bool(options.spectre)
    batch = None
    if isinstance(options, BatchOptions):
        batch = Batching(options.shared, request.error_codes)
    unit = Unit(function, source, request.target, options.stride, spectre, observer, TIDY, batch)
    unit.observe("trace")
    unit.run(steps)
    check(function)
    return function


class _Compilation:
    """One request, taken as far as LLVM text."""

    def __init__(
        self, request: Request, debug: bool = False, observer: Observer | None = None
    ) -> None:
        options, spectre = request.options, bool(request.options.spectre)
        function = lower(request, observer)
        frame = function.frame
        assert frame
        # Only what was asked about is used, so that one build serves every CPU that has it.
        target = Target(request.target.name, request.target.extras & function.features)
        if options.stride > 1:
            detail = f"an address may show a secret offset within {options.stride} bytes"
            function.note_release("stride", function.position, detail)
        function.releases = list(_unique(function.releases))
        module = Module(function, target, spectre, request.store_bypass == "fenced", debug)
        self.text, details = module.text(), function.details
        self.request, self.function = request, function
        self.entry = Entry(
            request.name,
            tuple(sorted(target.features)),
            tuple(function.slots),
            tuple(function.failures),
            frame=frame.secret[1],
            secret_locals=frame.secret,
            spectre=spectre,
            store_bypass=request.store_bypass,
            isolation=options.isolation,
            stride=options.stride,
            gates=tuple(module.gates),
            gate_arguments=frame.gate_arguments,
            details=(details.base, (details.size or 0) // 8) if details else (0, 0),
            releases=tuple(Release(r.kind, r.line, r.detail) for r in function.releases),
            zeroed=module.left_to_wrapper,
        )

    def finish(self) -> tuple[Body, Build]:
        body = read_body(object_code(self.text))
        body = dataclasses.replace(body, code=with_integer_forms(body.code))
        entry, function = dataclasses.replace(self.entry, spills=body.spills), self.function
        library = link(body, entry)
        (verdict,) = verify_library(library)
        if not verdict.ok:
            raise _rejection(self.request, verdict.findings[0], body_address(library))
        return body, Build(
            library,
            entry,
            function.layout,
            self.request.target.name,
            tuple(function.releases),
            _unique(function.transforms),
            tuple(function.secrets),
            _unique(function.captures),
            verdict.instructions,
            verdict.ok and all(marker.checked for marker in verdict.markers),
            verdict.unlisted,
            function.adaptive is not None,
            _unique(function.causes),
            tuple(function.arguments)
            if any(each is not None for each in function.arguments)
            else (),
            function.rows,
        )


def build(request: Request) -> Build:
    return _Compilation(request).finish()[1]


def variants(request: Request, target_names: tuple[str, ...]) -> list[tuple[Body, Build]]:
    """For each target, best first: a build for each set of optional features that changes it."""
    found = []
    for name in sorted(set(target_names), key=BEST_FIRST.index):
        builds: dict[frozenset[str], _Compilation] = {}
        pending, seen = [OPTIONAL[name]], set[frozenset[str]]()
        for extras in pending:
            compilation = _Compilation(dataclasses.replace(request, target=Target(name, extras)))
            used = extras & compilation.function.features
            builds.setdefault(used, compilation)
            fewer = {extras - _needing(feature) for feature in used} - seen
            pending += sorted(fewer, key=sorted)
            seen |= fewer
        ordered = sorted(builds, key=lambda used: (-len(used), sorted(used)))
        found += [builds[used].finish() for used in ordered]
    return found


def _needing(feature: str) -> set[str]:
    """No CPU has a wide form without the narrow one, or one of a pair without the other."""
    wide = {"vaes", "vpclmulqdq"}
    return (
        {"aes", "pclmul"} | wide
        if feature in ("aes", "pclmul")
        else wide
        if feature in wide
        else {feature}
    )


def ir_text(request: Request) -> str:
    return format_function(transform(request, FRONT))


def llvm_text(request: Request) -> str:
    return _Compilation(request).text


def line_table(request: Request) -> list[tuple[int, str, int]]:
    """(offset in the body, file, line), from a second compile with debug information."""
    return read_lines(object_code(_Compilation(request, debug=True).text))


def costs(request: Request) -> list[Cost]:
    """What each line costs, from a second compile with debug information."""
    gathered = Costs()

    def observe(step: str, function: Function) -> None:
        if step == size_buffers.name:
            gathered.measure_widths(function)

    compilation = _Compilation(request, debug=True, observer=observe)
    compiled = object_code(compilation.text)
    return gathered.by_line(compilation.function, read_body(compiled).code, read_lines(compiled))


def _unique(notes: list[Note]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(notes))


def _rejection(request: Request, finding: Finding, start: int) -> VerificationError:
    lines = line_table(request)

    def position(address: int) -> Position:
        before = [row for row in lines if row[0] <= address - start and row[2]]
        return Position(*before[-1][1:]) if before else Position.of(request.function.__code__)

    flow = [(position(step.address), step.instruction) for step in reversed(finding.flow)]
    return VerificationError(
        f"`{finding.instruction}` at {finding.address:#x} failed verification: {finding.problem}",
        position(finding.address),
        "This is a fault in ctpy's compiler. Nothing was loaded or cached.",
        flow,
    )
