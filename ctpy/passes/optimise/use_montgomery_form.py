"""Compute modulo a wide, odd constant in Montgomery's form, where that saves work.

Each value that leads to a `%` by that constant gets a *twin*, which is congruent to the value times
R, a power of two. Sums, products and phis get their twins from those of their operands, and any
other value by a conversion. Each `%`, and each canonical residue that leaves a loop, is then
computed from its twin. No value changes, and those that only served a `%` are left dead.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ctpy.abi.targets import Target
from ctpy.analysis.congruences import Modulus, find_moduli
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.facts import container
from ctpy.ir.nodes import (
    CONSTRUCTS,
    UNDEFINED,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    constant,
    ends,
    incoming,
    operations,
    walk,
)
from ctpy.passes.driver import Analysis, Unit, step
from ctpy.passes.lanes.numbers.folding import room_for
from ctpy.passes.lanes.numbers.multiplier import radix_for
from ctpy.passes.lower.expand_integers.by_constant import suits_montgomery

_ROUNDS = 16  # that a loop with no known bound is taken to run
# In tenths of a product in Montgomery's form.
_SAVED_BY_A_PRODUCT, _PRODUCT, _CONVERSION_BACK = 4, 10, 5


@step(spoils=Analysis.ALL)
def use_montgomery_form(unit: Unit) -> None:
    function = unit.function
    remainders: dict[int, list[Value]] = {}
    for each in operations(function.body):
        modulus = each.arguments[1].constant if each.code is op.MOD else None
        if modulus and suits_montgomery(modulus):
            remainders.setdefault(modulus, []).append(each)
    wanted = find_moduli(function) if remainders else {}
    for modulus, found in remainders.items():
        web = _Web(function, modulus, found, wanted)
        if web.saving() > 0:
            _Twins(web, _bits_of_r(modulus, unit.target)).block(function.body)
            detail = f"Montgomery's form, modulo a number of {modulus.bit_length():,} bits"
            function.note_transform("division", found[0].position, detail)


def _bits_of_r(modulus: int, target: Target) -> int:
    """Whole limbs: of 64 bits, or of those that lanes have."""
    if not target.for_lanes:
        return container(modulus.bit_length())
    return room_for(modulus, radix_for(modulus.bit_length(), "avx512ifma" in target.extras))


class _Web:
    """The values that need twins."""

    def __init__(
        self,
        function: Function,
        modulus: int,
        remainders: list[Value],
        wanted: dict[Value | Buffer, Modulus],
    ) -> None:
        self.function, self.modulus, self.wanted = function, modulus, wanted
        self.flows = incoming(function.body)
        self.sources: dict[Value, Sequence[Value]] = {}  # of its twin; none if it is converted
        self.results: set[Value] = set()  # the phis that bring a canonical residue out of a loop
        self._extend(remainders[:])
        for each in walk(function.body):
            if isinstance(each, Scope) and any(isinstance(x, Loop) for x in each.body):
                self.results.update(filter(self._is_residue, each.phis))
        self._extend(list(self.results))

    def _is_residue(self, phi: Value) -> bool:
        canonical = phi.fact.lo >= 0 and phi.fact.hi == self.modulus - 1
        return canonical and any(self.sources.get(each) for each in self.flows.get(phi, ()))

    def _extend(self, pending: list[Value]) -> None:
        while pending:
            value = pending.pop()
            if value not in self.sources and value.code not in (op.CONST, op.UNDEFINED):
                self.sources[value] = self._sources_of(value)
                pending += self.sources[value]

    def _sources_of(self, value: Value) -> Sequence[Value]:
        code, arguments = value.code, value.arguments
        if code is op.MOD:
            return arguments[:1] if arguments[1].constant == self.modulus else ()
        if _is_narrow(value):
            return ()
        if code is op.PHI:
            return self.flows.get(value, ())
        if code in (op.SELECT, op.COPY):
            return arguments[1:] if code is op.SELECT else arguments
        if self.wanted.get(value) != self.modulus:
            return ()
        if code is op.SHL:
            return arguments[:1] if arguments[1].fact.within(0, 64) else ()
        if code is op.MUL:
            return [each for each in arguments if not _is_narrow(each)] or arguments[:1]
        return arguments if code in (op.ADD, op.SUB, op.SQUARE) else ()

    def is_product(self, value: Value) -> bool:
        """Whether its twin is the product of two twins."""
        sources = self.sources.get(value, ())
        return value.code in (op.MUL, op.SQUARE) and len(sources) == len(value.arguments)

    def is_comparison(self, value: Value) -> bool:
        """Whether it tests two canonical residues for equality, as their twins can."""
        return value.code is op.EQ and all(
            each.constant == 0 or (self.sources.get(each) and each.fact.within(0, self.modulus - 1))
            for each in value.arguments
        )

    def saving(self) -> int:
        weights: dict[Value, int] = {}
        needed: list[Value] = []  # in their ordinary form
        self._survey(self.function.body, 1, weights, needed)
        saving = 0
        for value, sources in self.sources.items():
            if self.is_product(value):
                saving += weights[value] * _SAVED_BY_A_PRODUCT
            saving -= 0 if sources else weights[value] * _PRODUCT
        seen = set()
        while needed:
            value = needed.pop()
            if value not in seen and self.sources.get(value):
                seen.add(value)
                if value.code is op.MOD or value in self.results:
                    saving -= weights[value] * _CONVERSION_BACK
                else:
                    if self.is_product(value):
                        saving -= weights[value] * _PRODUCT
                    needed += self.sources[value]
        return saving

    def _survey(
        self, block: Block, weight: int, weights: dict[Value, int], needed: list[Value]
    ) -> None:
        """Find how often each value is computed, and what is used outside the web."""
        for each in block:
            if isinstance(each, Value):
                weights[each] = weight
                if not self.sources.get(each) and not self.is_comparison(each):
                    needed += each.arguments
            elif isinstance(each, CONSTRUCTS):
                inside = weight * (each.rounds or _ROUNDS) if isinstance(each, Loop) else weight
                inside = min(inside, weight * _ROUNDS**2)
                for phi in () if isinstance(each, If) else each.phis:
                    weights[phi] = inside if isinstance(each, Loop) else weight
                    needed += () if self.sources.get(phi) else self.flows.get(phi, ())
                self._survey(each.body, inside, weights, needed)


def _is_narrow(value: Value) -> bool:
    return value.fact.bits <= 64


class _Twin(NamedTuple):
    value: Value
    squared: bool = False  # it has a factor of R**2, as a product has until it is reduced


class _Twins:
    def __init__(self, web: _Web, bits: int) -> None:
        self.web, self.modulus, self.b = web, web.modulus, Builder([])
        self.r = 1 << bits
        self.twins: dict[Value, _Twin] = {}
        self.paired: dict[Scope | Loop, list[int]] = {}  # which of its phis have twin phis
        self.shared = _repeated([each for sources in web.sources.values() for each in sources])

    def block(self, block: Block, loop: Loop | None = None) -> None:
        statements, b = block[:], self.b
        block.clear()
        with b.inside(block):
            self.convert_phis(loop.phis if loop else [])
            for each in statements:
                if isinstance(each, Value):
                    self.operation(each)
                    continue
                if isinstance(each, Jump):
                    each.values = self.with_twins(each.target, each.values)
                elif isinstance(each, Scope | Loop):
                    self.add_phis(each)
                if isinstance(each, Loop):
                    each.starts = self.with_twins(each, each.starts)
                if isinstance(each, CONSTRUCTS):
                    self.block(each.body, each if isinstance(each, Loop) else None)
                block.append(each)
                if isinstance(each, Scope):
                    self.convert_phis(each.phis)
                    self.convert_results(each)
            if loop:
                loop.nexts = loop.phis[:] if ends(block) else self.with_twins(loop, loop.nexts)

    def add_phis(self, owner: Scope | Loop) -> None:
        self.paired[owner] = [i for i, phi in enumerate(owner.phis) if self.web.sources.get(phi)]
        for index in self.paired[owner]:
            phi, twin = owner.phis[index], self.b.phi()
            twin.name, twin.position, self.twins[phi] = phi.name, phi.position, _Twin(twin)
            owner.phis.append(twin)

    def convert_phis(self, phis: list[Value]) -> None:
        for phi in phis:
            if phi in self.web.sources and phi not in self.twins:
                self.twins[phi] = self.converted(phi)

    def convert_results(self, scope: Scope) -> None:
        """Such a phi becomes a `%` after the scope, and one that nothing uses takes its place."""
        for index, phi in enumerate(scope.phis):
            if phi in self.web.results:
                scope.phis[index] = self.b.phi()
                phi.become(self.residue(self.divided(self.single(phi))))
                self.b.block.append(phi)

    def with_twins(self, owner: Scope | Loop, values: list[Value]) -> list[Value]:
        passed = (values[index] for index in self.paired[owner])
        return values + [x if x is UNDEFINED else self.residue(self.single(x)) for x in passed]

    def operation(self, each: Value) -> None:
        b, sources = self.b, self.web.sources.get(each)
        b.position = each.position
        if self.web.is_comparison(each):
            difference = b.sub(*map(self.single, each.arguments))
            each.arguments, each.operand_facts = (self.residue(difference), constant(0)), None
        elif sources:
            twin = self.computed(each, sources)
            self.twins[each] = _Twin(self.reduced(twin)) if each in self.shared else twin
            if each.code is op.MOD:
                each.arguments = (self.divided(twin.value), each.arguments[1])
                each.operand_facts = None
        b.block.append(each)
        if sources is not None and not sources:
            self.twins[each] = self.converted(each)

    def computed(self, each: Value, sources: Sequence[Value]) -> _Twin:
        b, code, twins = self.b, each.code, [self.twin(x) for x in sources]
        if code is op.COPY:
            return twins[0]
        if len(sources) == 1 and code in (op.MUL, op.SHL):
            left, right = each.arguments
            other = right if left is sources[0] else left
            return _Twin(b.apply(code, twins[0].value, other), twins[0].squared)
        if code in (op.ADD, op.SUB) and all(twin.squared for twin in twins):
            return _Twin(b.apply(code, *(twin.value for twin in twins)), squared=True)
        values = [self.reduced(twin) for twin in twins]
        if code is op.MOD:
            return _Twin(self.residue(values[0]))
        if code is op.SELECT:
            return _Twin(b.select(each.arguments[0], *values))
        return _Twin(b.apply(code, *values), squared=code in (op.MUL, op.SQUARE))

    def twin(self, value: Value) -> _Twin:
        if value.constant is None:
            return self.twins[value]
        return _Twin(constant(value.constant * self.r % self.modulus))

    def converted(self, value: Value) -> _Twin:
        product = self.b.mul(value, self.r**2 % self.modulus)
        return _Twin(self.residue(self.divided(product)))

    def single(self, value: Value) -> Value:
        return self.reduced(self.twin(value))

    def reduced(self, twin: _Twin) -> Value:
        return self.divided(twin.value) if twin.squared else twin.value

    def divided(self, value: Value) -> Value:
        return self.b.apply(op.MONTGOMERY, value, self.modulus, attribute=self.r.bit_length() - 1)

    def residue(self, value: Value) -> Value:
        return self.b.apply(op.MOD, value, self.modulus)


def _repeated(values: list[Value]) -> set[Value]:
    return {value for value, count in Counter(values).items() if count > 1}
