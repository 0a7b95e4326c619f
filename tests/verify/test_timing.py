"""Instructions that Intel does not list are named when, and only when, they may meet a secret."""

import pytest

from ctpy.verify import intel_list, scalar, vector
from tests.verify.assembly import verdict


@pytest.mark.parametrize(
    ("source", "unlisted"),
    [
        ("add r15, r15; imul r15, r15; shlx rax, r15, r15; vpmuludq ymm0, ymm1, ymm2", ""),
        ("popcnt rax, r14; sarx rax, r14, r14; movmskps eax, xmm15", ""),
        ("tzcnt rax, r15; popcnt rax, r15; lzcnt rax, r14", "popcnt tzcnt"),
        ("sarx rax, r14, r15", "sarx"),
        ("popcnt rax, [rbp+PUB]", ""),
        ("popcnt rax, [rbp+SEC]", "popcnt"),
        ("mov eax, r14d; mov ah, cl; popcnt ax, ax", "popcnt"),
        ("shufps xmm0, xmm15, 0", "shufps"),
        ("vshufps xmm0, xmm15, xmm15, 0; xorpd xmm1, xmm1", ""),
        ("mov eax, r15d; cdq", "cdq"),
        ("vmovups [rbp+SEC], xmm15", ""),
        ("vmovups [rbp+SEC], xmm0", "vmovups"),
        ("vpxor xmm0, xmm0, xmm0; vmovaps xmm0{k1}{z}, xmm15", "vmovaps"),
        ("mov rax, r14; 1: lzcnt rbx, rax; mov rax, r15; dec r14; jnz 1b", "lzcnt"),
        # Only the first, hasty attempt at this loop loses track of what it loads.
        ("xor ebx, ebx; 1: popcnt ax, [rbp+PUB+rbx]; mov [rbp+SEC+rbx], al;"
         "inc ebx; and ebx, 7; jnz 1b", ""),
    ],
)  # fmt: skip
def test_unlisted(source, unlisted):
    found = verdict(source)
    assert found.ok
    assert found.unlisted == tuple(unlisted.split())


def test_the_list_agrees_with_jasmins():
    on = """adcx aeskeygenassist andn btr cmovae mulx pblendvb pmovmskb rol sete sha256rnds2
        shrx vbroadcasti128 vmovshdup vperm2i128 vpmaxsw vpmaxud vpmulhrsw vpsllvq vptest"""
    off = """blendvps bsr clc div lzcnt movmskps pdep pext popcnt sarx stc tzcnt vmovhpd vmovlpd
        vpmaxsd vpminsd vshufps xchg"""
    assert set(on.split()) <= intel_list.LISTED
    assert set(off.split()) <= (scalar.NAMES | vector.NAMES) - intel_list.LISTED
