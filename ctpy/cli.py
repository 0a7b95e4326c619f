"""The `ctpy` command. It exits with 0, with 1 if code is refused, or with 2 on bad input."""

from __future__ import annotations

import argparse
import importlib
import inspect
import json
import os
import pkgutil
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import ctpy
from ctpy.abi.targets import BEST_FIRST
from ctpy.errors import CompileError
from ctpy.function import Function
from ctpy.language.types import VecType
from ctpy.runtime import cache, cpu, protected


class _BadInput(Exception):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except CompileError as error:
        _complain(error)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (_BadInput, OSError, TypeError, ValueError) as error:
        print(f"ctpy: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ctpy", description=ctpy.__doc__)
    parser.add_argument("--version", action="version", version=f"ctpy {ctpy.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    export = command("export", _export)
    export.add_argument("file", type=Path, metavar="FILE.py")
    export.add_argument("-o", "--output", required=True, metavar="libNAME.so")
    export.add_argument("--target", action="append", choices=BEST_FIRST, help="default: all three")
    verify = command("verify", _verify)
    verify.add_argument("files", type=Path, nargs="+", metavar="FILE", help="FILE.py or libNAME.so")
    verify.add_argument("--target", action="append", choices=BEST_FIRST, help="for FILE.py")
    report = command("report", _report)
    report.add_argument("file", type=Path, metavar="FILE.py")
    report.add_argument("names", nargs="*", metavar="FUNCTION")
    report.add_argument("--target", choices=BEST_FIRST)
    report.add_argument(
        "--format", choices=("text", "json", "html", "ir", "llvm", "asm"), default="text"
    )
    command("info", _info)
    command("cache", _cache).add_argument(
        "action", nargs="?", choices=("show", "clear", "warm"), default="show"
    )
    return parser


def _export(arguments: argparse.Namespace) -> int:
    """Write a file's public ctpy functions as a C library and its header."""
    module = _load(arguments.file)
    listed = getattr(module, "__all__", None)
    functions = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Function)
        and (name in listed if listed is not None else name[0] != "_" and _is_from(module, value))
    }
    if not functions:
        raise _BadInput(f"{arguments.file} has no public ctpy function")
    ctpy.export(functions, arguments.output, targets=arguments.target or BEST_FIRST)
    header = Path(arguments.output).with_suffix(".h")
    print(f"wrote {arguments.output} and {header}: {', '.join(functions)}")
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    """Compile and verify a file's ctpy functions, or check an exported library."""
    failures = 0
    for path in arguments.files:
        with path.open("rb") as file:
            is_library = file.read(4) == b"\x7fELF" or ".so" in path.suffixes
        if is_library:
            failures += _verify_library(path)
            continue
        for function in _entries(path).values():
            for target in arguments.target or [None]:
                try:
                    print(_for_target(function, target).report(), end="\n\n", flush=True)
                except CompileError as error:
                    _complain(error)
                    failures += 1
    return int(failures > 0)


def _verify_library(path: Path) -> int:
    from ctpy.verify import MalformedLibrary, verify_library

    try:
        verdicts = verify_library(path.read_bytes())
    except MalformedLibrary as error:
        print(f"{path}: not a library as ctpy writes them: {error}", file=sys.stderr)
        return 1
    for verdict in verdicts:
        entry = verdict.entry
        level = {"avx512f": "avx512", "avx2": "avx2"}
        target = next((name for key, name in level.items() if key in entry.features), "baseline")
        speculative = entry.spectre and not entry.gates
        covered = f"constant time, {'also' if speculative else 'but not'} under speculation"
        releases = sum(marker.kind == "release" for marker in verdict.markers)
        print(
            f"{entry.name} for {target}: {covered if verdict.ok else 'FAILED'} "
            f"(instructions: {verdict.instructions:,}, releases: {releases})"
        )
        public = [s.name for s in entry.slots if s.role == "parameter" and not s.secret]
        if public:
            print(f"  taken as public: {', '.join(public)}")
        for gate in entry.gates:
            print(f"  calls, unchecked here: {gate.symbol} in {gate.library}")
        for finding in verdict.findings:
            print("  " + str(finding).replace("\n", "\n  "))
    return sum(not verdict.ok for verdict in verdicts)


def _report(arguments: argparse.Namespace) -> int:
    """Show what was transformed, released and verified, or the compiled code."""
    entries = _entries(arguments.file)
    for name in arguments.names:
        if name not in entries:
            raise _BadInput(f"{arguments.file} has no `{name}`; it has {', '.join(entries)}")
    chosen = [_for_target(entries[name], arguments.target) for name in arguments.names or entries]
    if arguments.format == "json":
        print(json.dumps([json.loads(each.report().to_json()) for each in chosen], indent=2))
    elif arguments.format == "html":
        body = "<br>\n".join(each.report().to_html() for each in chosen)
        page = f"<!doctype html>\n<title>ctpy report</title>\n{body}"
        print(page.encode("ascii", "xmlcharrefreplace").decode())
    else:
        method = "report" if arguments.format == "text" else f"inspect_{arguments.format}"
        print(*(getattr(each, method)() for each in chosen), sep="\n\n")
    return 0


