"""Print the table of docs/packages.md.

python -m tests.published [ENTRY ...]
"""

import dataclasses
import importlib.metadata
import os
import platform
import statistics
import sys
import tempfile
import time

import ctpy as ct
from ctpy.options import Options
from tests.published.entries import ENTRIES


def version(package):
    if package == "CPython":
        return platform.python_version()
    return importlib.metadata.version(package)


def options_needed(function):
    defaults = dataclasses.asdict(Options())
    given = dataclasses.asdict(function._options).items()
    changed = [f"`{name}={value!r}`" for name, value in given if value != defaults[name]]
    return ", ".join(changed).replace("'", '"')


def outcome(entry):
    """The verdict, the compile time and the speed."""
    start = time.process_time()
    try:
        entry.function.compile()
    except ct.CompileError as error:
        return f"refused: {str(error).splitlines()[0]}", "", ""
    seconds = time.process_time() - start
    speed = statistics.median(entry.compare())
    return "compiles", f"{seconds:.1f} s", f"{speed:,.0f}x" if speed >= 10 else f"{speed:.2g}x"


def main(names):
    print("| package | version | entry | options | verdict | compile time | speed |")
    print("|---|---|---|---|---|--:|--:|")
    for name in names or sorted(ENTRIES):
        entry = ENTRIES[name]
        cells = entry.package, version(entry.package), f"`{name}`", options_needed(entry.function)
        print("|", " | ".join([*cells, *outcome(entry)]), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["CTPY_CACHE_DIR"] = empty
        main(sys.argv[1:])
