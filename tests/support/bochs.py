"""Run machine code on Bochs's Tiger Lake, which has AVX-512, IFMA, VBMI and VAES.

Every region ends at an unmapped page, so an access past a buffer is a fault.
"""

import functools
import os
import struct
import subprocess
import tempfile
from pathlib import Path

PAGE = 4096
IMAGE = 0x200000  # as in rom.s
EXIT = 0xFFFF0000
FAULT = 1 << 32

_CONFIG = """
cpu: model=tigerlake, reset_on_triple_fault=0
memory: guest={megabytes}, host={megabytes}
romimage: file=rom
vgaromimage: file=$BXSHARE/VGABIOS-lgpl-latest
optramimage1: file=image, address={address:#x}
display_library: term
magic_break: enabled=1
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
log: log
"""


class Machine:
    """Memory to fill, run once, and read back."""

    def __init__(self, calls):
        table = -(-(48 + 16 * calls) // PAGE) * PAGE
        self.image = bytearray(PAGE + table)
        self.physical = {}
        self.free = 1 << 40
        for page in (0x5000, 0x6000, 0x7000, *range(IMAGE, IMAGE + len(self.image), PAGE)):
            self._map(page, page)
        for page in range(EXIT, 1 << 32, PAGE):
            self._map(page, page)

    def place(self, data):
        """The address of a copy of `data`."""
        size = -(-len(data) // PAGE) * PAGE
        start, page = len(self.image), self.free
        self.image += data.rjust(size, b"\xa5")
        for offset in range(0, size, PAGE):
            self._map(page + offset, IMAGE + start + offset)
        self.free += size + PAGE
        address = page + size - len(data)
        self.physical[address] = start + size - len(data)
        return address

    def read(self, address, size):
        """The start of a region that `place` made."""
        start = self.physical[address]
        return bytes(self.image[start : start + size])

    def run(self, body, rbp, copies, size):
        """Enter `body` once for each of `copies`: `size` bytes, moved to `rbp` and back after.

        Gives `eax` at each exit, or FAULT plus the vector of an exception.
        """
        end = IMAGE + len(self.image)
        calls = [word for copy in copies for word in (copy, 0)]
        words = [len(copies), body, rbp, size, end, 0, *calls]
        struct.pack_into(f"<{len(words)}Q", self.image, PAGE, *words)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "rom").write_bytes(_rom())
            (folder / "image").write_bytes(self.image)
            (folder / "config").write_text(_CONFIG.format(megabytes=(end >> 20) + 8, address=IMAGE))
            save = f'writemem "saved" {IMAGE:#x} {len(self.image):#x}'
            (folder / "commands").write_text(f"continue\n{save}\nquit\n")
            done = subprocess.run(
                ["bochs", "-q", "-f", "config", "-rc", "commands"],
                cwd=folder,
                env={"TERM": "dumb", "PATH": os.environ["PATH"]},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=600,
            )
            assert (folder / "saved").exists(), done.stderr + (folder / "log").read_bytes()[-3000:]
            self.image[:] = (folder / "saved").read_bytes()
        left, *words = struct.unpack_from(f"<{len(words)}Q", self.image, PAGE)
        assert left == 0, "Bochs stopped early"
        return words[6::2]

    def _map(self, virtual, physical):
        table = 0
        for shift in (39, 30, 21):
            at = table + 8 * (virtual >> shift & 511)
            (entry,) = struct.unpack_from("<Q", self.image, at)
            if not entry:
                entry = IMAGE + len(self.image) | 3
                self.image += bytes(PAGE)
                struct.pack_into("<Q", self.image, at, entry)
            table = (entry & -PAGE) - IMAGE
        struct.pack_into("<Q", self.image, table + 8 * (virtual >> 12 & 511), physical | 3)


@functools.cache
def _rom():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name("rom.s")
        subprocess.run(["as", source, "-o", "rom.o"], cwd=folder, check=True)
        subprocess.run(
            ["objcopy", "-O", "binary", "-j", ".text", "rom.o", "rom"], cwd=folder, check=True
        )
        return Path(folder, "rom").read_bytes()
