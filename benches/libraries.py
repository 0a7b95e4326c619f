"""Build and load the peers, and hold them to the instructions of ctpy's target."""

import ctypes
import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from ctpy.runtime.cpu import host_target

HERE = Path(__file__).parent
BUILDS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ctpy-benches")

# CPUID's bits for AVX-512 F, DQ, IFMA, CD, BW and VL, as OpenSSL and aws-lc are told to hide them.
_HIDE_AVX512 = "~0x0:~0xd0230000"

_target = host_target().name


def target() -> str:
    return _target


def choose_target(name: str) -> None:
    """For ctpy and its peers alike. It has no effect on what this process has already loaded."""
    global _target
    _target = name
    if name != "avx512":
        os.environ["OPENSSL_ia32cap"] = _HIDE_AVX512  # noqa: SIM112


@functools.cache
def compiled(source: str, *flags: str) -> ctypes.CDLL:
    """A C file of this folder, built by gcc and set up."""
    digest = hashlib.sha256((HERE / source).read_bytes() + repr(flags).encode()).hexdigest()
    path = BUILDS / f"{Path(source).stem}-{digest[:16]}.so"
    if not path.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        command = ["gcc", "-shared", "-fPIC", "-O2", HERE / source, *flags, "-o", path]
        subprocess.run(command, check=True)
    library = ctypes.CDLL(str(path))
    if hasattr(library, "set_up"):
        library.set_up(_target == "avx512")
    return library


def _common() -> ctypes.CDLL:
    """OpenSSL and libsodium are conda-forge's, since a system's are often years old.

    libgcrypt is the system's, since conda-forge's runs several times slower.
    """
    prefix = BUILDS / "conda"
    if not prefix.exists():
        packages = ["openssl>=4", "libsodium"]
        command = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run(command + packages, check=True)
    paths = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
    return compiled("peers/common.c", *paths, "-lcrypto", "-lsodium", "-lgcrypt")


def _ipsec_mb() -> ctypes.CDLL:
    return compiled("peers/ipsec_mb.c", "-lIPSec_MB")


def _crates() -> ctypes.CDLL:
    crate, built = BUILDS / "crate", BUILDS / "peers/release/libpeers.so"
    shutil.copytree(HERE / "peers", crate, dirs_exist_ok=True)
    if not built.exists():
        print("Building aws-lc, ring and libjade, once: three minutes.", file=sys.stderr)
    command = ["cargo", "build", "--release", "--quiet", "--target-dir", str(BUILDS / "peers")]
    subprocess.run(command, cwd=crate, check=True)
    library = ctypes.CDLL(str(built))
    library.set_up()
    return library


@functools.cache
def peer_libraries() -> list[ctypes.CDLL]:
    """Those that can be built here. The others are named, with what they need."""
    libraries = []
    for load, needs in (
        (_common, "OpenSSL, libsodium and libgcrypt need micromamba and libgcrypt20-dev"),
        (_ipsec_mb, "ipsec-mb needs Debian's libipsec-mb-dev"),
        (_crates, "aws-lc, ring and libjade need cargo"),
    ):
        try:
            libraries.append(load())
        except (FileNotFoundError, subprocess.CalledProcessError):
            print(f"Left out: {needs}.", file=sys.stderr)
    return libraries


def versions() -> list[str]:
    """Of the C peers. The crates' are in peers/Cargo.toml."""
    found = [library.versions for library in peer_libraries() if hasattr(library, "versions")]
    for function in found:
        function.restype = ctypes.c_char_p
    return [function().decode() for function in found]
