"""Search a process's ordinary memory: it calls `dump`, and a test reads the file."""

import ctypes


def dump(path):
    """Save all the memory that this thread can both read and write."""
    write = ctypes.CDLL(None).write  # it fails, and does not fault, on protected memory
    with open(path, "wb", buffering=0) as file, open("/proc/self/maps") as maps:
        for span, permissions, *_ in map(str.split, maps.readlines()):
            start, end = (int(bound, 16) for bound in span.split("-"))
            if permissions.startswith("rw"):
                write(file.fileno(), ctypes.c_void_p(start), ctypes.c_size_t(end - start))


def found_in(path, secrets):
    """The names of the secrets of which an aligned word is there. Any 15 bytes hold such a word."""
    names = {
        int.from_bytes(secret[at : at + 8], "little"): name
        for name, secret in secrets.items()
        for at in range(len(secret) - 7)
    }
    return {names[word] for word in names.keys() & memoryview(path.read_bytes()).cast("Q")}
