"""`try` and `with`, for errors that public and secret values decide."""

import contextlib

import ctpy as ct
from ctpy import Bytes, Public, Range

Byte = Range[256]


@ct.jit
def a_secret_error_is_caught(a: Byte, b: Range[3], table: Bytes[4]):
    try:
        value = table[a // b]
    except ZeroDivisionError:
        return -1
    except IndexError:
        value = 256
    else:
        value += 1000
    return value


class Rejected(ValueError):
    def __init__(self, place):
        super().__init__(f"rejected at {place}")
        self.place = place


def _scan(data):
    for place, byte in enumerate(data):
        if byte & 7 == 0:
            raise Rejected(place)


@ct.jit
def an_exception_carries_a_secret(data: Bytes[6]):
    try:
        _scan(data)
    except ValueError as error:
        return error.place
    return -1


@ct.jit
def finally_runs_on_every_way_out(x: Public[Range[5]], out: Bytes[3]):
    for i in range(3):
        try:
            if x == 0:
                continue
            if x == 1:
                break
            if x == 2:
                return i
            out[i] = 8 // (x - 3)
        finally:
            out[i] ^= 1
    return 9


class Wiping:
    def __init__(self, buffer):
        self.buffer = buffer

    def __enter__(self):
        return self.buffer

    def __exit__(self, kind, error, traceback):
        self.buffer[0] = 0
        return kind is KeyError


@contextlib.contextmanager
def _marking(out):
    out[1] = 1
    try:
        yield out
    finally:
        out[1] ^= 3


@ct.jit
def context_managers(x: Range[3], out: Bytes[3]):
    with Wiping(out) as buffer, _marking(out):
        buffer[2] = {0: 5, 1: 6}[x]
    with contextlib.suppress(IndexError):
        out[x + 2] = 7


@ct.jit
def an_error_in_a_handler_goes_on(x: Public[Range[4]]):
    try:
        return 6 // (x & 1)
    except ArithmeticError as error:
        if x:
            raise KeyError(x) from error
        raise


@ct.jit
def a_buffer_that_only_the_failing_path_keeps(key: Bytes[4], data: Public[bytes]):
    out, words = bytearray(8), key[:]
    try:
        for _ in (1 for _ in data[:3]):
            out[2:] = out
            words[1] = 1
            words = words[:1]
    except ValueError:
        return -1
    except LookupError:
        pass
    return len(out)
