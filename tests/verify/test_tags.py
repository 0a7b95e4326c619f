"""Subroutines that return by a tag, whole and broken, before verifier and adversary."""

import functools

import iced_x86 as iced
import pytest

import ctpy as ct
from ctpy import Public, Range, pipeline
from ctpy.passes.lower.place_calls import summaries
from ctpy.verify import verify_library
from tests.support.eager import eagerly
from tests.verify.adversary import find_leak
from tests.verify.mutants import accepted, compiled, from_library, instructions
from tests.verify.programs import TABLE


def scramble(x):
    return x * 37 + 11 & 255


def program():
    @ct.jit
    def f(p: Public[Range[256]], s: Range[256]):
        first, hidden = scramble(p), scramble(s)
        second, hidden = scramble(p ^ 1), hidden ^ scramble(s ^ 1)
        return TABLE[first] ^ TABLE[second] ^ TABLE[scramble(p ^ 2)] ^ hidden

    return f


@functools.cache
def whole():
    with eagerly():
        return compiled(program())


def replaced(code, instruction, encoding):
    image = bytearray(code.image)
    image[instruction.ip : instruction.next_ip] = encoding.ljust(instruction.len, b"\x90")
    return code._replace(image=bytes(image))


def tag_stores(code):
    """Each `mov` of a constant to a place in the frame that gets more than one."""
    stores = [
        each
        for each in instructions(code)
        if each.code == iced.Code.MOV_RM32_IMM32 and each.memory_base == iced.Register.RBP
    ]
    places = [each.memory_displacement for each in stores]
    return [each for each in stores if places.count(each.memory_displacement) > 1]


def test_a_return_to_the_wrong_call_shows_nothing():
    code = whole()
    assert len(tag_stores(code)) == 5
    flows = {each.flow_control for each in instructions(code)}
    assert flows <= {
        iced.FlowControl.NEXT,
        iced.FlowControl.CONDITIONAL_BRANCH,
        iced.FlowControl.UNCONDITIONAL_BRANCH,
    }
    assert find_leak(code, branches=20) is None


def test_a_tag_that_may_be_secret_is_rejected():
    code = whole()
    for store in tag_stores(code):
        from_r15 = b"\x44\x89\xbd" + store.memory_displacement.to_bytes(4, "little")
        assert not accepted(replaced(code, store, from_r15)), store


def test_what_is_kept_across_a_call_must_start_as_zeros():
    """A return may go to a call that has not been made, and whose saved values are not yet set."""
    code = whole()
    for each in instructions(code):
        if each.code == iced.Code.MOV_RM32_IMM32 or each.flow_control != iced.FlowControl.NEXT:
            break
        if each.op0_kind == iced.OpKind.MEMORY and each.memory_size >= iced.MemorySize.UINT128:
            code = replaced(code, each, b"")
    assert code != whole() and not accepted(code)


def test_the_flag_is_set_anew_after_a_call():
    @ct.jit
    def f(rounds: Public[Range[6]], s: Range[256]):
        total = 0
        for i in range(rounds):
            total += TABLE[ct.declassify(min(s | 8, i))]
            if i & 1:
                s = scramble(s)
        return total + scramble(s)

    with eagerly():
        code = compiled(f)
    assert any(f"{each}".startswith("cmov") for each in instructions(code))
    assert find_leak(code, branches=20) is None
    fences = [each for each in instructions(code) if each.mnemonic == iced.Mnemonic.LFENCE]
    assert len(fences) >= 3 and not any(accepted(replaced(code, each, b"")) for each in fences)


def test_public_and_secret_callers_cannot_share(monkeypatch):
    """The compiler is made to take every call for a public one, and to let the result steer."""
    libraries = []

    def recorded(library):
        libraries.append(library)
        return verify_library(library)

    monkeypatch.setattr(summaries, "labels_of", lambda call: (False,))
    monkeypatch.setattr("ctpy.passes.lower.place_calls.sharing.labels_of", lambda call: (False,))
    monkeypatch.setattr("ctpy.analysis.secrecy._Inference.taint", lambda *_: None)
    monkeypatch.setattr(pipeline, "verify_library", recorded)
    with eagerly(), pytest.raises(ct.VerificationError, match="depends on a secret"):
        program().with_options(target="baseline")._default().compiled(pipeline.build)
    assert find_leak(from_library(libraries[0]), branches=20)
