"""Chooses a CPU instruction for an operation of `ctpy.language.instructions`.

Where the target has none, or the operands do not fit it, the operation's portable definition is
traced instead, and that reports any mistake.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, cast

from ctpy.abi.intrinsics import Intrinsic, best_form
from ctpy.frontend.model.rules import rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Vector, is_vector, number, raw
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import MISSING, Object
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.facts import between
from ctpy.language import instructions as portable
from ctpy.language.fixed import Fixed, i16, i32, u8, u32, u64
from ctpy.language.types import VecType
from ctpy.language.vec import vec_class


class _Signature(NamedTuple):
    intrinsic: Intrinsic
    operands: int  # that are vectors
    lane: type[Fixed] | None  # their lane class, or None for any
    group: int = 1  # lanes that belong together
    immediates: tuple[range, ...] = ()  # what each further argument may be
    result: type[Fixed] | None = None  # the result's lane class, where it differs


_SIGNATURES: dict[object, _Signature] = {
    portable.aes_encrypt_round: _Signature(Intrinsic.AES_ENCRYPT_ROUND, 2, u8, 16),
    portable.aes_encrypt_last: _Signature(Intrinsic.AES_ENCRYPT_LAST, 2, u8, 16),
    portable.aes_decrypt_round: _Signature(Intrinsic.AES_DECRYPT_ROUND, 2, u8, 16),
    portable.aes_decrypt_last: _Signature(Intrinsic.AES_DECRYPT_LAST, 2, u8, 16),
    portable.aes_inverse_mix: _Signature(Intrinsic.AES_INVERSE_MIX, 1, u8, 16),
    portable.clmul: _Signature(Intrinsic.CLMUL, 2, u64, 2, (range(2), range(2))),
    portable.mul52_low: _Signature(Intrinsic.MUL52_LOW, 3, u64),
    portable.mul52_high: _Signature(Intrinsic.MUL52_HIGH, 3, u64),
    portable.mul_round: _Signature(Intrinsic.MUL_ROUND, 2, i16),
    portable.mul_add_pairs: _Signature(Intrinsic.MUL_ADD_PAIRS, 2, i16, 2, result=i32),
    portable.sha256_rounds: _Signature(Intrinsic.SHA256_ROUNDS, 3, u32, 4),
    portable.sha256_message1: _Signature(Intrinsic.SHA256_MESSAGE1, 2, u32, 4),
    portable.sha256_message2: _Signature(Intrinsic.SHA256_MESSAGE2, 2, u32, 4),
    portable.ternary: _Signature(Intrinsic.TERNARY, 3, None, 1, (range(256),)),
    portable.shuffle_bytes: _Signature(Intrinsic.SHUFFLE_BYTES, 2, u8, 16),
    portable.permute: _Signature(Intrinsic.PERMUTE, 2, None),
}


def _native(
    t: Tracer, function: FunctionType, arguments: list[Object], named: dict[str, Object]
) -> Object:
    """The result of this call, or MISSING if the function is to be traced."""
    if function is portable.operands:
        name, lane, group, *values = arguments
        type = _common_type(t, str(name), lane, cast(int, group), *values)
        return vec_class(type), type.size
    if function is portable.sign_bits and len(arguments) == 1 and not named:
        return _sign_bits(t, *arguments)
    signature = _SIGNATURES.get(function)
    if signature is None or named:
        return MISSING
    operands, rest = arguments[: signature.operands], arguments[signature.operands :]
    if len(arguments) != signature.operands + len(signature.immediates):
        return MISSING
    pairs = zip(rest, signature.immediates, strict=True)
    if not all(isinstance(x, int) and int(x) in allowed for x, allowed in pairs):
        return MISSING
    type = _common_type(t, function.__name__, signature.lane, signature.group, *operands)
    intrinsic, asked = signature.intrinsic, t.function.features
    if not best_form(intrinsic, type.size, 8 * type.lane.size, t.target.features, asked):
        return MISSING
    if signature.result:
        type = VecType(signature.result.type, type.size // signature.result.type.size)
    chosen = Instruction(intrinsic, tuple(map(int, cast(list[int], rest))))
    return Vector(t.pure(op.INSTRUCTION, *map(raw, operands), attribute=chosen, vector=type))


def _sign_bits(t: Tracer, x: Object) -> Object:
    if not isinstance(x, Vector) or x.type.length > 64:
        return MISSING
    fact = between(0, (1 << x.type.length) - 1)
    return number(t.pure(op.SIGN_BITS, x.value, fact=fact))


def _common_type(t: Tracer, name: str, lane: Any, group: int, *values: Object) -> VecType:
    types = [value.type if is_vector(value) else None for value in values]
    try:
        return portable.common_type(name, lane, group, types)
    except TypeError as error:
        mistyped(t, str(error))


def _rule_for(function: FunctionType) -> Callable[..., Object]:
    return lambda t, /, *arguments, **named: _native(t, function, list(arguments), named)


for _function in (*_SIGNATURES, portable.operands, portable.sign_bits):
    rule(_function)(_rule_for(cast(FunctionType, _function)))
