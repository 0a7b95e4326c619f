"""The three tasks of FaCT's user study, written the obvious way.

In Python each of them leaks: by a loop's length, an index or an early return. Compiled, none does.
"""

import ctpy as ct
from ctpy import Secret


@ct.jit
def remove_secret_padding(buffer: Secret[bytearray], length: Secret[int]) -> None:
    """Zero everything past the first `length` bytes."""
    for i in range(len(buffer)):
        if i >= length:
            buffer[i] = 0


@ct.jit
def check_pkcs7_padding(buffer: Secret[bytes]) -> Secret[bool]:
    """Whether the buffer ends in n bytes of value n, for some n from 1 to 255."""
    if len(buffer) == 0:
        return False
    count = buffer[-1]
    if count == 0 or count > len(buffer):
        return False
    for i in range(min(len(buffer), 255)):
        if i < count and buffer[-1 - i] != count:
            return False
    return True


@ct.jit
def remove_pkcs7_padding(buffer: Secret[bytearray]) -> Secret[int]:
    """Zero the padding and give the message's length; or change nothing and give -1."""
    if len(buffer) == 0 or not check_pkcs7_padding(buffer):
        return -1
    length = len(buffer) - buffer[-1]
    remove_secret_padding(buffer, length)
    return length
