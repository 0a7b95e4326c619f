"""The machine code between a caller and a body, as a function of the `Entry` alone.

A wrapper has the C signature `int NAME(parameters..., results...)`. It checks pointers, lengths,
capacities and overlap before it writes anything, takes a frame, and jumps to the body. When the
body jumps back, it clears every register that a secret could be in. It has no `call`, no indirect
jump and one `ret`; only a gate calls out. No secret decides a branch or an address in it, and none
is stored outside the frame.

r10 holds zero, or an address at which to leave `Entry.details` after a failure. Its lowest bit asks
an unisolated wrapper to open the protection key.

Exported libraries are verified against this code, so a change to the bytes is a new format.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from ctpy.abi import mxcsr, pool, process, signals
from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import (
    FIRST_FAILURE,
    MAX_BYTES,
    SIZE,
    USED,
    VALUE,
    Entry,
    Gate,
    Slot,
    slot_offset,
)
from ctpy.abi.process import PRCTL, SIGPROCMASK, feature_bits, syscall, wipe
from ctpy.abi.sizes import emit_size, temporaries
from ctpy.abi.status import Status

ARGUMENT_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
GATE_STACK = 256 << 10
OPEN_KEY = 1
_SMALL_FRAME = 4096

_SAVED = ("rbp", "rbx", "r12", "r13", "r14", "r15")
_SCRATCH_REGISTERS = ("ecx", "edx", "esi", "edi", "r8d", "r9d", "r10d", "r11d")

# The wrapper's own variables, from rsp. They are all public, and out of the body's reach.
_REQUEST, _NODE, _OLD_SIGNALS, _RESTORE_BYPASS, _SCRATCH_BYTES, _SLOTS = range(0, 48, 8)
_CALLERS_MXCSR = _RESTORE_BYPASS + 4  # both are 32 bits
# Each slot has four: the caller's pointer (or a public scalar), the size in bytes, the caller's
# `size_t *`, and the address that the body is given where that is in scratch.
_POINTER, _BYTES, _LENGTH_POINTER, _COPY = range(0, 32, 8)


def c_words(slots: Sequence[Slot]) -> int:
    """How many arguments the C function takes."""
    return sum(2 if is_free(slot) else 1 for slot in slots if slot.role != "scratch")


def is_free(slot: Slot) -> bool:
    """Whether a slot is a buffer whose length C passes."""
    return not slot.scalar and slot.size is None and not slot.counted


def is_written(slot: Slot) -> bool:
    return slot.written or slot.role != "parameter"


def required_bits(entry: Entry) -> int:
    """The bits of `process.FEATURES` without which this entry must not run."""
    if entry.store_bypass == "ssbd":
        return feature_bits([*entry.features, "ssbd"])
    return feature_bits(entry.features)


def refusals(entry: Entry) -> set[Status]:
    """What the wrapper of this entry can return in place of running the body."""
    wrapper = _Wrapper(Assembler(), entry, None)
    buffers = [slot for _, slot in wrapper.buffers if slot.size != 0]
    lengths = sum(is_free(slot) and slot.role == "result" for slot in buffers)
    possible = {
        Status.NULL: bool(buffers),
        Status.LENGTH: any(is_free(slot) or slot.counted for slot in entry.slots),
        Status.CAPACITY: lengths > 0,
        Status.OVERLAP: len(buffers) + lengths > 1 and any(map(is_written, buffers)),
        Status.MEMORY: True,
        Status.ISOLATION: wrapper.protected,
        Status.SYSTEM: wrapper.blocks_signals or entry.store_bypass == "ssbd",
    }
    return {status for status, can in possible.items() if can}


def emit_wrapper(
    asm: Assembler, entry: Entry, codes: Sequence[int], body: str, in_place: tuple[int, int] | None
) -> None:
    """Emit into the current routine, and define `@exit` there for the body to jump to.

    `codes` is what to return for each of `entry.failures`; if empty, the body's status as it is.
    `in_place` is a parameter and a result that may start at one address. The body never sees that:
    it is given a copy of one of them.
    """
    _Wrapper(asm, entry, in_place).emit(codes, body)


def emit_gate(asm: Assembler, entry: Entry, gate: Gate, pointer: str) -> None:
    """Call the foreign function at `[rip+pointer]` on the stack below the spills."""
    pushed = max(gate.words - len(ARGUMENT_REGISTERS), 0)
    callers_mxcsr = f"[rbx+{8 + _CALLERS_MXCSR}]"
    bare = _is_bare(entry)
    fence = "" if bare else "lfence;"
    asm(f"""
        {fence} mov rbx, rsp
        lea rsp, [rbp-{_spill_bytes(entry) + 8 * pushed}]; and rsp, -16
    """)
    if entry.vector_multiplies:
        asm("mov r15, [rip+state]")
        mxcsr.emit_restore(asm, callers_mxcsr, fence=bare)
    for index in range(gate.words):
        word = f"[rbp+{entry.gate_arguments + 8 * index}]"
        if index < len(ARGUMENT_REGISTERS):
            asm(f"mov {ARGUMENT_REGISTERS[index]}, {word}")
        else:
            asm(f"mov rax, {word}; mov [rsp+{8 * (index - len(ARGUMENT_REGISTERS))}], rax")
    if "avx" in entry.features:
        asm("vzeroupper")
    asm(f"xor eax, eax; {fence} call [rip+{pointer}]; {fence}")
    if entry.vector_multiplies:
        mxcsr.emit_set(asm, callers_mxcsr, fence=bare)
        asm(fence)
    asm("mov rsp, rbx; ret")


def _is_bare(entry: Entry) -> bool:
    """Whether the only fences are those around MXCSR, on the CPUs where it is set."""
    return entry.format >= 3 and not entry.spectre and entry.store_bypass != "fenced"


def _spill_bytes(entry: Entry) -> int:
    """The spills, rounded so that rbp is 48 mod 64 when they start at a multiple of 64."""
    return -(-entry.spills // 64) * 64 + 48


class _Wrapper:
    """r15 is the process state, rbx the pool's node and r12d the status, except in the body."""

    def __init__(self, asm: Assembler, entry: Entry, in_place: tuple[int, int] | None) -> None:
        self.asm, self.entry, self.in_place = asm, entry, in_place
        self.slots = list(enumerate(entry.slots))
        self.buffers = [(k, s) for k, s in self.slots if not s.scalar and s.role != "scratch"]
        self.protected = entry.isolation != "none"
        concurrent = entry.isolation == "concurrent"
        # A failed argument check writes nothing, so not even zeroes may reach the caller before it.
        checks = any(failure.argument for failure in entry.failures)
        self.copied = [
            (k, s)
            for k, s in self.buffers
            if (concurrent and not s.streamed and not s.counted) or (checks and s.zeroed)
        ]
        self.in_scratch = self.copied + [(k, s) for k, s in self.slots if s.role == "scratch"]
        # The input that is copied only when it shares the result's address.
        self.shared = None
        if in_place and not any(k in in_place for k, _ in self.copied):
            self.shared = in_place[0]
            self.in_scratch.append(self.slots[self.shared])
        self.blocks_signals = concurrent or bool(entry.gates)
        self.watches_signals = self.protected and not self.blocks_signals
        self.below = _spill_bytes(entry) + (GATE_STACK if entry.gates else 0)
        self.spare = _SLOTS + 32 * len(entry.slots)
        self.locals = self.spare + 8 * max([3, *(temporaries(s.capacity) for s in entry.slots)])
        self.secret_scalars: dict[int, str] = {}  # where each waits until there is a frame

    def emit(self, codes: Sequence[int], body: str) -> None:
        asm = self.asm
        asm("; ".join(f"push {register}" for register in _SAVED))
        asm(f"sub rsp, {self.locals}; mov r15, [rip+state]; mov [rsp+{_REQUEST}], r10")
        if self.watches_signals:
            signals.emit_watch(asm)
        self.take_arguments()
        self.check_sizes()
        self.check_pointers()
        self.check_overlap()
        self.enter_thread_state()
        self.take_frame()
        self.switch_key(process.emit_open_key)
        self.fill_frame()
        entry, callers_mxcsr = self.entry, f"[rsp+{_CALLERS_MXCSR}]"
        bare = _is_bare(entry)
        if entry.vector_multiplies:
            mxcsr.emit_set(asm, callers_mxcsr, fence=bare)
        if (
            entry.spectre
            or entry.store_bypass == "fenced"
            or (entry.vector_multiplies and not bare)
        ):
            asm("lfence")
        asm(f"jmp {body}")

        asm(f"@exit:; mov r12d, eax; mov r15, [rip+state]; mov rbx, [rsp+{_NODE}]")
        if entry.vector_multiplies:
            if not (entry.spectre or bare):  # with `spectre`, the body has ended with one
                asm("lfence")
            mxcsr.emit_restore(asm, callers_mxcsr, fence=bare)
        self.clear_registers()
        self.deliver()
        self.wipe_frame()
        self.switch_key(process.emit_close_key)
        self.translate(codes)
        asm("@give_back:")
        pool.emit_give_back(asm, scratch=bool(self.in_scratch))
        self.leave_thread_state()
        asm("@leave:")
        if self.watches_signals:
            always = entry.system_calls or (self.holds_secrets() and entry.store_bypass == "ssbd")
            signals.emit_clean_up(asm, self.spare, always=always)
        asm(f"mov eax, r12d; add rsp, {self.locals}")
        asm("; ".join(f"xor {register}, {register}" for register in _SCRATCH_REGISTERS))
        asm("; ".join(f"pop {register}" for register in reversed(_SAVED)) + "; ret")
        self.refusals()

    def at(self, slot: int, word: int) -> str:
        return f"[rsp+{_SLOTS + 32 * slot + word}]"

    def holds_secrets(self) -> bool:
        """Whether a system call on the way in must count as a signal: see `signals`."""
        return self.entry.format >= 2 and self.watches_signals and bool(self.secret_scalars)

    def take_arguments(self) -> None:
        stack = itertools.count(self.locals + 8 * len(_SAVED) + 8, 8)
        sources = itertools.chain(ARGUMENT_REGISTERS, (f"[rsp+{offset}]" for offset in stack))
        for k, slot in self.slots:
            if slot.role == "scratch":
                continue
            source = next(sources)
            if slot.scalar and slot.secret:
                if source in ARGUMENT_REGISTERS:
                    vector = f"xmm{ARGUMENT_REGISTERS.index(source)}"
                    self.asm(f"movq {vector}, {source}; xor {source}, {source}")
                    source = vector
                self.secret_scalars[k] = source
                continue
            self.asm(f"mov rax, {source}; {_extend(slot)}; mov {self.at(k, _POINTER)}, rax")
            if is_free(slot):
                word = _BYTES if slot.role == "parameter" else _LENGTH_POINTER
                self.asm(f"mov rax, {next(sources)}; mov {self.at(k, word)}, rax")

    def check_sizes(self) -> None:
        """Leave every buffer's size at _BYTES."""
        asm = self.asm
        words = [_SLOTS + 32 * k + (_POINTER if s.scalar else _BYTES) for k, s in self.slots]
        for k, slot in self.slots:
            size = self.at(k, _BYTES)
            if slot.scalar:
                continue
            if slot.size is not None:
                asm(f"mov rax, {slot.size}; mov {size}, rax")
            elif slot.capacity is None:
                asm(f"mov rax, {-(-MAX_BYTES // slot.item)}; cmp {size}, rax; jae @length")
                if slot.item > 1:
                    asm(f"mov rax, {slot.item}; imul rax, {size}; mov {size}, rax")
            else:
                emit_size(asm, slot.capacity, self.entry.slots, words, self.spare, "@length")
                asm(f"mov {size}, rax")

    def check_pointers(self) -> None:
        for k, slot in self.buffers:
            if is_free(slot) and slot.role == "result":
                self.asm(f"""
                    mov rax, {self.at(k, _LENGTH_POINTER)}; test rax, rax; je @null
                    mov rax, [rax]; mov rcx, {slot.item}; mul rcx; jo .enough
                    cmp rax, {self.at(k, _BYTES)}; jb @capacity; .enough:
                """)
            self.asm(f"""
                cmp qword {self.at(k, _POINTER)}, 0; je .null; .fine:
                cold; .null:; cmp qword {self.at(k, _BYTES)}, 0; jne @null; jmp .fine
            """)

    def check_overlap(self) -> None:
        spans = [(self.at(k, _POINTER), self.at(k, _BYTES), is_written(s)) for k, s in self.buffers]
        spans += [
            (self.at(k, _LENGTH_POINTER), "8", True)
            for k, slot in self.buffers
            if is_free(slot) and slot.role == "result"
        ]
        may_share = tuple(self.at(k, _POINTER) for k in self.in_place or ())
        for (a, a_size, a_written), (b, b_size, b_written) in itertools.combinations(spans, 2):
            if a_written or b_written:
                same = "test rax, rax; je .apart" if (a, b) == may_share else ""
                self.asm(f"""
                    mov rax, {a}; sub rax, {b}; cmp rax, {b_size}; jb .inside
                    neg rax; cmp rax, {a_size}; jb .inside
                  .apart:
                  cold
                  .inside:
                    {same}
                    xor eax, eax; cmp rax, {a_size}; je .apart; cmp rax, {b_size}; je .apart
                    jmp @overlap
                """)

    def enter_thread_state(self) -> None:
        asm = self.asm
        if self.protected:
            asm("cmp dword [rip+refuse], 0; jne @isolation")
        if self.entry.store_bypass == "ssbd":
            asm(f"""
                {syscall(PRCTL, process.GET_SPECULATION, 0, 0, 0, 0)}
                test eax, eax; js @system
                and eax, 2; mov [rsp+{_RESTORE_BYPASS}], eax; je .off  # PR_SPEC_ENABLE
                {syscall(PRCTL, process.SET_SPECULATION, 0, 4, 0, 0)}  # PR_SPEC_DISABLE
                test eax, eax; jne @system
              .off:
            """)
        if self.blocks_signals:
            # The raw call, since glibc's never blocks the signals that glibc uses itself.
            asm(f"""
                mov qword [rsp+{self.spare}], -1
                {syscall(SIGPROCMASK, 2, f"&[rsp+{self.spare}]", f"&[rsp+{_OLD_SIGNALS}]", 8)}
                test eax, eax; jne @unblockable
            """)

    def leave_thread_state(self) -> None:
        self.asm("@unblock:")
        if self.blocks_signals:
            self.asm(syscall(SIGPROCMASK, 2, f"&[rsp+{_OLD_SIGNALS}]", 0, 8))
        self.asm("@restore_bypass:")
        if self.entry.store_bypass == "ssbd":
            self.asm(f"""
                cmp dword [rsp+{_RESTORE_BYPASS}], 0; je .done
                {syscall(PRCTL, process.SET_SPECULATION, 0, 2, 0, 0)}
              .done:
            """)

    def take_frame(self) -> None:
        asm, protected = self.asm, self.protected
        grow = signals.assume_signal() if self.holds_secrets() else ""
        pool.emit_take(asm, protected=protected, fail="@no_node", on_growth=grow)
        asm(f"mov [rsp+{_NODE}], rbx; mov r13, {self.below + self.entry.frame}")
        pool.emit_reserve(asm, pool.FRAME, protected=protected, fail="@no_memory", on_growth=grow)
        asm(f"mov rbp, [rbx+{pool.FRAME}]; add rbp, {self.below}")
        if not self.in_scratch:
            return
        asm("xor r13d, r13d")
        for k, _ in self.in_scratch:
            asm(f"""
                mov {self.at(k, _COPY)}, r13
                {self.unless_shared(".placed") if k == self.shared else ""}
                add r13, {self.at(k, _BYTES)}; add r13, 64; and r13, -64
              .placed:
            """)
        asm(f"mov [rsp+{_SCRATCH_BYTES}], r13")
        pool.emit_reserve(asm, pool.SCRATCH, protected=protected, fail="@no_memory", on_growth=grow)
        asm(f"mov rax, [rbx+{pool.SCRATCH}]")
        for k, _ in self.in_scratch:
            asm(f"add {self.at(k, _COPY)}, rax")

    def unless_shared(self, label: str) -> str:
        """Text that jumps unless this call is in place. Uses rax."""
        parameter, result = (self.at(k, _POINTER) for k in self.in_place or ())
        return f"mov rax, {parameter}; cmp rax, {result}; jne {label}"

    def switch_key(self, emit: Callable[[Assembler], None]) -> None:
        if self.protected:
            emit(self.asm)
            return
        done = f"@{emit.__name__}"
        self.asm(f"test byte [rsp+{_REQUEST}], {OPEN_KEY}; je {done}")
        emit(self.asm)
        self.asm(f"{done}:")

    def fill_frame(self) -> None:
        asm = self.asm
        if self.entry.store_bypass == "fenced":
            asm("lfence")
        for k, slot in self.copied:
            copy, size = self.at(k, _COPY), self.at(k, _BYTES)
            if slot.role == "parameter":
                asm(_move(copy, self.at(k, _POINTER), size))
                continue
            if slot.zeroed:
                continue
            # What a body leaves unwritten must not be an earlier call's secret. Without a key,
            # that call has wiped it.
            asm(f"cmp dword [r15+{process.KEY_MASK}], 0; je .clean; {wipe(copy, size)}; .clean:")
        if self.shared is not None:
            pointer, size, copy = (self.at(self.shared, w) for w in (_POINTER, _BYTES, _COPY))
            asm(f"""
                {self.unless_shared(".apart")}; {_move(copy, pointer, size)}; jmp .ready
                .apart:; mov rax, {pointer}; mov {copy}, rax; .ready:
            """)
        asm("mov qword [rbp], 0; mov qword [rbp+8], 0")
        for k, slot in self.slots:
            if k in self.secret_scalars:
                source = self.secret_scalars[k]
                asm(f"{'movq' if source[0] == 'x' else 'mov'} rax, {source}; {_extend(slot)}")
            else:
                asm(f"mov rax, {self.at(k, _COPY if (k, slot) in self.in_scratch else _POINTER)}")
            asm(f"mov [rbp+{slot_offset(k, VALUE)}], rax")
            asm(f"mov rax, {slot.item if slot.scalar else self.at(k, _BYTES)}")
            asm(f"mov [rbp+{slot_offset(k, SIZE)}], rax; mov qword [rbp+{slot_offset(k, USED)}], 0")
        start, count = self.entry.details
        for index in range(count):
            asm(f"mov qword [rbp+{start + 8 * index}], 0")
        self.fill_zeroes()

    def fill_zeroes(self) -> None:
        start, end = self.entry.zeroed
        if start < end:
            self.asm(f"lea rdi, [rbp+{start}]; {wipe('rdi', end - start)}")
        for k, slot in self.slots:
            if slot.zeroed:
                self.asm(wipe(f"[rbp+{slot_offset(k, VALUE)}]", self.at(k, _BYTES)))

    def clear_registers(self) -> None:
        asm, features = self.asm, self.entry.features
        wide = "; ".join(
            [f"vpxord xmm{n}, xmm{n}, xmm{n}" for n in range(16, 32)]
            + [f"kxorw k{n}, k{n}, k{n}" for n in range(8)]
        )
        if self.entry.gates:  # foreign code may have used any register that this CPU has
            asm(f"""
                test dword [r15+{process.FEATURES}], {feature_bits(["avx"])}; je .narrow
                vzeroupper
                test dword [r15+{process.FEATURES}], {feature_bits(["avx512f"])}; je .narrow
                {wide}
              .narrow:
                {"; ".join(f"pxor mm{n}, mm{n}" for n in range(8))}; emms
            """)
        elif "avx512f" in features:
            asm(f"vzeroupper; {wide}")
        elif "avx" in features:
            asm("vzeroupper")
        asm(_clear_vectors(16))
        asm("; ".join(f"xor {r}, {r}" for r in (*_SCRATCH_REGISTERS, "r13d", "r14d")))

    def deliver(self) -> None:
        """Give the caller its lengths, the details of a failure, and what was written to copies."""
        asm = self.asm
        start, count = self.entry.details
        if count:
            details = "; ".join(
                f"mov rax, [rbp+{start + 8 * n}]; mov [rcx+{8 * n}], rax" for n in range(count)
            )
            asm(f"""
                test r12d, r12d; jne .failed; .done:
                cold; .failed:; mov rcx, [rsp+{_REQUEST}]; and rcx, -8; je .done
                {details}; jmp .done
            """)
        asm("test r12d, r12d; je @deliver")
        is_batch = any(slot.counted for _, slot in self.slots)  # whose other rows have written
        for index, failure in enumerate(self.entry.failures):
            if failure.argument and not is_batch:
                asm(f"cmp r12d, {FIRST_FAILURE + index}; je @delivered")
        asm("@deliver:")
        for k, slot in self.buffers:
            size = self.at(k, _BYTES)
            if is_free(slot) and slot.role == "result":
                # A failed call reports no length, but passes on all the zeroes that the body wrote.
                asm(f"""
                    mov rax, [rbp+{slot_offset(k, USED)}]; cmp rax, {size}; cmova rax, {size}
                    xor edx, edx; mov r13, rax; test r12d, r12d; cmovne rax, rdx; cmovne r13, {size}
                    {f"mov rcx, {slot.item}; div rcx" if slot.item > 1 else ""}
                    mov rcx, {self.at(k, _LENGTH_POINTER)}; mov [rcx], rax
                """)
                size = size if slot.zeroed else "r13"
            if (k, slot) in self.copied and is_written(slot):
                asm(_move(self.at(k, _POINTER), self.at(k, _COPY), size))
        asm("@delivered:")

    def wipe_frame(self) -> None:
        if self.entry.gates:  # valgrind takes what was a stack to be gone
            self.asm(f"mov rcx, [rbx+{pool.FRAME}]")
            self.asm(process.tell_valgrind(process.MAKE_MEMORY_DEFINED, "rcx", GATE_STACK))
        if self.protected:
            scratch = wipe(f"[rbx+{pool.SCRATCH}]", f"[rsp+{_SCRATCH_BYTES}]")
            self.asm(f"""
                cmp dword [r15+{process.KEY_MASK}], 0; je .wipe; .done:
              cold
              .wipe:
                {self.frame_wiper()}
                {scratch if self.in_scratch else ""}
                jmp .done
            """)

    def frame_wiper(self) -> str:
        """`rep stosb` is slow to start, so a small frame gets stores of a clear register."""
        start, size = f"[rbx+{pool.FRAME}]", self.below + self.entry.frame
        if "avx" not in self.entry.features or size > _SMALL_FRAME:
            return wipe(start, size)
        register, width = ("zmm0", 64) if "avx512f" in self.entry.features else ("ymm0", 32)
        places = ["rdi", *(f"rdi+{at}" for at in range(width, 128, width))]
        return f"""
            mov rdi, {start}; mov ecx, {-(-size // 128)}  # the frame has whole pages
          .more:
            {"; ".join(f"vmovups [{place}], {register}" for place in places)}
            sub rdi, -128; sub ecx, 1; jne .more
        """

    def translate(self, codes: Sequence[int]) -> None:
        if codes:
            choices = "; ".join(
                f"mov ecx, {code}; cmp eax, {FIRST_FAILURE + index}; cmove r12d, ecx"
                for index, code in enumerate(codes)
            )
            self.asm(f"""
                test r12d, r12d; jne .failed; .done:
                cold; .failed:; mov eax, r12d; {choices}; jmp .done
            """)

    def refusals(self) -> None:
        """The ways out that never reach the body."""
        early = (Status.NULL, Status.LENGTH, Status.CAPACITY, Status.OVERLAP, Status.ISOLATION)
        for label, status, resume in [
            *((status.name.lower(), status, "leave") for status in (*early, Status.SYSTEM)),
            ("unblockable", Status.SYSTEM, "restore_bypass"),
            ("no_node", Status.MEMORY, "unblock"),
            ("no_memory", Status.MEMORY, "give_back"),
        ]:
            clear = _clear_vectors(len(ARGUMENT_REGISTERS) if self.secret_scalars else 0)
            self.asm(f"@{label}:")
            if status == Status.CAPACITY and self.entry.format >= 2:
                self.report_capacities()
            self.asm(f"mov r12d, {status.value}; {clear}; jmp @{resume}")

    def report_capacities(self) -> None:
        """Raise each capacity that is too small to what is needed."""
        for k, slot in self.buffers:
            if is_free(slot) and slot.role == "result":
                self.asm(f"""
                    mov rsi, {self.at(k, _LENGTH_POINTER)}; test rsi, rsi; je .next
                    mov rcx, {slot.item}; mov rax, {self.at(k, _BYTES)}; add rax, rcx; sub rax, 1
                    xor edx, edx; div rcx; cmp [rsi], rax; jae .next; mov [rsi], rax
                  .next:
                """)


def _extend(slot: Slot) -> str:
    """Text that extends a narrow scalar in rax, whose upper bits C leaves undefined."""
    if not slot.scalar or slot.item == 8:
        return ""
    if slot.item == 4:
        return "movsxd rax, eax" if slot.signed else "mov eax, eax"
    return f"{'movsx' if slot.signed else 'movzx'} rax, {'al' if slot.item == 1 else 'ax'}"


def _move(destination: str, source: str, size: str) -> str:
    return f"mov rdi, {destination}; mov rsi, {source}; mov rcx, {size}; rep movsb"


def _clear_vectors(count: int) -> str:
    return "; ".join(f"pxor xmm{n}, xmm{n}" for n in range(count))
