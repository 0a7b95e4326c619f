"""Runs LLVM on our text.

Only passes that cannot make a branch or an address out of a secret are used: InstCombine and the
usual pipelines do both. No global option is set, since other users of LLVM may share the process.
"""

from __future__ import annotations

import functools
from typing import Any

from ctpy import interrupts


@functools.cache
def _binding() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm


def object_code(text: str) -> bytes:
    with interrupts.held_back():
        return _generate(text)


def _generate(text: str) -> bytes:
    llvm = _binding()
    target = llvm.Target.from_triple("x86_64-unknown-linux-gnu")
    machine = target.create_target_machine(opt=2, reloc="pic", codemodel="small")
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, builder)
        return bytes(machine.emit_object(module))
