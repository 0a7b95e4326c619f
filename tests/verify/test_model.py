"""The model of each instruction, against a processor.

Every allowed form runs on pairs of inputs that differ only in bytes which the model is told are
secret. Each byte and flag that then differs must be one that the model taints.
"""

import os
import random
import re
import struct

import iced_x86 as iced
import pytest
from iced_x86 import Instruction, OpKind, Register

from ctpy.abi.entry import Entry
from ctpy.verify import intervals, scalar, state, vector
from ctpy.verify.machine import NAMES, Machine
from ctpy.verify.memory import Memory
from ctpy.verify.operands import REGISTERS
from tests.support import CPU_FEATURES
from tests.verify import processor
from tests.verify.assembly import assemble
from tests.verify.processor import FLAGS, MASKS, MEMORY, RECORD, VECTORS

ROUNDS = int(os.environ.get("CTPY_MODEL_ROUNDS", "1"))
ENTRY = Entry("f", (), (), (), RECORD, (0, 0), stride=4)
KINDS = {n: name for name, n in vars(iced.OpCodeOperandKind).items() if name.isupper()}
FEATURES = {n: name.lower() for name, n in vars(iced.CpuidFeature).items() if name.isupper()}
RENAMED = {"bmi1": "bmi", "pclmulqdq": "pclmul", "lzcnt": "abm", "sse3": "pni",
           "sse4_1": "sse4.1", "sse4_2": "sse4.2", "avx512_ifma": "avx512ifma",
           "avx512_vbmi": "avx512vbmi"}  # fmt: skip
FLAG_BITS = (11, 7, 6, 4, 0, 2)  # where OF, SF, ZF, AF, CF and PF are in rflags
FIRST = {"R8": Register.AL, "R16": Register.AX, "R32": Register.EAX, "R64": Register.RAX,
         "XMM": Register.XMM0, "YMM": Register.YMM0, "ZMM": Register.ZMM0,
         "K": Register.K1}  # fmt: skip
IMMEDIATES = {"IMM8": OpKind.IMMEDIATE8, "IMM8_CONST_1": OpKind.IMMEDIATE8,
              "IMM16": OpKind.IMMEDIATE16, "IMM32": OpKind.IMMEDIATE32, "IMM64": OpKind.IMMEDIATE64,
              "IMM8SEX16": OpKind.IMMEDIATE8TO16, "IMM8SEX32": OpKind.IMMEDIATE8TO32,
              "IMM8SEX64": OpKind.IMMEDIATE8TO64, "IMM32SEX64": OpKind.IMMEDIATE32TO64}  # fmt: skip

# Where the record keeps each register of the model; None is memory.
PLACES = {n: (8 * n, 8) for n in range(4)} | {None: (MEMORY, 64)}
PLACES |= {state.VECTORS + n: (VECTORS + 64 * n, 64) for n in range(4)}
PLACES |= {state.MASKS + 1 + n: (MASKS + 8 * n, 8) for n in range(3)}


def runs_here(instruction):
    names = {FEATURES[feature] for feature in instruction.cpuid_features()}
    needed = {RENAMED.get(name, name) for name in names if not re.match("intel|x64", name)}
    return needed <= CPU_FEATURES


def instance(code, shape, rng):
    """One instruction of this form, with registers apart, the same register, or memory."""
    info, made = iced.OpCodeInfo(code), Instruction()
    made.code = code
    divides = NAMES[info.mnemonic] in ("div", "idiv")
    order = [1, 3] if divides else rng.sample(range(4), 4)
    for n, kind in enumerate(KINDS[kind] for kind in info.op_kinds()):
        family = kind.partition("_")[0]
        if kind in IMMEDIATES:
            made.set_op_kind(n, IMMEDIATES[kind])
            number = bytes(
                rng.choice([0, 255, rng.randrange(40), *rng.randbytes(3)]) for _ in range(8)
            )
            made.set_immediate_i64(n, 1 if "CONST" in kind else struct.unpack("<q", number)[0])
        elif kind == "MEM" or (kind.endswith("OR_MEM") and shape == "memory"):
            made.set_op_kind(n, OpKind.MEMORY)
            made.memory_base, made.memory_displacement = Register.RBP, MEMORY
            made.memory_displ_size = 8
            if NAMES[info.mnemonic] == "lea":
                made.memory_base, made.memory_index = Register.RBX, Register.RCX
            made.is_broadcast = info.can_broadcast and rng.random() < 0.3
        elif family in FIRST and "P" not in kind.removesuffix("OPCODE"):
            number = order[0 if shape == "same" else n] % (3 if family == "K" else 4)
            high = family == "R8" and "64" not in info.instruction_string and rng.random() < 0.3
            made.set_op_register(n, FIRST[family] + number + 4 * high)
        elif kind in ("AL", "CL", "AX", "EAX", "RAX"):
            made.set_op_register(n, getattr(Register, kind))
        else:
            return None  # MMX, segments, absolute addresses, strings: the verifier refuses them
    if info.can_use_op_mask_register and rng.random() < 0.4:
        made.op_mask = Register.K1 + rng.randrange(3)
        stores = made.op0_kind == OpKind.MEMORY
        made.zeroing_masking = info.can_use_zeroing_masking and not stores and rng.random() < 0.5
    encoder = iced.Encoder(64)
    encoder.encode(made, 0)
    return encoder.take_buffer()


