"""Chooses a CPU instruction for an operation of `ctpy.language.instructions`.

Where the target has none, or the operands do not fit it, the operation's portable definition is
traced instead, and that reports any mistake. An intrinsic that the target lacks kills the process,
so a form is chosen only when the target has every feature that it names.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from ctpy.frontend import intrinsics, vectors
from ctpy.frontend.flow import Tracer
from ctpy.frontend.values import Vector, number, raw
from ctpy.ir.facts import between
from ctpy.ir.nodes import Native
from ctpy.language import instructions as portable
from ctpy.language.fixed import i16, i32, u8, u32, u64
from ctpy.language.types import VecType
from ctpy.language.vec import vec_class


class _Form(NamedTuple):
    intrinsic: str  # after "llvm.x86."
    size: int  # of its registers, in bytes
    target: str  # a feature of the lowest target that can have it
    extras: tuple[str, ...] = ()


class _Instruction(NamedTuple):
    lane: Any  # the operands' lane class, or None for any
    group: int  # lanes that belong together
    lane_bits: tuple[int, ...]  # as LLVM types the result, then each operand
    forms: tuple[_Form, ...]  # narrowest first
    result: Any = None  # the result's lane class, where it differs
    immediate: Callable[..., str | None] = lambda *rest: None if rest else ""


def _on_blocks(name: str, feature: str, wide: str) -> tuple[_Form, ...]:
    return (
        _Form(name, 16, "avx2", (feature,)),
        _Form(f"{name}.256", 32, "avx2", (feature, wide)),
        _Form(f"{name}.512", 64, "avx512f", (feature, wide)),
    )


def _aes(name: str) -> _Instruction:
    return _Instruction(u8, 16, (64, 64, 64), _on_blocks(f"aesni.{name}", "aes", "vaes"))


def _sha256(name: str, operands: int) -> _Instruction:
    return _Instruction(u32, 4, (32,) * (operands + 1), (_Form(name, 16, "avx2", ("sha",)),))


def _avx512(name: str, *extras: str) -> tuple[_Form, ...]:
    return tuple(_Form(f"avx512.{name}.{8 * n}", n, "avx512f", extras) for n in (16, 32, 64))


def _widened(narrow: str, level: str, name: str, widest: str) -> tuple[_Form, ...]:
    return (
        _Form(narrow, 16, level),
        _Form(f"avx2.{name}", 32, "avx2"),
        _Form(f"avx512.{widest}.512", 64, "avx512f"),
    )


def _lanes_chosen(*rest: Any) -> str | None:
    known = len(rest) == 2 and all(isinstance(x, int) and x in (0, 1) for x in rest)
    return f"i8 {int(rest[0]) | int(rest[1]) << 4}" if known else None


def _truth_table(*rest: Any) -> str | None:
    known = len(rest) == 1 and isinstance(rest[0], int) and 0 <= rest[0] <= 255
    return f"i32 {int(rest[0])}" if known else None


_INSTRUCTIONS: dict[Any, _Instruction] = {
    portable.aes_encrypt_round: _aes("aesenc"),
    portable.aes_encrypt_last: _aes("aesenclast"),
    portable.aes_decrypt_round: _aes("aesdec"),
    portable.aes_decrypt_last: _aes("aesdeclast"),
    portable.aes_inverse_mix: _Instruction(
        u8, 16, (64, 64), (_Form("aesni.aesimc", 16, "avx2", ("aes",)),)
    ),
    portable.clmul: _Instruction(
        u64, 2, (64,) * 3, _on_blocks("pclmulqdq", "pclmul", "vpclmulqdq"), None, _lanes_chosen
    ),
    portable.mul52_low: _Instruction(u64, 1, (64,) * 4, _avx512("vpmadd52l.uq", "avx512ifma")),
    portable.mul52_high: _Instruction(u64, 1, (64,) * 4, _avx512("vpmadd52h.uq", "avx512ifma")),
    portable.mul_round: _Instruction(
        i16, 1, (16,) * 3, _widened("ssse3.pmul.hr.sw.128", "avx2", "pmul.hr.sw", "pmul.hr.sw")
    ),
    portable.mul_add_pairs: _Instruction(
        i16, 2, (32, 16, 16), _widened("sse2.pmadd.wd", "sse2", "pmadd.wd", "pmaddw.d"), i32
    ),
    portable.sha256_rounds: _sha256("sha256rnds2", 3),
    portable.sha256_message1: _sha256("sha256msg1", 2),
    portable.sha256_message2: _sha256("sha256msg2", 2),
    portable.ternary: _Instruction(None, 1, (32,) * 4, _avx512("pternlog.d"), None, _truth_table),
    portable.shuffle_bytes: _Instruction(
        u8, 16, (8,) * 3, _widened("ssse3.pshuf.b.128", "avx2", "pshuf.b", "pshuf.b")
    ),
}

# A permutation crosses blocks, so its form must be as wide as the vector. By lane bits and lanes:
_PERMUTATIONS = {
    (8, 16): _avx512("permvar.qi", "avx512vbmi")[0],
    (8, 32): _avx512("permvar.qi", "avx512vbmi")[1],
    (8, 64): _avx512("permvar.qi", "avx512vbmi")[2],
    (16, 8): _avx512("permvar.hi")[0],
    (16, 16): _avx512("permvar.hi")[1],
    (16, 32): _avx512("permvar.hi")[2],
    (32, 8): _Form("avx2.permd", 32, "avx2"),
    (32, 16): _avx512("permvar.si")[2],
    (64, 4): _avx512("permvar.di")[1],
    (64, 8): _avx512("permvar.di")[2],
}


def is_portable(function: FunctionType) -> bool:
    return function.__module__.startswith("ctpy.language.")


def native(t: Tracer, function: FunctionType, arguments: list[Any], named: dict[str, Any]) -> Any:
    """The result of this call, or None if the function is to be traced."""
    if function is portable.operands:
        type = _common_type(t, *arguments)
        return vec_class(type), type.size
    if function is portable.sign_bits and len(arguments) == 1 and not named:
        return _sign_bits(t, *arguments)
    instruction = _INSTRUCTIONS.get(function)
    if function is portable.permute and arguments and vectors.is_vector(arguments[0]):
        bits, length = 8 * arguments[0].type.lane.size, arguments[0].type.length
        if form := _PERMUTATIONS.get((bits, length)):
            instruction = _Instruction(None, 1, (bits,) * 3, (form,))
    if instruction is None or named:
        return None
    count = len(instruction.lane_bits) - 1
    immediate = instruction.immediate(*arguments[count:])
    if immediate is None or len(arguments) < count:
        return None
    operands = arguments[:count]
    type = _common_type(t, function.__name__, instruction.lane, instruction.group, *operands)
    form = _best(t, instruction.forms, type.size)
    if form is None:
        return None
    if instruction.result:
        type = VecType(instruction.result.type, type.size // instruction.result.type.size)
    chosen = Native(f"llvm.x86.{form.intrinsic}", form.size, instruction.lane_bits, immediate)
    return Vector(t.pure("native", *map(raw, operands), attribute=chosen, vector=type))


def _sign_bits(t: Tracer, x: Any) -> Any:
    if not isinstance(x, Vector) or x.type.length > 64:
        return None
    fact = between(0, (1 << x.type.length) - 1)
    return number(t.pure("lane", x.value, attribute="signs", fact=fact))


def _common_type(t: Tracer, name: str, lane: Any, group: int, *values: Any) -> VecType:
    types = [value.type if vectors.is_vector(value) else None for value in values]
    try:
        return portable.common_type(name, lane, group, types)
    except TypeError as error:
        t.mistyped(str(error))


def _best(t: Tracer, forms: tuple[_Form, ...], size: int) -> _Form | None:
    """The widest form that the target has and `size` bytes fill; failing that, the narrowest."""
    for form in reversed(forms):
        if (
            (form.size <= size or form is forms[0])
            and form.target in t.target.features
            and all(intrinsics.has(t, feature) for feature in form.extras)
        ):
            return form
    return None
