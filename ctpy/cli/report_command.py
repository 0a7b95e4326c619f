"""`ctpy report`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ctpy.abi.targets import BEST_FIRST
from ctpy.cli.common import (
    BadInput,
    entry_points,
    for_target,
)

_HEAD = """\
<!doctype html>
<meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width">
<title>ctpy report</title>
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.py")
    parser.add_argument("names", nargs="*", metavar="FUNCTION")
    parser.add_argument("--target", choices=BEST_FIRST)
    parser.add_argument(
        "--format", choices=("text", "json", "html", "ir", "llvm", "asm"), default="text"
    )
    parser.add_argument("--costs", action="store_true", help="add what each line costs to a report")


def run(arguments: argparse.Namespace) -> int:
    """Show what was transformed, released and verified, or the compiled code."""
    entries = entry_points(arguments.file)
    for name in arguments.names:
        if name not in entries:
            raise BadInput(f"{arguments.file} has no `{name}`; it has {', '.join(entries)}")
    chosen = [for_target(entries[name], arguments.target) for name in arguments.names or entries]
    reports = (each.report(costs=arguments.costs) for each in chosen)
    if arguments.format == "text":
        print(*reports, sep="\n\n")
    elif arguments.format == "json":
        print(json.dumps([json.loads(each.to_json()) for each in reports], indent=2))
    elif arguments.format == "html":
        body = "<br>\n".join(each.to_html() for each in reports)
        print((_HEAD + body).encode("ascii", "xmlcharrefreplace").decode())
    else:
        print(*(getattr(each, f"inspect_{arguments.format}")() for each in chosen), sep="\n\n")
    return 0
