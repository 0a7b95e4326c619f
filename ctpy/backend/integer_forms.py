"""Swaps floating-point moves and logic for the integer instructions that do the same.

LLVM takes either for work on integers, but only the integer forms are on Intel's list of
data-independent instructions. A swap is made where it keeps the length, so it costs nothing.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from iced_x86 import Code, Decoder, Encoder, Instruction, OpKind

if TYPE_CHECKING:
    from iced_x86._iced_x86_py import Code as Code_

# By iced's names: for VEX, and then for EVEX, whose masks count lanes of one width.
_TWINS = {
    "VMOVUPS": ("VMOVDQU", "VMOVDQU32"),
    "VMOVUPD": ("VMOVDQU", "VMOVDQU64"),
    "VMOVAPS": ("VMOVDQA", "VMOVDQA32"),
    "VMOVAPD": ("VMOVDQA", "VMOVDQA64"),
    **{
        f"V{name}P{kind}": (f"VP{name}", f"VP{name}{lane}")
        for name in ("AND", "ANDN", "OR", "XOR")
        for kind, lane in ("SD", "DQ")
    },
    **{
        f"VUNPCK{half}P{kind}": (f"VPUNPCK{half}{lanes}",) * 2
        for half in "LH"
        for kind, lanes in (("S", "DQ"), ("D", "QDQ"))
    },
    "VBLENDPS": ("VPBLENDD", ""),
    "VEXTRACTPS": ("VPEXTRD", "VPEXTRD"),
}


def _swaps() -> dict[Code_, Code_]:
    found = {
        Code.VEX_VMOVSS_XMM_M32: Code.VEX_VMOVD_XMM_RM32,
        Code.VEX_VMOVSS_M32_XMM: Code.VEX_VMOVD_RM32_XMM,
    }
    codes = vars(Code)
    for name, code in codes.items():
        if (parts := re.fullmatch(r"(E?)VEX_([A-Z]+)(_.*)", name)) and parts[2] in _TWINS:
            is_evex, mnemonic, operands = parts.groups()
            for_vex, for_evex = _TWINS[mnemonic]
            twin = f"EVEX_{for_evex}{operands}" if is_evex else f"VEX_{for_vex}{operands}"
            if twin in codes:
                found[code] = codes[twin]
    return found


_SWAPS = _swaps()
# These shuffle two registers. Given one register twice, they shuffle as the integer form does.
_SHUFFLES = {
    Code.VEX_VSHUFPS_XMM_XMM_XMMM128_IMM8: Code.VEX_VPSHUFD_XMM_XMMM128_IMM8,
    Code.VEX_VSHUFPS_YMM_YMM_YMMM256_IMM8: Code.VEX_VPSHUFD_YMM_YMMM256_IMM8,
    Code.EVEX_VSHUFPS_XMM_K1Z_XMM_XMMM128B32_IMM8: Code.EVEX_VPSHUFD_XMM_K1Z_XMMM128B32_IMM8,
    Code.EVEX_VSHUFPS_YMM_K1Z_YMM_YMMM256B32_IMM8: Code.EVEX_VPSHUFD_YMM_K1Z_YMMM256B32_IMM8,
    Code.EVEX_VSHUFPS_ZMM_K1Z_ZMM_ZMMM512B32_IMM8: Code.EVEX_VPSHUFD_ZMM_K1Z_ZMMM512B32_IMM8,
}


def with_integer_forms(code: bytes) -> bytes:
    result, encoder = bytearray(code), Encoder(64)
    for instruction in Decoder(64, code):
        if _swap(instruction):
            encoder.encode(instruction, instruction.ip)
            encoded = encoder.take_buffer()
            if len(encoded) == instruction.len:
                result[instruction.ip : instruction.next_ip] = encoded
    return bytes(result)


def _swap(instruction: Instruction) -> bool:
    if instruction.code in _SWAPS:
        instruction.code = _SWAPS[instruction.code]
        return True
    if instruction.code not in _SHUFFLES or instruction.op2_kind != OpKind.REGISTER:
        return False
    if instruction.op1_register != instruction.op2_register:
        return False
    instruction.code, instruction.op2_kind = _SHUFFLES[instruction.code], OpKind.IMMEDIATE8
    return True
