"""`ctpy info`."""

from __future__ import annotations

import argparse
import sys

import ctpy
from ctpy.runtime import cache, cpu, protected


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(_: argparse.Namespace) -> int:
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
