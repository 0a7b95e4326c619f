"""The assembler against GNU as, on every statement that ctpy gives it."""

import re
import subprocess

import iced_x86 as iced
import pytest

from ctpy.abi import assembler
from ctpy.abi.assembler import Assembler
from ctpy.runtime import pages
from ctpy.runtime.resident import Resident
from tests.abi.test_formats import every_addition
from tests.abi.test_library import sample_export
from tests.runtime.test_calls import every_stub
from tests.support import require


def _decoded(code):
    formatter = iced.Formatter(iced.FormatterSyntax.INTEL)
    formatter.rip_relative_addresses = True
    return [formatter.format(instruction) for instruction in iced.Decoder(64, code)]


def test_every_statement_means_what_gnu_as_makes_of_it(monkeypatch, tmp_path):
    require("as", "objcopy")
    seen, encode = {}, assembler._encode

    def record(statement):
        if not re.fullmatch(r"j\w+ \S+|call call\d+|cmpxchg .*", statement):
            seen[statement] = encode(statement)[0]
        return encode(statement)

    monkeypatch.setattr(assembler, "_encode", record)
    sample_export()
    every_addition()
    every_stub()
    pages.routines()
    monkeypatch.setattr("os.register_at_fork", lambda **hooks: None)
    pages._Routines()
    Resident()
    assert len(seen) > 500

    text = re.sub(r"rip\+\w+", "rip+0", "\n".join(seen))
    text = re.sub(r"\b(byte|[dq]?word) ", r"\1 ptr ", text).replace("+-", "-")
    (tmp_path / "all.s").write_text(f".intel_syntax noprefix\n{text}\n")
    subprocess.run(
        "as all.s -o all.o && objcopy -O binary all.o all", shell=True, cwd=tmp_path, check=True
    )
    theirs = _decoded((tmp_path / "all").read_bytes())
    assert [_decoded(code) for code in seen.values()] == [[each] for each in theirs]


def test_labels_are_local_to_their_text_or_routine_and_cold_code_goes_last():
    asm = Assembler(0x100)
    for routine in ("first", "second"):
        asm.begin(routine)
        asm("jne .rare; .back:; cold; .rare:; cmp dword [rip+flag+4], 7; jmp .back")
        asm(".back:; @end:; ret")
    decoded = list(iced.Decoder(64, asm.finish({"flag": 0x2000}), ip=0x100))
    jump, ret, compare, back = decoded[-4:]
    assert (jump.ip, ret.ip) == (asm.labels["second"], asm.labels["second@end"])
    assert (jump.near_branch_target, back.near_branch_target) == (compare.ip, ret.ip)
    assert compare.memory_displacement == 0x2004


@pytest.mark.parametrize("text", ["bts rax, 1", "mov [rax], 1", "add rax, 4294967296", "a:; a:"])
def test_what_it_does_not_know_is_refused(text):
    with pytest.raises((ValueError, OverflowError)):
        Assembler()(text)
