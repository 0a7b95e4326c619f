"""From IR to LLVM text, machine code, a shared object and its header."""
