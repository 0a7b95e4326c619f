"""The streaming AEAD against libsodium, in both directions."""

import copy
import io
import itertools
import os
import tracemalloc

import pytest
from nacl import bindings

import ctpy as ct
from ctpy.primitives import InvalidTag
from ctpy.primitives.secretstream import (
    Decryptor,
    Encryptor,
    Tag,
    _chunks,
    decrypt_file,
    encrypt_file,
)
from tests.primitives.stream_support import EVERY_LENGTH, flipped, lengths, randbytes
from tests.support import long
from tests.support.run import run_on

KEY = randbytes(32)


class Sodium:
    """One end of a stream in libsodium: the reader if it is given a header."""

    def __init__(self, header=None):
        self.state = bindings.crypto_secretstream_xchacha20poly1305_state()
        if header is None:
            self.header = self.init_push(KEY)
        else:
            self.init_pull(header, KEY)

    def __getattr__(self, name):
        function = getattr(bindings, f"crypto_secretstream_xchacha20poly1305_{name}")
        return lambda *arguments: function(self.state, *arguments)

    def raw_state(self):
        return bytes(self.state.statebuf)[: _chunks.STATE_SIZE]


def messages(sizes):
    for n in sizes:
        yield randbytes(n), randbytes(n % 37, 1), Tag(n % 7 % 3)
    yield b"last", b"", Tag.FINAL


def test_libsodium_reads_ours():
    ours = Encryptor(ct.Protected.from_bytes(KEY))
    theirs = Sodium(ours.header)
    for data, aad, tag in messages([*EVERY_LENGTH, 70001]):
        assert theirs.pull(ours.push(data, aad, tag), aad) == (data, tag)
        if len(data) % 50 == 1:
            ours.rekey()
            theirs.rekey()


def test_we_read_libsodiums():
    theirs = Sodium()
    ours = Decryptor(KEY, theirs.header)
    for data, aad, tag in messages([*EVERY_LENGTH, 70001]):
        assert ours.pull(theirs.push(data, aad, tag), aad) == (data, tag)
        if len(data) % 50 == 1:
            ours.rekey()
            theirs.rekey()
    ours.finalize()


def test_the_key_is_replaced_when_the_counter_wraps():
    theirs = Sodium()
    theirs.state.statebuf[32:36] = (2**32 - 2).to_bytes(4, "little")
    writer, reader = bytearray(theirs.raw_state()), bytearray(theirs.raw_state())
    first_key = writer[:32]
    for _ in range(3):
        chunk = theirs.push(b"data")
        assert _chunks.push(writer, b"data", b"", 0) == chunk
        assert _chunks.pull(reader, chunk, b"", bytearray(4)) == 0
        assert writer == reader == theirs.raw_state()
    assert writer[:32] != first_key


def test_python_agrees():
    theirs, writer = Sodium(), bytearray(_chunks.STATE_SIZE)
    _chunks.start.py_func(writer, KEY, theirs.header)
    reader, chunk, out = writer.copy(), theirs.push(b"some data", b"aad", 2), bytearray(9)
    assert _chunks.push.py_func(writer, b"some data", b"aad", 2) == chunk
    assert _chunks.pull.py_func(reader, chunk, b"aad", out) == 2 and out == b"some data"
    assert writer == reader == theirs.raw_state()


@long
def test_every_target(any_target):
    theirs, pushes, pulls, expected = Sodium(), [], [], []
    for data, aad, tag in messages(lengths(any_target)):
        before, chunk = theirs.raw_state(), theirs.push(data, aad, tag)
        pushes.append((bytearray(before), data, aad, int(tag)))
        pulls.append((bytearray(before), chunk, aad, bytearray(len(data))))
        expected.append((chunk, data, tag, theirs.raw_state()))
    pushed = run_on(any_target, _chunks.push, pushes)
    pulled = run_on(any_target, _chunks.pull, pulls)
    for push, pull, (chunk, data, tag, after) in zip(pushed, pulled, expected, strict=True):
        assert (push.result, push.arguments[0]) == (chunk, after)
        assert (pull.result, pull.arguments[0], pull.arguments[3]) == (tag, after, data)


def test_a_forgery_is_refused_and_the_stream_goes_on():
    writer = Encryptor(KEY)
    reader = Decryptor(KEY, writer.header)
    first, second = writer.push(b"the first", b"aad"), writer.push(b"the second", b"aad")
    changed = [flipped(first, bit) for bit in range(8 * len(first))]
    cut = [first[:n] for n in range(len(first))]
    for chunk in [*changed, *cut, first + b"\0", second]:
        with pytest.raises(InvalidTag):
            reader.pull(chunk, b"aad")
    with pytest.raises(InvalidTag):
        reader.pull(first)
    assert reader.pull(first, b"aad") == (b"the first", Tag.MESSAGE)
    with pytest.raises(InvalidTag):
        reader.pull(first, b"aad")
    data, _ = reader.pull(second, b"aad", protected=True)
    assert data.equals(b"the second")
    with pytest.raises(InvalidTag, match="cut off"):
        reader.finalize()


