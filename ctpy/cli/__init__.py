"""The `ctpy` command. It exits with 0, with 1 if code is refused, or with 2 on bad input."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import ctpy
from ctpy.cli import (
    build_command,
    cache_command,
    export_command,
    info_command,
    report_command,
    verify_command,
)
from ctpy.cli.common import BadInput, complain
from ctpy.errors import CompileError
from ctpy.shipping import search

# Each module has `add_arguments` and `run`, whose docstring is the command's help.
_COMMANDS = {
    "build": build_command,
    "export": export_command,
    "verify": verify_command,
    "report": report_command,
    "info": info_command,
    "cache": cache_command,
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with search.ignored():  # what a command reports, it has compiled and verified itself
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except CompileError as error:
        complain(error)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (BadInput, OSError, TypeError, ValueError) as error:
        print(f"ctpy: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ctpy", description=ctpy.__doc__)
    parser.add_argument("--version", action="version", version=f"ctpy {ctpy.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        added = commands.add_parser(name, help=module.run.__doc__, description=module.run.__doc__)
        added.set_defaults(run=module.run)
        module.add_arguments(added)
    return parser
