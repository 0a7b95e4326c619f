"""Builds kept on disk, one file each, named by a digest of everything that went into them.

A file is a checksum, a line of JSON and the library. It appears whole or not at all, and is used
only if this user alone can have written it and its checksum covers its name. Whatever goes wrong
here costs a compile and nothing else.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import re
import stat
import sys

from ctpy.build import Build
from ctpy.runtime import records

_DEFAULT_MEGABYTES = 256
_OURS = re.compile(r"[0-9a-f]{64}\.ctpy(\.[0-9a-f]{16})?")
_TOOLS = ("llvmlite", "z3", "iced_x86")


def folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CTPY_CACHE_DIR") or os.path.join(home, "ctpy")


def size_limit() -> int:
    """In bytes. Past it, the builds that were used longest ago are removed."""
    text = os.environ.get("CTPY_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        raise ValueError(f"CTPY_CACHE_MB must be a number of megabytes, not {text!r}")
    return int(float(text) * 1e6)


def key_for(*inputs: object) -> str:
    """The key of a build from `inputs`, whose reprs must be the same in any process."""
    return hashlib.sha256(ascii((_toolchain(), inputs)).encode()).hexdigest()


def fetch(key: str, relocate: records.Relocate = str) -> Build | None:
    try:
        with open(os.open(_path(key), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            private = status.st_uid == os.geteuid() and not status.st_mode & 0o022
            data = file.read() if private and stat.S_ISREG(status.st_mode) else b""
    except OSError:
        return None
    if data[:32] != _checksum(key, data[32:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(_path(key))
    return records.from_bytes(data[32:], relocate)


def keep(key: str, build: Build, relocate: records.Relocate = str) -> None:
    payload = records.to_bytes(build, relocate)
    draft, limit = f"{_path(key)}.{os.urandom(8).hex()}", size_limit()
    try:
        os.makedirs(folder(), 0o700, exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(_checksum(key, payload) + payload)
        os.replace(draft, _path(key))
    except OSError:
        return
    finally:
        _remove(draft)
    total = 0
    for path, status in sorted(entries().items(), key=lambda pair: -pair[1].st_mtime_ns):
        total += status.st_size
        if total > limit:
            _remove(path)


def entries() -> dict[str, os.stat_result]:
    """The cache's files, by path. Anything else in its folder is left alone."""
    found = {}
    with contextlib.suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            if _OURS.fullmatch(entry.name):
                with contextlib.suppress(OSError):
                    found[entry.path] = entry.stat(follow_symlinks=False)
    return found


def clear() -> int:
    """Remove every build, and say how many there were."""
    paths = entries()
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    return len(paths)


def _path(key: str) -> str:
    return os.path.join(folder(), f"{key}.ctpy")


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


@functools.cache
def _toolchain() -> str:
    """A digest of Python's version, ctpy's source and the tools, without importing them."""
    digest = hashlib.sha256(sys.version.encode())
    package = os.path.dirname(os.path.dirname(__file__))
    for parent, _, names in sorted(os.walk(package)):
        suffixes = ".py" if parent.endswith("__pycache__") else (".py", ".pyc")
        for name in sorted(name for name in names if name.endswith(suffixes)):
            with open(os.path.join(parent, name), "rb") as file:
                digest.update(hashlib.sha256(os.fsencode(name) + file.read()).digest())
    # A zip or a frozen program has no files to read, and stands for all that it holds.
    if archive := getattr(__spec__.loader, "archive", None):
        with open(archive, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    for path in (getattr(sys, "frozen", None) and sys.executable, *compiler_tools().values()):
        if path and os.path.isfile(path):
            status = os.stat(path)
            digest.update(f"{status.st_size} {status.st_mtime_ns};".encode())
    return digest.hexdigest()


def compiler_tools() -> dict[str, str | None]:
    """Each package that the compiler needs: its file, or None if it is not installed."""
    found: dict[str, str | None] = dict.fromkeys(_TOOLS)
    for tool in _TOOLS:
        with contextlib.suppress(ImportError):
            if spec := importlib.util.find_spec(tool):
                found[tool] = spec.origin
    return found
