"""What the verifier answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctpy.abi.entry import Entry

KINDS = {
    "secret-branch": "a branch depends on a secret",
    "secret-address": "a memory address depends on a secret",
    "secret-mask": "the mask of a memory access depends on a secret",
    "variable-time": "an instruction of variable time has a secret operand",
    "secret-result": "a result that must be public depends on a secret",
    "unplaced-store": "a store is not confined to memory that the function may write",
    "missing-fence": "an lfence is missing",
    "stale-flag": "a value is masked by a word that may not be zero under misprediction",
    "unlisted-release": "a value is released, and the library lists no such release",
    "unplaced-load": "a value is marked as public, but is not loaded from public memory",
    "store-bypass": "a load follows a store with no lfence between",
    "unknown-instruction": "the instruction is not one that the verifier allows",
    "unknown-target": "control goes where the verifier cannot follow",
    "reserved-register": "the code uses a register that the wrapper needs, or does not clear",
    "undeclared-instruction": "the wrapper does not prepare for this multiply or system call",
    "too-large": "the code, with its calls expanded, is past the verifier's limit",
}


class Step(NamedTuple):
    """An instruction that carried a secret."""

    address: int
    instruction: str


class Marker(NamedTuple):
    """A place where the code declares a register public."""

    address: int
    kind: Literal["release", "public-load"]
    checked: bool = False  # it matches a listed release, or follows a load from public memory


@dataclass(frozen=True)
class Finding:
    """One broken rule. Addresses are the file's own, as objdump shows them."""

    kind: str  # a key of KINDS
    address: int
    instruction: str
    flow: tuple[Step, ...] = ()  # how the secret got here, from its source on

    @property
    def problem(self) -> str:
        return KINDS[self.kind]

    def __str__(self) -> str:
        lines = [f"{self.address:#x}  {self.instruction}: {self.problem}"]
        lines += [f"  from {step.address:#x}  {step.instruction}" for step in reversed(self.flow)]
        return "\n".join(lines)


@dataclass(frozen=True)
class Verdict:
    """The answer for one function. Later findings are often echoes of the first."""

    entry: Entry
    findings: tuple[Finding, ...]
    instructions: int
    markers: tuple[Marker, ...] = ()
    # Mnemonics that may run on a secret, though Intel does not list their timing as independent.
    unlisted: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.findings