def _info(_: argparse.Namespace) -> int:
    """Show what this machine gives."""
    keys = protected.isolation("stack") == "mpk"
    rows = {
        "ctpy": f"{ctpy.__version__}, on Python {sys.version.split()[0]}",
        "target": cpu.host_target().name,
        "CPU features": " ".join(sorted(cpu.host_features())),
        "protection keys": "yes" if keys else "no: frames are wiped, and a Protected uses mprotect",
        "SSBD": "yes" if cpu.has_ssbd() else 'no: spectre="all" uses fences',
        "cache": cache.folder(),
    }
    for title, value in rows.items():
        print(f"{title:17}{value}")
    return 0


def _cache(arguments: argparse.Namespace) -> int:
    """Show or clear the cache of builds, or warm it with the primitives."""
    if arguments.action == "clear":
        print(f"removed {cache.clear()} builds")
    if arguments.action == "warm":
        for name, function in _primitives().items():
            started = time.monotonic()
            function.compile()
            print(f"{time.monotonic() - started:6.1f} s  {name}", flush=True)
    sizes = [status.st_size for status in cache.entries().values()]
    used = f"{sum(sizes) / 1e6:.1f} MB of {cache.size_limit() / 1e6:g} MB"
    print(f"{cache.folder()}: {len(sizes)} builds, {used}")
    return 0


def _primitives() -> dict[str, Function]:
    """Every entry point that the primitives' modules, and the objects in them, hold."""
    package = importlib.import_module("ctpy.primitives")
    found: dict[Function, str] = {}
    for listed in pkgutil.walk_packages(package.__path__, "ctpy.primitives."):
        module = importlib.import_module(listed.name)
        held = sorted(_functions(module, module, depth=2), key=lambda pair: len(pair[0]))
        for name, function in held:
            if function._options.frozen and not _why_not_entry(function):
                found.setdefault(function, f"{listed.name.removeprefix('ctpy.primitives.')}.{name}")
    return {name: function for function, name in found.items()}


def _load(path: Path) -> ModuleType:
    """Run a file as a module, with its folder on the path as for a script."""
    source, file = path.read_bytes(), os.path.abspath(path)
    name = path.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file
    sys.path.insert(0, os.path.dirname(file))
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except CompileError:
        raise
    except (Exception, SystemExit) as error:
        assert error.__traceback__
        lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
        raise _BadInput(f"{path} could not be run\n{''.join(lines).rstrip()}") from None
    return module


def _entries(path: Path) -> dict[str, Function]:
    """The functions of a file that can be compiled alone. The rest are named on stderr."""
    module = _load(path)
    entries = {}
    for name, function in _functions(module, module, depth=1):
        if reason := _why_not_entry(function):
            print(f"{name} is checked only where it is called: {reason}", file=sys.stderr)
        else:
            entries[name] = function
    if not entries:
        raise _BadInput(f"{path} has no ctpy function to compile")
    return entries


def _functions(module: ModuleType, holder: object, depth: int) -> Iterator[tuple[str, Function]]:
    """The ctpy functions that `module` makes, and those in its classes and their instances."""
    for name, value in list(getattr(holder, "__dict__", {}).items()):
        member = value.__func__ if isinstance(value, staticmethod) else value
        home = member if isinstance(member, type) else type(member)
        if isinstance(member, Function):
            if holder is not module or _is_from(module, member):
                yield name, member
        elif depth and home.__module__.startswith((module.__name__, "ctpy.primitives")):
            for inner, function in _functions(module, member, depth - 1):
                yield f"{name}.{inner}", function


def _is_from(module: ModuleType, function: Function) -> bool:
    """Whether `module` made the function, or a variant of it, and did not just import it."""
    home = sys.modules.get(function.__module__, module)
    return home is module or not any(value is function for value in vars(home).values())


def _why_not_entry(function: Function) -> str:
    for name, said in function._signature.parameters.items():
        if said.type is None:
            return f"`{name}` has no type"
        if isinstance(said.type, VecType):
            return f"`{name}` is a Vec"
    if isinstance(function._signature.result.type, VecType):
        return "its result is a Vec"
    for name, parameter in inspect.signature(function).parameters.items():
        if name in function._const_types and parameter.default is parameter.empty:
            return f"`{name}` is a Const with no value"
    return ""


def _for_target(function: Function, target: str | None) -> Function:
    return function.with_options(target=target) if target else function


def _complain(error: CompileError) -> None:
    print(f"{type(error).__name__}: {error}\n", file=sys.stderr, flush=True)
