"""`ctpy export`."""

from __future__ import annotations

import argparse
from pathlib import Path

import ctpy
from ctpy.abi.targets import BEST_FIRST
from ctpy.cli.common import (
    BadInput,
    is_from,
    load,
)
from ctpy.function import Function


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.py")
    parser.add_argument("-o", "--output", required=True, metavar="libNAME.so")
    parser.add_argument("--target", action="append", choices=BEST_FIRST, help="default: all three")
    parser.add_argument("--version", metavar="1.4.2", help="gives the SONAME libNAME.so.1")
    parser.add_argument("--pkg-config", action="store_true", help="also write NAME.pc")
    parser.add_argument("--libdir", help="for NAME.pc: where the library will be installed")
    parser.add_argument("--includedir", help="for NAME.pc: where the header will be installed")
    parser.add_argument(
        "--error-number",
        action="append",
        default=[],
        type=error_number,
        metavar="INVALID_TAG=16",
        help="choose the number of an error",
    )


def error_number(text: str) -> tuple[str, int]:
    name, number = text.split("=")
    return name, int(number)


def run(arguments: argparse.Namespace) -> int:
    """Write a file's public ctpy functions as a C library and its header."""
    from ctpy.export import CFunction

    module = load(arguments.file)
    listed = getattr(module, "__all__", None)

    def is_public(name: str, value: Function | CFunction) -> bool:
        if listed is not None:
            return name in listed
        return name[0] != "_" and (isinstance(value, CFunction) or is_from(module, value))

    functions = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Function | CFunction) and is_public(name, value)
    }
    if not functions:
        raise BadInput(f"{arguments.file} has no public ctpy function")
    ctpy.export(
        functions,
        arguments.output,
        targets=arguments.target or BEST_FIRST,
        version=arguments.version,
        pkg_config=arguments.pkg_config,
        libdir=arguments.libdir,
        includedir=arguments.includedir,
        error_numbers=dict(arguments.error_number),
    )
    header = Path(arguments.output).with_suffix(".h")
    print(f"wrote {arguments.output} and {header}: {', '.join(functions)}")
    return 0
