"""What this machine can run, as the kernel reports it."""

from __future__ import annotations

import functools
import os
import sys

from ctpy.abi.targets import OPTIONAL, REQUIRED, Target
from ctpy.errors import UnsupportedError

# The kernel's names, where they differ from LLVM's.
_RENAMED = {
    "sse4_1": "sse4.1",
    "sse4_2": "sse4.2",
    "bmi1": "bmi",
    "pclmulqdq": "pclmul",
    "sha_ni": "sha",
}


def check_platform() -> None:
    """Raise unless this is a 64-bit Python on x86-64 Linux."""
    machine = os.uname().machine if hasattr(os, "uname") else "this CPU"
    if (sys.platform, machine) != ("linux", "x86_64") or sys.maxsize < 1 << 32:
        raise UnsupportedError(
            f"ctpy compiles only for x86-64 Linux and a 64-bit Python, not"
            f" {sys.platform} on {machine}",
            fix="`f.py_func` runs anywhere, but it is not constant-time.",
        )


@functools.cache
def host_features() -> frozenset[str]:
    """The features that a target may use and this CPU has, by LLVM's names."""
    check_platform()
    flags = {_RENAMED.get(flag, flag) for flag in _field("/proc/cpuinfo", "flags").split()}
    return (REQUIRED["avx512"] | OPTIONAL["avx512"]) & flags


def host_target() -> Target:
    """The best target that this CPU runs, with every optional feature that it has."""
    features = host_features()
    name = next((name for name in ("avx512", "avx2") if REQUIRED[name] <= features), "baseline")
    return Target(name, OPTIONAL[name] & features)


@functools.cache
def has_ssbd() -> bool:
    """Whether a thread can run without speculative store bypass."""
    check_platform()
    state = _field("/proc/self/status", "Speculation_Store_Bypass")
    return state.startswith("thread ") or state in ("globally mitigated", "not vulnerable")


def _field(path: str, name: str) -> str:
    with open(path, encoding="ascii", errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            if key.strip() == name:
                return value.strip()
    return ""