def test_nothing_follows_the_final_chunk():
    writer = Encryptor(KEY)
    writer.push(b"", tag=Tag.FINAL)
    with pytest.raises(ValueError, match="final chunk"):
        writer.push(b"more")
    theirs = Sodium()
    reader = Decryptor(KEY, theirs.header)
    assert reader.pull(theirs.push(b"", None, Tag.FINAL)) == (b"", Tag.FINAL)
    with pytest.raises(InvalidTag, match="after its final chunk"):
        reader.pull(theirs.push(b"more"))


def test_a_tag_that_libsodium_does_not_name_is_read_but_not_written():
    with pytest.raises(ValueError, match="Tag"):
        Encryptor(KEY).push(b"", tag=4)
    theirs = Sodium()
    reader = Decryptor(KEY, theirs.header)
    assert reader.pull(theirs.push(b"one", None, 7)) == (b"one", 7)
    assert reader.pull(theirs.push(b"two"))[1] is Tag.MESSAGE


def test_the_state_cannot_be_used_twice():
    with Encryptor(KEY) as writer:
        assert writer.header != Encryptor(KEY).header
        with pytest.raises(TypeError, match="copied"):
            copy.copy(writer)
        if not (child := os.fork()):
            try:
                writer.push(b"")
            except ValueError as error:
                os._exit(0 if "forked" in str(error) else 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    for use in (lambda: writer.push(b""), writer.__enter__):
        with pytest.raises(ValueError, match="wiped"):
            use()


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match="`key`"):
        Encryptor(KEY[:31])
    with pytest.raises(ValueError, match="`header`"):
        Decryptor(KEY, bytes(23))
    with pytest.raises(TypeError, match="`chunk`"):
        Decryptor(KEY, bytes(24)).pull("text")
    with pytest.raises(ValueError, match="`chunk_size`"):
        encrypt_file(KEY, io.BytesIO(), io.BytesIO(), chunk_size=0)
    with pytest.raises(TypeError, match="binary mode"):
        encrypt_file(KEY, io.StringIO("text"), io.BytesIO())


def through(function, data, file=io.BytesIO):
    destination = file()
    function(KEY, file(data), destination, chunk_size=10)
    return destination.getvalue()


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@pytest.mark.parametrize("length", [0, 1, 9, 10, 11, 30, 35])
def test_files_pass_both_ways(length):
    data = randbytes(length)
    sealed = through(encrypt_file, data)
    reader = Sodium(sealed[:24])
    parts, tags = zip(*map(reader.pull, pieces(sealed[24:], 27)))
    assert b"".join(parts) == data and tags == (Tag.MESSAGE,) * (length // 10) + (Tag.FINAL,)
    assert through(decrypt_file, sealed) == data

    writer, (*parts, last) = Sodium(), pieces(data, 10) or [b""]  # whose final chunk may be full
    chunks = [*map(writer.push, parts), writer.push(last, None, Tag.FINAL)]
    assert through(decrypt_file, writer.header + b"".join(chunks)) == data


def test_a_file_that_is_cut_extended_or_reordered_is_refused():
    sealed = through(encrypt_file, randbytes(30))
    header, chunks = sealed[:24], pieces(sealed[24:], 27)
    orders = [order for n in (3, 4) for order in itertools.permutations(chunks, n)]
    reordered = {header + b"".join(order) for order in orders} - {sealed}
    for damaged in [*(sealed[:n] for n in range(len(sealed))), sealed + b"\0", *reordered]:
        with pytest.raises(InvalidTag):
            through(decrypt_file, damaged)


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 3))

    def write(self, data):
        return super().write(data[:3])


def test_short_reads_and_writes_are_completed():
    data = randbytes(35)
    assert through(decrypt_file, through(encrypt_file, data, Trickle), Trickle) == data


def test_a_file_that_would_block_is_not_taken_to_have_ended():
    reading, writing = os.pipe2(os.O_NONBLOCK)
    with open(reading, "rb", 0) as source, open(writing, "wb", 0) as destination:
        with pytest.raises(ValueError, match="`source` must be a blocking file"):
            encrypt_file(KEY, source, io.BytesIO())
        with pytest.raises(ValueError, match="`destination` must be a blocking file"):
            encrypt_file(KEY, io.BytesIO(bytes(1 << 21)), destination)


def test_memory_does_not_grow_with_the_file(tmp_path):
    plain, sealed, opened = (tmp_path / name for name in ("plain", "sealed", "opened"))
    plain.write_bytes(randbytes(8 << 20))
    through(decrypt_file, through(encrypt_file, b"to compile first"))
    tracemalloc.start()
    try:
        for function, old, new in ((encrypt_file, plain, sealed), (decrypt_file, sealed, opened)):
            with old.open("rb") as source, new.open("wb") as destination:
                function(KEY, source, destination)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1 << 19 and opened.read_bytes() == plain.read_bytes()