def forms(rng):
    for name, code in vars(iced.Code).items():
        if not name.isupper() or re.search("KNC|MVEX|XOP|^VEX_VPMADD52|VEXTRACTPS_R64", name):
            continue  # Bochs lacks these: Xeon Phi, XOP, AVX-IFMA and a redundant encoding
        info = iced.OpCodeInfo(code)
        if info.mode64 and NAMES[info.mnemonic] in scalar.NAMES | vector.NAMES:
            picks = 3 if any(KINDS[kind] in IMMEDIATES for kind in info.op_kinds()) else 1
            for shape in ("apart", "same", "memory") * ROUNDS + ("apart",) * (picks - 1):
                if encoding := instance(code, shape, rng):
                    yield encoding


def machine_for(code):
    return Machine(code, 0, Memory(ENTRY, [range(RECORD)], []))


def public_state():
    model = state.State()
    model.taint = [0] * len(model.taint)
    model.values[state.RBP] = intervals.constant(0, intervals.FRAME)
    model.write(0, RECORD, 0)
    return model


def random_record(rng, name):
    """Equal, zero and extreme bytes are common, so that comparisons and carries go both ways."""
    kind = rng.randrange(4)
    if kind == 0:
        record = bytearray(rng.randbytes(8) * (RECORD // 8))
    elif kind == 1:
        record = bytearray(rng.choices([0, 0, 0, 1, 255, 255], k=RECORD))
    else:
        record = bytearray(rng.randbytes(RECORD))
    record[FLAGS : FLAGS + 8] = struct.pack("<Q", rng.getrandbits(12) & 0x8D5)
    return divisible(record, name)


def divisible(record, name):
    if name in ("div", "idiv"):
        record[0:8], record[16:24] = bytes([record[0] & 63]) + bytes(7), bytes(8)
        for divisor in (8, 9, 24, 25, MEMORY):
            record[divisor] |= 1
    return record


def trials(encoding, width, rng):
    """Pairs of records, each with the model's state after the instruction."""
    machine = machine_for(encoding)
    instruction = machine.decode(0)
    name, effect = NAMES[instruction.mnemonic], machine.effect(instruction, None, ())
    used = iced.InstructionInfoFactory().info(instruction)
    places = {REGISTERS[r.register][0]: REGISTERS[r.register] for r in used.used_registers()}
    inputs = [(n, size + shift) for n, size, shift in places.values() if n in PLACES]
    inputs += [(None, iced.MemorySizeExt.size(m.memory_size)) for m in used.used_memory()]
    inputs += [(state.FLAGS, 6)] * bool(instruction.rflags_modified or instruction.rflags_read)
    before = random_record(rng, name)
    for place, size in inputs or [(state.VECTORS, 64)]:
        whole = 6 if place == state.FLAGS else min(PLACES[place][1], width)
        size = min(size, whole)
        for taint in (state.ones(whole), 1 << rng.randrange(size), 1 << rng.randrange(size)):
            other, model = bytearray(before), public_state()
            for n in range(whole):
                if taint >> n & 1 and place == state.FLAGS:
                    other[FLAGS + FLAG_BITS[n] // 8] ^= 1 << FLAG_BITS[n] % 8
                elif taint >> n & 1:
                    other[PLACES[place][0] + n] ^= rng.choice([255, rng.randrange(1, 256)])
            if place is None:
                model.write(MEMORY, 64, taint)
            else:
                model.taint[place] = taint
            effect(model)
            if "unknown-instruction" not in model.alarms:
                yield instruction, before, divisible(other, name), model


def untainted_changes(a, b, model):
    changed = int.from_bytes(a, "little") ^ int.from_bytes(b, "little")
    for place, (start, size) in PLACES.items():
        if bits := changed >> 8 * start & state.ones(8 * size):
            taint = model.read(MEMORY, 64) if place is None else model.taint[place]
            if taint != state.ones(size):
                yield from (
                    (place, n) for n in range(size) if bits >> 8 * n & 255 and not taint >> n & 1
                )
    for n, bit in enumerate(FLAG_BITS):
        if changed >> 8 * FLAGS + bit & 1 and not model.taint[state.FLAGS] >> n & 1:
            yield state.FLAGS, n


@pytest.mark.parametrize("native", [True, False], ids=["this CPU", "Bochs"])
def test_whatever_changes_with_a_secret_is_tainted(native):
    rng, width = random.Random(3), processor.vector_bytes(native)
    chosen = [f for f in forms(rng) if runs_here(machine_for(f).decode(0)) == native]
    if not chosen:
        return  # this CPU ran them all
    cases = [(encoding, *trial) for encoding in chosen for trial in trials(encoding, width, rng)]
    jobs = list(dict.fromkeys((case[0], bytes(record)) for case in cases for record in case[2:4]))
    after = dict(zip(jobs, processor.run(jobs, native), strict=True))
    wrong, changed = {}, 0
    for encoding, instruction, a, b, model in cases:
        results = after[encoding, bytes(a)], after[encoding, bytes(b)]
        varied = int.from_bytes(a) ^ int.from_bytes(b)
        changed += bool((int.from_bytes(results[0]) ^ int.from_bytes(results[1])) & ~varied)
        if missed := list(untainted_changes(*results, model)):
            wrong[NAMES[instruction.mnemonic]] = f"{instruction}: {missed[:4]}"
    assert not wrong, "\n".join(wrong.values())
    assert (
        changed > len(cases) // 4
    )  # the secret spread that often, so the model was put to the test
    print(len({case[1].code for case in cases}), "forms,", len(cases), "pairs")


def test_every_allowed_mnemonic_has_a_form_that_runs():
    seen = {NAMES[machine_for(form).decode(0).mnemonic] for form in forms(random.Random(3))}
    assert (scalar.NAMES | vector.NAMES) - seen == set()


def random_arithmetic(rng):
    wide = rng.random() < 0.5
    a, b, c = (rng.choice("acdb") for _ in range(3))
    x, y = (f"{'r' if wide else 'e'}{letter}x" for letter in (a, b))
    n = rng.choice(
        [0, 1, 3, 8, 15, 60, 63, 64, 0x3C0, 0xFFFF, 0x7FFFFFFF, -1, -8, -64, -0x80000000]
    )
    return rng.choice([
        f"and {x}, {n}", f"and {x}, {abs(n) & 0xFFFF}", f"mov {x}, {n}",
        f"{rng.choice('add sub or xor and mov adc sbb'.split())} {x}, {rng.choice([y, n])}",
        f"{rng.choice(['shl', 'shr', 'sar'])} {x}, {rng.choice([0, 1, 2, 6, 28, 31, 32, 60, 63])}",
        f"{rng.choice(['inc', 'dec', 'neg', 'not'])} {x}", f"imul {x}, {y}, {n}",
        f"lea {x}, [r{b}x+r{c}x*{rng.choice([1, 2, 4, 8])}+{n}]", f"xchg {x}, {y}",
        f"{rng.choice(['movzx', 'movsx'])} {x}, {b}{rng.choice('lx')}", f"movzx e{a}x, {b}h",
        f"movsxd r{a}x, e{b}x", "cdqe", f"mov {a}l, {b}l", f"add {a}x, {b}x",
        f"cmp {x}, {y}; cmov{rng.choice(['a', 'b', 'g'])} {x}, {y}",
        f"cmp {y}, {x}; cmovb {x}, {y}",
        f"mov [rbp+{MEMORY + rng.choice([0, 4, 8])}], {x}",
        f"mov {x}, [rbp+{MEMORY + rng.choice([0, 4, 8])}]",
    ])  # fmt: skip


def test_values_hold_of_what_the_processor_computes():
    """rax and rcx start secret. Each program runs with four secrets and the same public words."""
    rng = random.Random(5)
    sources = [
        [random_arithmetic(rng) for _ in range(rng.randrange(1, 9))] for _ in range(4000 * ROUNDS)
    ]
    code = assemble("".join(";".join(source) + "; ret; .balign 128\n" for source in sources))
    jobs, models = [], []
    for n in range(len(sources)):
        machine, model, previous = machine_for(code[128 * n : 128 * n + 128]), public_state(), None
        model.taint[state.RAX] = model.taint[state.RCX] = 0xFF
        instruction = machine.decode(0)
        while NAMES[instruction.mnemonic] != "ret":
            machine.effect(instruction, previous, ())(model)
            previous, instruction = instruction, machine.decode(instruction.next_ip)
        record = random_record(rng, "")
        secrets = [bytes(16), b"\xff" * 16, rng.randbytes(16), rng.randbytes(16)]
        jobs += [(machine.code[: instruction.ip], secret + record[16:]) for secret in secrets]
        models.append(model)
    results, bounded = processor.run(jobs, native=True), 0
    for n, model in enumerate(models):
        for index, value in enumerate(model.values[:4]):
            if value is None:
                continue
            words = [struct.unpack_from("<q", r, 8 * index)[0] for r in results[4 * n : 4 * n + 4]]
            if not value.drift:
                bounded += 1
                assert all(value.low <= word <= value.high for word in words), sources[n]
            if value.spread < intervals.LINE:
                parts = [{(word - s) % 2**64 for s in range(value.spread + 1)} for word in words]
                public = set.intersection(*parts)
                assert any(p % value.step == value.residue for p in public), sources[n]
    assert bounded > len(sources) // 2
