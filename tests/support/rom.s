# A 64 KiB ROM that stands in for the BIOS: it enters long mode and runs a table of calls.
#
# The image at IMAGE starts with the page tables' root, and its next page is the table:
#   calls, body, rbp, bytes of frame to copy, end of the image; then (frame copy, status) a call.
# The body's exit is patched to jump to EXIT. A fault ends the call with status 2^32 + its vector.

        .set ROM, 0xffff0000
        .set IMAGE, 0x200000
        .set TABLE, IMAGE + 0x1000
        .set CALLS, TABLE
        .set BODY, TABLE + 8
        .set FRAME, TABLE + 16
        .set COPIED, TABLE + 24
        .set END, TABLE + 32
        .set CURRENT, TABLE + 40
        .set FIRST, TABLE + 48
        .set STACK, 0x8000

        .intel_syntax noprefix
        .code64
start:
exit:   mov eax, eax
finish: mov rbx, [CURRENT]
        mov [rbx + 8], rax
        mov rsi, [FRAME]
        mov rdi, [rbx]
        mov rcx, [COPIED]
        rep movsb
        add qword ptr [CURRENT], 16
        dec qword ptr [CALLS]
        jnz next
        mov qword ptr [0x5000], 0x6003  # map memory flat: the debugger saves by virtual address
        mov qword ptr [0x6000], 0x83
        mov eax, 0xc0000083
        mov [0x6018], rax
        mov eax, 0x5000
        mov cr3, rax
        xchg bx, bx                     # stops in the debugger, which saves the image
        hlt

next:   mov esp, STACK
        mov rbx, [CURRENT]
        mov rsi, [rbx]
        mov rbp, [FRAME]
        mov rdi, rbp
        mov rcx, [COPIED]
        rep movsb
        jmp [BODY]

getrandom:                              # the only system call that a body makes
        xor eax, eax
1:      cmp rax, rsi
        je 2f
        rdrand r11d
        mov [rdi + rax], r11b
        inc rax
        jmp 1b
2:      jmp rcx

        .balign 16
faults:
        .set vector, 0
        .rept 32
        .balign 16
        movabs rax, (1 << 32) + vector
        jmp finish
        .set vector, vector + 1
        .endr

long_mode:
        mov eax, 0xe7                   # SSE, AVX and AVX-512 state
        xor ecx, ecx
        xor edx, edx
        xsetbv
        mov ecx, 0xc0000082             # where `syscall` goes
        mov eax, ROM + (getrandom - start)
        wrmsr
        mov qword ptr [CURRENT], FIRST
        jmp next

        .code32
protected_mode:
        mov ax, 16
        mov ds, ax
        mov es, ax
        mov ss, ax
        mov eax, IMAGE                  # Bochs loads the image in one piece, but hands out its
1:      mov edx, [eax]                  # blocks of memory in the order of their first use
        add eax, 0x1000
        cmp eax, [END]
        jb 1b
        lidt [ROM + (idt_pointer - start)]
        mov eax, 0x40620                # PAE, FXSAVE, SIMD exceptions, XSAVE
        mov cr4, eax
        mov eax, IMAGE
        mov cr3, eax
        mov ecx, 0xc0000080
        mov eax, 0x101                  # long mode, `syscall`
        xor edx, edx
        wrmsr
        mov eax, 0x80010033             # paging, write protection
        mov cr0, eax
        ljmp 24, ROM + (long_mode - start)

        .code16
real_mode:
        data32 lgdt cs:[gdt_pointer - start]
        mov eax, 0x11
        mov cr0, eax
        data32 ljmp 8, ROM + (protected_mode - start)

        .balign 16
gdt:    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff, 0x00af9b000000ffff
idt:
        .set vector, 0
        .rept 32
        .word faults - start + 16 * vector, 24, 0x8e00, ROM >> 16, 0, 0, 0, 0
        .set vector, vector + 1
        .endr
gdt_pointer:
        .word 31
        .long ROM + (gdt - start)
idt_pointer:
        .word 511
        .long ROM + (idt - start)

        .org 0xfff0
        jmp real_mode
        .org 0x10000
