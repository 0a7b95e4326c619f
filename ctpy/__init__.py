"""Compile Python to x86-64 that is verified to run in constant time."""

from __future__ import annotations

import importlib as _importlib
import sys as _sys
import types as _types
import typing as _typing

from ctpy.compiling import require as _require_compiler
from ctpy.errors import (
    CompileError,
    LeakError,
    SafetyError,
    SecretError,
    UnsupportedError,
    VerificationError,
)
from ctpy.function import jit
from ctpy.language.instructions import (
    aes_decrypt_last,
    aes_decrypt_round,
    aes_encrypt_last,
    aes_encrypt_round,
    aes_inverse_mix,
    clmul,
    mul52_high,
    mul52_low,
    mul_add_pairs,
    mul_round,
    permute,
    sha256_message1,
    sha256_message2,
    sha256_rounds,
    shuffle_bytes,
    sign_bits,
    ternary,
)
from ctpy.language.operations import (
    add_carry,
    bitcast,
    declassify,
    has,
    load,
    mul_low32,
    mul_wide,
    random_bytes,
    rotl,
    rotr,
    select,
    shuffle,
    store,
    sub_borrow,
    unroll,
    vector_bytes,
    zeros,
)
from ctpy.language.structs import struct
from ctpy.options import Adaptive
from ctpy.runtime.protected import Protected

if _typing.TYPE_CHECKING:
    from ctpy import unchecked as _unchecked
    from ctpy.batching import batch
    from ctpy.export import export
    from ctpy.extern import extern, verify
    from ctpy.testing import strategies
    from ctpy.testing.agreement import check
    from ctpy.testing.timing import timing_test

    # A type checker sees through labels, and leaves sizes and ranges to ctpy.
    _T = _typing.TypeVar("_T")
    Secret: _typing.TypeAlias = _typing.Annotated[_T, "secret"]
    Public: _typing.TypeAlias = _typing.Annotated[_T, "public"]
    Const: _typing.TypeAlias = _typing.Annotated[_T, "const"]
    Array = _unchecked.Array
    Bytes = _unchecked.Bytes
    Range = _unchecked.Range
    Vec = _unchecked.Vec
    # An `int` may be passed, stored or returned wherever a fixed type is declared.
    u8: _typing.TypeAlias = int
    u16: _typing.TypeAlias = int
    u32: _typing.TypeAlias = int
    u64: _typing.TypeAlias = int
    u128: _typing.TypeAlias = int
    i8: _typing.TypeAlias = int
    i16: _typing.TypeAlias = int
    i32: _typing.TypeAlias = int
    i64: _typing.TypeAlias = int
    i128: _typing.TypeAlias = int
else:
    from ctpy.language.annotations import Array, Bytes, Const, Public, Range, Secret
    from ctpy.language.fixed import i8, i16, i32, i64, i128, u8, u16, u32, u64, u128
    from ctpy.language.vec import Vec

__version__ = "0.1.0"

__all__ = [
    "Adaptive", "Array", "Bytes", "CompileError", "Const", "LeakError", "Protected", "Public",
    "Range", "SafetyError", "Secret", "SecretError", "UnsupportedError", "Vec", "VerificationError",
    "add_carry", "aes_decrypt_last", "aes_decrypt_round", "aes_encrypt_last", "aes_encrypt_round",
    "aes_inverse_mix", "batch", "bitcast", "check", "clmul", "declassify", "export", "extern",
    "has", "i8", "i16", "i32", "i64", "i128", "jit", "load", "mul52_high", "mul52_low",
    "mul_add_pairs", "mul_low32", "mul_round", "mul_wide", "permute", "random_bytes", "rotl",
    "rotr", "select", "sha256_message1", "sha256_message2", "sha256_rounds", "shuffle",
    "shuffle_bytes", "sign_bits", "store", "strategies", "struct", "sub_borrow", "ternary",
    "timing_test", "u8", "u16", "u32", "u64", "u128", "unroll", "vector_bytes", "verify", "zeros",
]  # fmt: skip

# Imported on first use: the module, and the name in it.
_LAZY = {
    "batch": ("ctpy.batching", "batch"),
    "check": ("ctpy.testing.agreement", "check"),
    "export": ("ctpy.export", "export"),
    "extern": ("ctpy.extern", "extern"),
    "primitives": ("ctpy.primitives", None),
    "strategies": ("ctpy.testing.strategies", None),
    "timing_test": ("ctpy.testing.timing", "timing_test"),
    "verify": ("ctpy.extern", "verify"),
}


class _Package(_types.ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'ctpy' has no attribute {name!r}")
        path, attribute = _LAZY[name]
        try:
            module = _importlib.import_module(path)
        except ModuleNotFoundError as error:
            if error.name != "iced_x86":
                raise
            # Without the compiler, `from ctpy import *` works, and a call says what is missing.
            return lambda *args, **kwargs: _require_compiler(f"ct.{name}")
        vars(self)[name] = getattr(module, attribute) if attribute else module
        return vars(self)[name]

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the submodule `export`, `extern` or `verify` must not hide that function.
        if not (name in __all__ and isinstance(value, _types.ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*__all__, "__version__", "primitives"]


_sys.modules[__name__].__class__ = _Package
