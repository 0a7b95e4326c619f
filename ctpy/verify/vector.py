"""The model of the vector and mask instructions that are allowed.

Unless a rule below says which bytes go where, each byte of a result depends on every byte of every
source. Floating-point arithmetic, gathers and scatters are not allowed.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from iced_x86 import EncodingKind, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register

from ctpy.verify.memory import Memory
from ctpy.verify.operands import Cell, Operand, Reg, operands, register
from ctpy.verify.state import FLAGS, MASKS, VECTORS, Effect, State, ones

# Patterns over mnemonics, less the leading "v".
_COPY = r"mov(dq[au](8|16|32|64)?|[au]p[sd]|d|q)|lddqu|kmov[bwdq]"
_BYTEWISE = (
    r"p(and|andn|or|xor|ternlog)[dq]?|(and|andn|or|xor)p[sd]|k(and|andn|or|xor|xnor|not)[bwdq]"
)
_LANEWISE = r"p(add|sub|adds|subs|addus|subus|avg|abs|sign|m(in|ax)[su]|mull)[bwdq]|pmulh(u|rs)?w"
_LANEWISE += r"|p(cmpeq|cmpgt|s(ll|rl|ra)v?|ro[lr]v?)[bwdq]"
_MASKED_MOVE = r"pmaskmov[dq]|maskmovp[sd]"
_ROUTED = r"mov(s[sd]|[lh]p[sd]|lhps|hlps)|p(insr|extr)[bwdq]|extractps|(insert|extract)[if]\d.*"
_ROUTED += r"|p?broadcast([bwdq]|s[sd]|[if]\d.*)|punpck[lh](bw|wd|dq|qdq)|unpck[lh]p[sd]"
_ROUTED += r"|pshuf(d|lw|hw)|shufp[sd]|palignr|ps[lr]ldq|pblend[wd]|blendp[sd]|pmov[sz]x[bwd][wdq]"
_MIXING = r"""
    pmul(u?dq) pmadd(wd|ubsw|52[lh]uq) psadbw ph(add|sub)(w|d|sw) phminposuw pack[su]s(wb|dw)
    pshufb perm([bwdq]|p[sd]|ilp[sd]|2[if]128|[it]2([bwdq]|p[sd])) shuf[if](32x4|64x2) align[dq]
    mov(ddup|s[lh]dup) insertps pblendvb blendvp[sd] pblendm[bwdq] blendmp[sd] pmultishiftqb
    pmovmskb movmskp[sd] ptest testp[sd] pcmpu?[bwdq] ptestn?m[bwdq] pmov([bwdq]2m|m2[bwdq])
    pmov(s|us)?(wb|db|dw|qb|qw|qd) p(expand|compress)[dq] (expand|compress)p[sd]
    k(add|shiftl|shiftr|ortest|test)[bwdq] kunpck(bw|wd|dq)
    aes(enc|enclast|dec|declast|imc|keygenassist) pclmulqdq
    sha1(rnds4|nexte|msg[12]) sha256(rnds2|msg[12]) zeroupper zeroall
