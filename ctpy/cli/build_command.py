"""`ctpy build`."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ctpy import compiling
from ctpy.abi.targets import BEST_FIRST
from ctpy.cli.common import BadInput, complain, load, running, why_not_entry
from ctpy.cli.discovery import functions_of, label
from ctpy.errors import CompileError, UnsupportedError
from ctpy.function import Function
from ctpy.runtime.names import is_primitive
from ctpy.shipping import bundle
from ctpy.shipping.identity import Identity
from ctpy.specialization import Specialization


class _Job(NamedTuple):
    label: str
    chosen: Specialization
    identity: Identity
    targets: set[str]


class _Done(NamedTuple):
    packed: list[tuple[bundle.Variant, bytes]]
    seconds: float


_jobs: list[_Job] = []  # where the forked workers find them


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="FILE.py, or a package's folder")
    parser.add_argument("--target", action="append", choices=BEST_FIRST, help="default: all three")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a build is out of date"
    )


def run(arguments: argparse.Namespace) -> int:
    """Compile a module's or a package's ctpy functions into __ctpy__, to ship with it."""
    if not arguments.check:
        compiling.require("ctpy build")
    file, modules = _import(arguments.path)
    _jobs[:] = _plan(functions_of(modules), arguments.target or BEST_FIRST)
    if not _jobs:
        raise BadInput(f"{arguments.path} has no ctpy function to compile")
    output = Path(bundle.path_for(str(file)))
    return _check(output) if arguments.check else _build(output)


def _import(path: Path) -> tuple[Path, list[ModuleType]]:
    """The file that the builds go with, and the modules that they are for."""
    file = Path(os.path.abspath(path / "__init__.py" if path.is_dir() else path))
    if path.is_dir() and not file.exists():
        raise BadInput(f"{path} has no __init__.py: name a package's folder, or a module's file")
    file.stat()
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    if root == file.parent:
        return file, [load(path)]
    sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    inside = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else []
    importable = (
        each
        for each in inside
        if all(map(str.isidentifier, each.relative_to(file.parent).with_suffix("").parts))
        and each.stem != "__main__"  # importing it would run the program
    )
    return file, [_import_file(each, root) for each in dict.fromkeys([file, *importable])]


def _import_file(file: Path, root: Path) -> ModuleType:
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    with running(file):
        module = importlib.import_module(name)
    if not file.samefile(module.__file__ or root):
        raise BadInput(f"{file} cannot be imported, since `{name}` is {module.__file__}")
    return module


def _plan(functions: Sequence[Function], targets: Sequence[str]) -> Iterator[_Job]:
    """One job for each set of functions that differ only in their target."""
    jobs: dict[tuple[str, ...], _Job] = {}
    for function in functions:
        if reason := why_not_entry(function):
            if not is_primitive(function.__module__):
                print(f"{label(function)} is not built by itself: {reason}", file=sys.stderr)
            continue
        chosen = function._default()
        identity = chosen.identity()
        key = (chosen.name, identity.structure, identity.bytecode)
        job = jobs.setdefault(key, _Job(label(function), chosen, identity, set()))
        job.targets.update(targets if chosen.options.target == "host" else [chosen.options.target])
    yield from sorted(jobs.values(), key=lambda job: job.label)


def _build(output: Path) -> int:
    functions, builds, refused = [], [], False
    workers = min(len(_jobs), len(os.sched_getaffinity(0)))
    sys.stdout.flush()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for job, done in zip(_jobs, pool.map(_compile, range(len(_jobs))), strict=True):
            if isinstance(done, CompileError):
                complain(done)
                refused = True
                continue
            print(f"{done.seconds:6.1f} s  {job.label}: {len(done.packed)} builds", flush=True)
            _warn_of_limits(job)
            digests = (job.identity.structure, job.identity.bytecode, job.identity.source)
            variants = [variant for variant, _ in done.packed]
            functions.append(bundle.Stored(job.chosen.name, *digests, variants))
            builds += [data for _, data in done.packed]
    if refused:
        return 1
    output.parent.mkdir(exist_ok=True)
    draft = output.with_suffix(f".{os.getpid()}")
    try:
        size = draft.write_bytes(bundle.write(functions, builds))
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
    print(f"wrote {os.path.relpath(output)}: {len(functions)} functions, {size / 1e3:,.0f} kB")
    return 0


def _compile(index: int) -> _Done | CompileError:
    from ctpy import pipeline

    _, chosen, identity, targets = _jobs[index]
    started = time.monotonic()
    bypasses = ("ssbd", "fenced") if chosen.options.spectre == "all" else ("allowed",)
    try:
        packed = [
            bundle.pack(build, identity, chosen.classes_named_by(build))
            for bypass in bypasses
            for _, build in chosen.compiled(
                lambda request: pipeline.variants(request, tuple(targets)), store_bypass=bypass
            )
        ]
    except CompileError as error:
        return error
    if chosen.identity().structure != identity.structure:
        return UnsupportedError(
            f"something that {chosen.name}() captures changed while it was compiled",
            fix="Pass it as an argument.",
        )
    return _Done(packed, time.monotonic() - started)


def _warn_of_limits(job: _Job) -> None:
    if job.identity.source is None:
        print(
            f"{job.label} reaches code with no source: only this Python will use it",
            file=sys.stderr,
        )
    for extern in job.identity.externs:
        if os.sep in extern.library:
            print(f"{job.label} will match only where it calls {extern.library}", file=sys.stderr)


def _check(output: Path) -> int:
    """Whether every function has its builds, for this Python and for the others."""
    try:
        stored = bundle.Bundle(output.read_bytes())
        stale = [job.label for job in _jobs if not _is_current(job, stored)]
    except FileNotFoundError:
        problem = "is missing"
    except bundle.Unusable as error:
        problem = str(error)
    else:
        if not stale:
            print(f"{os.path.relpath(output)} is up to date")
            return 0
        problem = f"is out of date for {', '.join(stale)}"
    print(f"{os.path.relpath(output)} {problem}", file=sys.stderr)
    return 1


def _is_current(job: _Job, stored: bundle.Bundle) -> bool:
    built = set()
    for each in stored.named(job.chosen.name):
        if each.matches(job.identity) and each.source == job.identity.source:
            built |= {stored.unpack(variant, job.identity)[0].target for variant in each.variants}
    return built >= job.targets
