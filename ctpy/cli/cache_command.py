"""`ctpy cache`."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import time

from ctpy.cli.common import (
    why_not_entry,
)
from ctpy.cli.discovery import functions_of, label
from ctpy.function import Function
from ctpy.runtime import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear", "warm"), default="show")


def run(arguments: argparse.Namespace) -> int:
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
    package = importlib.import_module("ctpy.primitives")
    listed = pkgutil.walk_packages(package.__path__, "ctpy.primitives.")
    functions = functions_of(importlib.import_module(each.name) for each in listed)
    return {label(function): function for function in functions if not why_not_entry(function)}
