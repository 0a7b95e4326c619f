"""Targets, as sets of CPU features under LLVM's names."""

from __future__ import annotations

from ctpy.frozen import frozen

_BASELINE = frozenset({"sse2", "cmov"})
_AVX2 = _BASELINE | {"ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "bmi", "bmi2"}
_AVX512 = _AVX2 | {"avx512f", "avx512vl", "avx512bw", "avx512dq"}

REQUIRED = {"baseline": _BASELINE, "avx2": _AVX2, "avx512": _AVX512}
BEST_FIRST = ("avx512", "avx2", "baseline")

_AVX2_EXTRAS = frozenset({"aes", "pclmul", "sha", "adx", "vaes", "vpclmulqdq"})

# What a target uses where the CPU has it and the function asks for it.
OPTIONAL = {
    "baseline": frozenset[str](),
    "avx2": _AVX2_EXTRAS,
    "avx512": _AVX2_EXTRAS | {"avx512ifma", "avx512vbmi"},
}


@frozen
class Target:
    """One of the three levels, and the optional features that a build may use."""

    name: str
    extras: frozenset[str] = frozenset()
    for_lanes: bool = False  # the primitives are to take their scalar paths, as on the baseline

    @property
    def features(self) -> frozenset[str]:
        return REQUIRED[self.name] | self.extras

    @property
    def vector_bytes(self) -> int:
        return {"baseline": 16, "avx2": 32, "avx512": 64}[self.name]
