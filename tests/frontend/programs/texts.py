"""Text as data."""

import binascii

import ctpy as ct
from ctpy import Bytes, Public, Range

Byte = Range[256]
ALPHABET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"


@ct.jit
def text_is_indexed_joined_and_compared(data: bytes):
    text = "".join(ALPHABET[byte & 31] for byte in data)
    return text.encode(), text[:2] == "qq", "q" in text, text < "m"


@ct.jit
def formats_of_a_fixed_width(x: Range[2**20]):
    text = f"{x:08x}-{x:07d}" + "%05X" % x + bin(x)[2:].zfill(20)  # noqa: UP031
    return text.encode(), bin(x).count("1")


@ct.jit
def hexadecimal_there_and_back(data: Bytes[5]):
    number = int(binascii.hexlify(data), 16)
    text = ""
    for byte in data:
        text += format(byte ^ 1, "02x")
    return (
        number,
        binascii.unhexlify(f"{number + 1:012x}"),
        bytes.fromhex(text),
        data.hex().encode(),
    )


@ct.jit
def text_grows_in_a_loop(data: bytes, n: Public[Range[4]]):
    text = "x"
    for byte in data:
        text += chr(byte & 127)
    for _ in range(n):
        text += "="
    return text.encode(), {"x": 1, "=": 2}.get(text[-1], 0)


@ct.jit
def prefixes_may_be_several(data: Bytes[1]):
    low = bytes([data[0] & 3]) + b"z"
    return low.startswith((b"\1z", b"\2")), low.endswith((b"\0z", b"y")), bytearray(low) < b"\2"


@ct.jit
def blocks_of_both_classes(data: Public[bytes]):
    blocks = [data[i : i + 4] for i in range(0, len(data), 4)]
    blocks.append(b"zz")
    return b"|".join(blocks), isinstance(blocks[0], bytes)
