"""What tests share: the machine's tools, the targets, and the folder of published vectors."""

import ctypes.util
import os
import shutil
from pathlib import Path

import pytest

from ctpy.abi.targets import REQUIRED
from ctpy.specialization import Specialization

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"

_FLAG_NAMES = {"sse4_1": "sse4.1", "sse4_2": "sse4.2", "bmi1": "bmi", "sha_ni": "sha",
               "pclmulqdq": "pclmul"}  # fmt: skip
CPU_FEATURES = frozenset(
    _FLAG_NAMES.get(flag, flag) for flag in Path("/proc/cpuinfo").read_text().split()
)
TARGETS = tuple(REQUIRED)
NATIVE_TARGETS = tuple(name for name in TARGETS if REQUIRED[name] <= CPU_FEATURES)

IS_LONG = bool(os.environ.get("CTPY_TEST_LONG"))
long = pytest.mark.skipif(not IS_LONG, reason="needs CTPY_TEST_LONG=1")


def require(*needs):
    """Skip without these system packages, or fail under CI, which installs them.

    Each is a program ("gcc"), a library ("libsodium") or a header ("sodium.h").
    """
    missing = [need for need in needs if not _installed(need)]
    if missing:
        reason = f"needs {', '.join(missing)}, which .ci/run installs"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def specialization(function):
    """One of its own, which a test may change."""
    return Specialization(
        function.__wrapped__, function._signature, function._options, function._constants
    )


def _installed(need):
    if need.endswith(".h"):
        return Path("/usr/include", need).exists()
    if need.startswith("lib"):
        return ctypes.util.find_library(need.removeprefix("lib").split(".")[0])
    return shutil.which(need)
