"""`ctpy verify`."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ctpy.abi.targets import BEST_FIRST
from ctpy.cli.common import (
    complain,
    entry_points,
    for_target,
)
from ctpy.errors import CompileError

if TYPE_CHECKING:
    from ctpy.verify import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="FILE.py or libNAME.so")
    parser.add_argument("--target", action="append", choices=BEST_FIRST, help="for FILE.py")


def run(arguments: argparse.Namespace) -> int:
    """Compile and verify a file's ctpy functions, or check an exported library."""
    failures = 0
    for path in arguments.files:
        with path.open("rb") as file:
            is_library = file.read(4) == b"\x7fELF" or ".so" in path.suffixes
        if is_library:
            failures += _verify_library(path)
            continue
        for function in entry_points(path).values():
            for target in arguments.target or [None]:
                try:
                    print(for_target(function, target).report(), end="\n\n", flush=True)
                except CompileError as error:
                    complain(error)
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
        print(_headline(verdict))
        for line in _details(verdict):
            print(f"  {_printable(line)}")
    return sum(not verdict.ok for verdict in verdicts)


def _headline(verdict: Verdict) -> str:
    from ctpy.abi.library import level

    entry = verdict.entry
    if not verdict.ok:
        answer = "FAILED"
    elif not all(marker.checked for marker in verdict.markers):
        answer = "no finding, but not fully checked"
    else:
        speculative = entry.spectre and not entry.gates
        answer = f"constant time, {'also' if speculative else 'but not'} under speculation"
    releases = sum(marker.kind == "release" for marker in verdict.markers)
    return (
        f"{_printable(entry.name)} for {level(entry)}: {answer} "
        f"(instructions: {verdict.instructions:,}, releases: {releases})"
    )


def _details(verdict: Verdict) -> Iterator[str]:
    entry = verdict.entry
    unchecked = Counter(marker.kind for marker in verdict.markers if not marker.checked)
    if unchecked:
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(unchecked.items()))
        yield f"markers that could not be checked, and are believed: {counts}"
        yield "exporting the library again with this version of ctpy checks them"
    if public := [s.name for s in entry.slots if s.role == "parameter" and not s.secret]:
        yield f"taken as public: {', '.join(public)}"
    for release in dict.fromkeys(entry.releases):
        detail = f": {release.detail}" if release.detail else ""
        yield f"releases, at line {release.line}: {release.kind}{detail}"
    if verdict.unlisted:
        names = ", ".join(sorted(verdict.unlisted))
        yield f"run on secrets, and not on Intel's data-independent list: {names}"
    for gate in entry.gates:
        version = f"@{gate.version}" if gate.version else ""
        yield f"calls, unchecked here: {gate.symbol}{version} in {gate.library}"
    for finding in verdict.findings:
        yield from str(finding).splitlines()


def _printable(text: str) -> str:
    """A library's note may hold anything, and must not be able to forge a line of the answer."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
