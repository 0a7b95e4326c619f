"""The compiler's own output, whole and with its defences broken, before verifier and adversary."""

import functools
import re
from collections import Counter

import llvmlite.binding as llvm
import pytest

import ctpy as ct
from ctpy import pipeline
from ctpy.verify import verify_library
from tests.verify import programs
from tests.verify.adversary import find_leak
from tests.verify.mutants import accepted, compiled, from_library, mutants, without

each_program = pytest.mark.parametrize("function", programs.PROGRAMS, ids=lambda f: f.__name__)
hardened = functools.cache(compiled)


@each_program
def test_the_adversary_learns_nothing_from_accepted_code(function):
    assert find_leak(hardened(function)) is None


@pytest.mark.parametrize("name", ["bounds_check", "scatter", "histogram"])
def test_without_spectre_it_learns_a_secret_but_only_by_misprediction(name):
    program = compiled(getattr(programs, name), spectre=False)
    assert find_leak(program, caller=False)
    assert not accepted(program._replace(entry=hardened(getattr(programs, name)).entry))


@pytest.mark.parametrize("name", ["stale_load", "shared_stack"])
def test_fences_stop_store_bypass(name):
    function = getattr(programs, name)
    fenced = function.with_options(spectre="all")._variants(["baseline"])[0][1]
    assert fenced.entry.store_bypass == "fenced"
    assert find_leak(from_library(fenced.library), bypass=True) is None
    assert find_leak(hardened(function), bypass=True, branches=40)


@each_program
def test_every_mutant_that_leaks_is_rejected(function):
    """No fence or clamp can go unnoticed. What survives is one of two harmless things.

    One is a conditional move on public flags, which may as well be a branch. The other is an `and`
    that confines nothing: it is the program's own arithmetic, or it repeats another `and`.
    """
    program, tally = hardened(function), Counter()
    for mutant in mutants(program):
        survives = accepted(mutant.program)
        tally[mutant.kind, survives] += 1
        if survives:
            assert mutant.kind in ("mask", "cmov"), mutant.instruction
            assert find_leak(mutant.program, (5, 300), branches=6) is None, mutant.instruction
    assert tally["fence", False] >= 1


@pytest.mark.parametrize("name", ["bounds_check", "last_block", "scatter", "histogram"])
def test_masks_that_cover_for_each_other_cannot_all_go(name, any_target):
    program = compiled(getattr(programs, name), any_target)
    assert not accepted(without(program, "mask"))


def test_a_secret_move_made_a_branch_is_rejected_and_leaks():
    program = without(hardened(programs.pick), "cmov")
    assert not accepted(program)
    assert find_leak(program) == ()


BARRIER = r'call (\S+) asm "", "=\w,0"\(\S+ (\S+)\).*'
MOVE = r'(%\w+) = call (\S+) asm "test \$3, \$3; cmovne.*"\(\S+ (\S+), \S+ (\S+), (\S+) (\S+)\).*'


@pytest.mark.parametrize("optimised", [False, True])
def test_without_its_barriers_llvm_leaks_and_is_caught(monkeypatch, optimised):
    object_code, libraries = pipeline.object_code, []

    def unguarded(text):
        text = re.sub(BARRIER, r"bitcast \1 \2 to \1", text)
        text = re.sub(MOVE, r"\1.c = icmp ne \5 \6, 0\n\1 = select i1 \1.c, \2 \4, \2 \3", text)
        if optimised:
            module = llvm.parse_assembly(text)
            machine = llvm.Target.from_default_triple().create_target_machine()
            builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
            builder.getModulePassManager().run(module, builder)
            text = str(module)
        return object_code(text)

    def recorded(library):
        libraries.append(library)
        return verify_library(library)

    hardened(programs.pick)
    monkeypatch.setattr(pipeline, "object_code", unguarded)
    monkeypatch.setattr(pipeline, "verify_library", recorded)
    with pytest.raises(
        ct.VerificationError, match=r"(?s)a branch depends on a secret.*programs\.py:\d+"
    ):
        programs.pick.with_options(target="baseline")._default().compiled(pipeline.build)
    assert find_leak(from_library(libraries[0])) == ()
