"""Hand-written bodies, to test the wrapper and the callers apart from the compiler."""

import dataclasses

import llvmlite.binding as llvm

from ctpy.abi.entry import Entry, Slot, slot_offset
from ctpy.abi.targets import REQUIRED
from ctpy.backend.linker import link
from ctpy.backend.objectfile import read_body
from ctpy.build import Build
from ctpy.language.types import Declared, Signature
from ctpy.runtime.call import load

MODULE = """
define preserve_nonecc void @body() #0 {suffix} {{
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  {text}
  call void asm sideeffect "lfence; jmp ctpy_exit", "{{eax}},~{{memory}}"(i32 %status)
  unreachable
}}
attributes #0 = {{ noredzone nounwind "frame-pointer"="all" "no-realign-stack" }}
!llvm.module.flags = !{{!0 {flags}}}
!0 = !{{i32 1, !"override-stack-alignment", i32 64}}
{rest}
"""


def compile_object(text, rest="", flags="", suffix=""):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    machine = llvm.Target.from_triple("x86_64-linux-gnu").create_target_machine(
        reloc="pic", codemodel="small"
    )
    return machine.emit_object(
        llvm.parse_assembly(MODULE.format(text=text, rest=rest, flags=flags, suffix=suffix))
    )


def assemble(code):
    """A body from Intel assembly that leaves its status in eax. V0, S0, U0: the words of slot 0."""
    for k in reversed(range(12)):
        for letter, word in (("V", 0), ("S", 8), ("U", 16)):
            code = code.replace(f"{letter}{k}", f"qword ptr [rbp+{slot_offset(k, word)}]")
    code = code.replace("\n", ";")
    text = f'%status = call i32 asm sideeffect inteldialect "{code}", "={{eax}},~{{memory}}"()'
    return read_body(compile_object(text))


def entry_for(body, slots, target="baseline", **changes):
    entry = Entry("probe", tuple(sorted(REQUIRED[target])), tuple(slots), (), 1024, (512, 1024))
    return dataclasses.replace(entry, spills=body.spills, **changes)


def native(code, parameters, slots, layout=("none",), classes=None, **changes):
    body = assemble(code) if isinstance(code, str) else code
    entry = entry_for(body, slots, **changes)
    build = Build(link(body, entry), entry, layout, "baseline", (), (), (), (), 0)
    declared = {slot.name: Declared(kind) for slot, kind in zip(slots, parameters, strict=False)}
    return load(build, Signature(declared, Declared()), classes or {}).call


def buffer(name, size=None, role="parameter", item=1, **rest):
    return Slot(name, role, False, item, size=size, **rest)


def scalar(name, item=8, **rest):
    return Slot(name, "parameter", True, item, **rest)