"""
_ALLOWED = re.compile(
    "v?(" + "|".join([_COPY, _BYTEWISE, _LANEWISE, _MASKED_MOVE, _ROUTED, *_MIXING.split()]) + ")"
)
NAMES = {name.lower() for name in vars(Mnemonic) if _ALLOWED.fullmatch(name.lower())}

# With one register for both sources, these give a constant.
_CANCELS = re.compile(r"p(xor|andn)[dq]?|(xor|andn)p[sd]|p(sub|cmpeq|cmpgt)[bwdq]|kxn?or[bwdq]")
_UPDATES = re.compile("vp(ternlog|erm[it]2|madd52)")
_MOVES_UNDER_MASK = re.compile(_MASKED_MOVE)
_READS_XMM0 = ("pblendvb", "blendvps", "blendvpd", "sha256rnds2")
_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8}


class _Form(NamedTuple):
    name: str
    immediate: int | None
    size: int  # of the result
    sizes: tuple[int, ...]  # of the sources


def model(name: str, instruction: Instruction, memory: Memory) -> Effect:
    """The effect of an instruction."""
    if name in ("vzeroupper", "vzeroall"):
        return _zero(ones(16) if name == "vzeroupper" else 0)
    spelled = operands(instruction, memory, instruction.encoding == EncodingKind.LEGACY)
    immediate = spelled.pop().number & 0xFF if type(spelled[-1]) is Operand else None
    access = InstructionInfoFactory().info(instruction).op0_access
    result = None if access == OpAccess.READ else spelled[0]
    # iced counts merging under a mask as a read, which is handled apart below.
    merges = instruction.has_op_mask and instruction.merging_masking and "blendm" not in name
    updates = access in (OpAccess.READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
    if instruction.encoding == EncodingKind.EVEX:
        updates = bool(_UPDATES.match(name))
    sources = spelled if updates else spelled[1:]
    if name in _READS_XMM0:
        sources = [*sources, register(VECTORS, 16)]
    name = name.removeprefix("v")
    if _CANCELS.fullmatch(name) and spelled[-1] is spelled[-2]:
        sources = []
    elif name.startswith("pternlog") and immediate is not None:
        tests = ((4, 0x0F), (2, 0x33), (1, 0x55))
        used = [(immediate >> shift ^ immediate) & rows for shift, rows in tests]
        sources = [source for source, matters in zip(sources, used, strict=True) if matters]

    mask: Operand | None = None
    if instruction.has_op_mask:
        mask = register(MASKS + instruction.op_mask - Register.K0)
    elif _MOVES_UNDER_MASK.fullmatch(name):
        mask = spelled[1]
    cell = next((operand for operand in spelled if isinstance(operand, Cell)), None)
    ignored = None if cell is result or cell in sources else cell
    merges = merges and isinstance(result, Reg) and result.index < MASKS
    size = result.size if result else 1
    sizes = tuple(source.size for source in sources)
    form = _Form("" if instruction.is_broadcast else name, immediate, size, sizes)
    getters = [source.get for source in sources]
    written, kept = instruction.rflags_written, ~instruction.rflags_modified

    def effect(state: State) -> None:
        if ignored:  # the processor loads it all the same
            ignored.get(state)
        taints = tuple([get(state) for get in getters])
        taint = _transfer(form, taints) if any(taints) else 0
        if mask and mask.get(state):
            taint = -1
            if cell:
                state.alarms.append("secret-mask")
        if result:
            result.put(state, taint | result.get(state) if merges else taint)
        else:
            state.taint[FLAGS] = state.taint[FLAGS] & kept | (written if taint else 0)

    return effect


def _zero(kept: int) -> Effect:
    def effect(state: State) -> None:
        for index in range(VECTORS, VECTORS + 16):
            state.taint[index] &= kept

    return effect


@lru_cache(maxsize=1 << 14)
def _transfer(form: _Form, taints: tuple[int, ...]) -> int:
    """The taint of the result, given those of the sources."""
    name, _, size, sizes = form
    union = 0
    for taint in taints:
        union |= taint
    if re.fullmatch(_COPY, name):
        return union & ones(_BYTES[name[-1]] if re.fullmatch("k?mov.", name) else size)
    if re.fullmatch(_BYTEWISE, name):
        return union
    if re.fullmatch(_LANEWISE, name) and set(sizes) == {size}:
        if len(sizes) == 1 or not re.fullmatch("ps(ll|rl|ra).", name):  # one count for all lanes
            lane = _BYTES[name[-1]]
            return sum(ones(lane) << n for n in range(0, size, lane) if union >> n & ones(lane))
    if re.fullmatch(_ROUTED, name):
        sources = [[t >> n & 1 for n in range(s)] for t, s in zip(taints, sizes, strict=True)]
        return sum(bit << n for n, bit in enumerate(_route(form, sources[0], sources[-1])[:size]))
    return ones(size)


def _route(form: _Form, a: list[int], b: list[int]) -> list[int]:
    """Move bytes as the instruction does. Bytes that the list lacks at its end are zeros."""
    name, size, pick = form.name, form.size, form.immediate or 0
    two = len(form.sizes) == 2
    if name in ("movss", "movsd", "movlps", "movlpd"):
        width = 4 if name == "movss" else 8
        return b[:width] + (a[width:] if two else [])
    if name in ("movhps", "movhpd", "movlhps"):
        return a[:8] + b[:8] if two else a[8:]
    if name == "movhlps":
        return b[8:] + a[8:]
    if name.startswith(("pinsr", "insert")):
        width = _BYTES[name[-1]] if name[0] == "p" else len(b)
        start = pick * width % size
        return a[:start] + b[:width] + a[start + width :]
    if name.startswith(("pextr", "extract")):
        width = _BYTES[name[-1]] if name[0] == "p" else 4 if name == "extractps" else size
        return a[pick * width % len(a) :][:width]
    if "broadcast" in name:
        widths = {**_BYTES, "ss": 4, "sd": 8, "i32x2": 8, "f32x2": 8}
        return a[: widths.get(name.partition("broadcast")[2], len(a))] * size
    if name.startswith("pmov"):
        old, new = _BYTES[name[-2]], _BYTES[name[-1]]
        items = [a[n : n + old] for n in range(0, len(a), old)]
        signed = name.startswith("pmovs")  # the new bytes then depend on the old top one
        return [x for item in items for x in item + [item[-1] if signed else 0] * (new - old)]
    if "blend" in name:
        width = {"pblendw": 2, "blendpd": 8}.get(name, 4)
        return [(b if pick >> n // width % 8 & 1 else a)[n] for n in range(size)]
    lanes = [(n // 16, a[n : n + 16], b[n : n + 16]) for n in range(0, size, 16)]
    return [x for lane, low, high in lanes for x in _route_lane(name, pick, lane, low, high)]


def _route_lane(name: str, pick: int, lane: int, a: list[int], b: list[int]) -> list[int]:
    """The same, for shuffles that treat each 16 bytes apart."""

    def choose(sources: list[list[int]], width: int, picks: int, bits: int) -> list[int]:
        starts = [(picks >> bits * n & ones(bits)) * width for n in range(len(sources))]
        return [
            x for s, start in zip(sources, starts, strict=True) for x in s[start : start + width]
        ]

    if "unpck" in name:
        half, _, kind = re.split("(?<=[lh])()", name, maxsplit=1)
        width = {"bw": 1, "wd": 2, "dq": 4, "ps": 4, "qdq": 8, "pd": 8}[kind]
        starts = range(8, 16, width) if half[-1] == "h" else range(0, 8, width)
        return [x for n in starts for x in a[n : n + width] + b[n : n + width]]
    if name in ("pshufd", "shufps"):
        return choose([a, a, b, b], 4, pick, 2)
    if name == "shufpd":
        return choose([a, b], 8, pick >> 2 * lane, 1)
    if name == "pshuflw":
        return choose([a] * 4, 2, pick, 2) + a[8:]
    if name == "pshufhw":
        return a[:8] + choose([a[8:]] * 4, 2, pick, 2)
    if name == "pslldq":
        return ([0] * pick + a)[:16]
    return ((b + a if name == "palignr" else a)[pick:] + [0] * 16)[:16]
