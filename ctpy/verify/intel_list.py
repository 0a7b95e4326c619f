"""Intel's list of data operand independent timing instructions, and a watch on those off it.

Intel publishes the list as "Data Operand Independent Timing Instructions", in its software security
guidance. This is the edition that has the rotations, in iced's spelling and less the string
instructions. docs/threat-model.md says what it was checked against.
"""

from __future__ import annotations

import re

from iced_x86 import Instruction, InstructionInfoFactory, Mnemonic

from ctpy.verify.memory import Memory
from ctpy.verify.operands import READS, REGISTERS, Cell, Operand, register
from ctpy.verify.state import Effect, State

# Patterns over mnemonics.
_GENERAL = """
    adc adcx add adox and andn bswap bt[crs]? cmp cqo dec imul inc lea mov movsxd? movzx mulx? neg
    not or pop push rol rorx? sar sbb sh[lr][dx]? sub test xor (cmov|set)(n?[eops]|[abgl]e?)
"""
_MASKS = "k(add|andn?|mov|not|or|ortest|shift[lr]|test|xn?or)[bwdq] kunpck(bw|wd|dq)"
_WITHOUT_V = "mov(aps|ups|ss) xorps sha1(msg[12]|nexte|rnds4) sha256(msg[12]|rnds2)"
_WITH_OR_WITHOUT_V = """
    aes(dec|declast|enc|enclast|imc|keygenassist) gf2p8(affineinvqb|affineqb|mulb) pclmulqdq
    lddqu mov(d|q|sd|ddup|s[hl]dup|ntdqa?) movdq[au](8|16|32|64)? m?psadbw
    pabs[bwdq] pack[su]s(dw|wb) p(add|sub)([bwdq]|u?s[bw]) pavg[bw] ph(add|sub)(d|w|sw) phminposuw
    p(andn?|or|xor)[dq]? ptest pcmp(eq|gt)[bwdq] pm(ax|in)(s[bwq]|u[bwdq]) psign[bwd]
    palignr pblend(vb|w|d) p(extr|insr)[bwdq] pmovmskb pmov[sz]x(b[wdq]|w[dq]|dq)
    pmadd(ubsw|wd) pmul(u?dq|hrsw|hu?w|l[wdq]) pshuf(b|d|hw|lw) ps(ll|rl|ra)v?[wdq] ps[lr]ldq
    punpck[hl](bw|wd|dq|qdq)
"""
_WITH_V = """
    align[dq] blendmp[sd] pblendm[bwdq] (compress|expand)p[sd] dbpsadbw zero(all|upper)
    broadcast(s[sd]|[fi][0-9x]+) pbroadcast([bwdq]|mb2q|mw2d) (extract|insert|shuf)[fi][0-9x]+
    pcmp(u?[bwq]|ud) perm2[fi]128 perm([it]2)?([wdq]|p[sd]) permilp[sd] plzcnt[dq] pmadd52[hl]uq
    pmov([bwdq]2m|m2[bwdq]) pmov(s|us)?(db|dw|qb|qd|qw|wb) pro[lr]v?[dq] psh[lr]dv?[wdq]
    pternlog[dq] ptestn?m[bwdq]
"""
_PATTERN = re.compile(
    "|".join(
        [
            *f"{_GENERAL} {_MASKS} {_WITHOUT_V}".split(),
            *(f"v?{pattern}" for pattern in _WITH_OR_WITHOUT_V.split()),
            *(f"v{pattern}" for pattern in _WITH_V.split()),
        ]
    )
)
LISTED = frozenset(name.lower() for name in vars(Mnemonic) if _PATTERN.fullmatch(name.lower()))


def watch(
    name: str, instruction: Instruction, memory: Memory, effect: Effect, seen: set[str]
) -> Effect:
    """The same effect, which also adds `name` to `seen` if an operand may be secret."""
    inputs: list[Operand] | None = None  # not needed once the name has been seen

    def watched(state: State) -> None:
        nonlocal inputs
        if name not in seen:
            inputs = inputs or _inputs(instruction, memory)
            if any(operand.get(state) for operand in inputs):
                seen.add(name)
        effect(state)

    return watched


def _inputs(instruction: Instruction, memory: Memory) -> list[Operand]:
    info = InstructionInfoFactory().info(instruction)
    inputs: list[Operand] = [
        register(*REGISTERS[used.register])
        for used in info.used_registers()
        if used.access in READS and used.register in REGISTERS
    ]
    if any(used.access in READS for used in info.used_memory()):
        inputs.append(Cell(instruction, memory))
    return inputs
