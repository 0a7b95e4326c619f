"""The compiler's own output, whole and with its defences broken, before verifier and adversary."""

import functools
import itertools
import random
import re
from collections import Counter

import llvmlite.binding as llvm
import pytest
from iced_x86 import Mnemonic

import ctpy as ct
from ctpy import pipeline
from ctpy.abi.entry import FLAG
from ctpy.verify import verify_library
from tests.support.compare import assert_agrees
from tests.support.inputs import arguments_for
from tests.verify import programs
from tests.verify.adversary import find_leak
from tests.verify.mutants import accepted, compiled, from_library, instructions, mutants, without

each_program = pytest.mark.parametrize("function", programs.PROGRAMS, ids=lambda f: f.__name__)
hardened = functools.cache(compiled)
bare = functools.cache(functools.partial(compiled, spectre=False))
LFENCE = bytes.fromhex("0faee8")


@each_program
def test_the_adversary_learns_nothing_from_accepted_code(function):
    assert find_leak(hardened(function)) is None


@pytest.mark.parametrize("name", ["bounds_check", "scatter", "histogram", "walk", "sample"])
def test_without_spectre_it_learns_a_secret_but_only_by_misprediction(name):
    program = bare(getattr(programs, name))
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
    """No fence, clamp or use of the flag can go unnoticed. What survives is harmless.

    It is a conditional move on public flags, which may as well be a branch, or else an `and` that
    confines nothing: the program's own arithmetic, or a repeat of another `and`.
    """
    program, tally = hardened(function), Counter()
    for mutant in mutants(program):
        survives = accepted(mutant.program)
        tally[mutant.kind, survives] += 1
        if survives:
            assert mutant.kind in ("mask", "cmov"), mutant.instruction
            assert find_leak(mutant.program, (5, 300), branches=6) is None, mutant.instruction
    assert tally["fence", False] >= 1
    if function in programs.KEEP_A_FLAG:
        assert tally["update", False] >= 2 and tally["protect", False] >= 1


@pytest.mark.parametrize("function", programs.KEEP_A_FLAG, ids=lambda f: f.__name__)
def test_a_loop_with_a_flag_has_one_fence_and_that_before_it(function):
    listing = instructions(hardened(function))
    pairs = itertools.pairwise(listing)
    fenced = [b for a, b in pairs if a.mnemonic == Mnemonic.LFENCE and b.mnemonic != Mnemonic.JMP]
    assert [each.memory_displacement for each in fenced] == [FLAG]


@pytest.mark.parametrize("spectre", [True, False])
@pytest.mark.parametrize("function", programs.KEEP_A_FLAG, ids=lambda f: f.__name__)
def test_a_loop_gives_pythons_answer_with_its_flag_and_without(function, spectre):
    source = random.Random(0)
    calls = [arguments_for(function, source) for _ in range(20)]
    assert_agrees(function.with_options(spectre=spectre), calls, ["baseline"])


@pytest.mark.parametrize("spectre", [True, False, "all"])
def test_a_loop_that_calls_out_keeps_its_fences_and_one_inside_it_a_flag(spectre):
    @ct.jit(spectre=spectre)
    def draw(table: ct.Public[bytes], key: ct.Secret[ct.Bytes[4]]) -> ct.u8:
        total = 0
        for count in table:
            noise = ct.random_bytes(1)[0]
            for i in range(count):
                total ^= key[table[i % len(table)] & 3] ^ noise  # an even number of times
        return total

    assert draw(b"\2\4\6", b"abcd") == draw.py_func(b"\2\4\6", b"abcd")
    library = draw._variants(["baseline"])[0][1].library
    kinds = {mutant.kind for mutant in mutants(from_library(library))}
    assert ("update" in kinds, "fence" in kinds) == (spectre is True, bool(spectre))


def test_a_loop_that_releases_only_as_it_ends_keeps_no_flag():
    @ct.jit
    def last(data: ct.Secret[bytes], at: ct.Public[int]) -> bool:
        for i in range(len(data)):
            if i == at:
                return ct.declassify(data[i] == 0)  # the caller learns this
        return False

    assert not any(mutant.kind in ("update", "protect") for mutant in mutants(compiled(last)))


def test_a_flag_that_is_spilled_is_still_kept():
    assert_agrees(programs.crowded, [(bytes([n]) * 32, b"abc") for n in range(4)], ["baseline"])
    assert any(mutant.kind == "update" for mutant in mutants(hardened(programs.crowded)))


@pytest.mark.parametrize("kind", ["update", "protect"])
@pytest.mark.parametrize("name", ["walk", "sample"])
def test_without_its_flag_a_loop_leaks_but_only_by_misprediction(name, kind):
    assert find_leak(without(hardened(getattr(programs, name)), kind), caller=False)


@each_program
def test_without_spectre_there_is_no_fence_flag_or_clamp(function):
    found = Counter(mutant.kind for mutant in mutants(bare(function)))
    assert not any(found[kind] for kind in ("fence", "update", "protect", "clamp"))


def test_without_spectre_there_is_no_mask_and_the_wrapper_has_no_fence():
    program = bare(programs.bounds_check)
    (mask,) = (each.instruction for each in mutants(program) if each.kind == "mask")
    assert mask.immediate(1) == 63  # the program's own
    assert LFENCE not in program.image and LFENCE in hardened(programs.bounds_check).image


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
