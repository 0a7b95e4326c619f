"""The errors that a header names, and programs that were written against an earlier header."""

import lzma
import re
import shutil
from pathlib import Path

import pytest

import ctpy as ct
from ctpy import Array, Bytes, u8, u32
from tests.abi.format1.old import unwrap, walk
from tests.runtime.c_programs import build, run

FORMAT1 = Path(__file__).with_name("format1")
NEVER = "This library never returns these"


@ct.jit
def first(data: Bytes[4]) -> u8:
    return data[0]


def header(folder, functions, **options):
    ct.export(functions, folder / "libold.so", ["baseline"], **options)
    return (folder / "libold.h").read_text()


def numbers(text):
    return {name: int(n) for name, n in re.findall(r"#define OLD_ERROR_(\w+) (\d+)", text)}


def test_numbers_do_not_depend_on_what_else_is_exported(tmp_path):
    alone = numbers(header(tmp_path, [unwrap]))
    assert alone == numbers(header(tmp_path, [walk, unwrap]))
    assert len(set(alone.values())) == len(alone)
    # Programs are compiled with these.
    assert (alone["VALUE"], alone["INVALID_TAG"], alone["MEMORY_RAISED"]) == (100, 109, 119)
    assert alone["FORGED"] == 974054895


def test_a_header_lists_what_can_happen_and_keeps_other_names_apart(tmp_path):
    listed, retired = header(tmp_path, [first]).split(NEVER)
    assert "It may be refused: NULL, OVERLAP, MEMORY, ISOLATION\n" in listed
    assert {"CAPACITY", "RANGE", "CPU", "INDEX", "VALUE"} <= numbers(retired).keys()
    listed, retired = header(tmp_path, [unwrap]).split(NEVER)
    assert {"CAPACITY", "RANGE", "VALUE", "FORGED"} <= numbers(listed).keys()


PROGRAM = """
#include <libold.h>
int main(void) {
    const uint8_t *text = (const uint8_t *)"abcdef";
    uint8_t out[8];
    size_t room = 8;
    if (old_unwrap(text, text, 6, 1, out, &room) != OLD_OK || room != 2 || out[0] != 'd') return 1;
    room = 8;
    if (old_unwrap(text, text, 3, 1, out, &room) != OLD_ERROR_VALUE) return 2;
    room = 8;
    switch (old_unwrap(text + 1, text, 6, 1, out, &room)) {
    case OLD_ERROR_FORGED: return 0;
    case OLD_ERROR_INDEX: case OLD_ERROR_CPU: case OLD_ERROR_VALUE: default: return 3;
    }
}
"""


def test_a_program_for_the_first_release_works_with_a_new_export(tmp_path):
    (tmp_path / "libold.so").write_bytes(lzma.decompress((FORMAT1 / "libold.so.xz").read_bytes()))
    shutil.copy(FORMAT1 / "libold.h", tmp_path)
    earlier = numbers((tmp_path / "libold.h").read_text())
    run(compiled_then := build(tmp_path, PROGRAM, "-lold", name="then"))
    header(tmp_path, [unwrap])
    run(build(tmp_path, PROGRAM, "-lold"))
    header(tmp_path, [unwrap], error_numbers={k: n for k, n in earlier.items() if n >= 16})
    run(compiled_then)


@pytest.mark.parametrize("libraries", ["-lold -lnew", "-lnew -lold"])
def test_both_formats_share_protected_memory(tmp_path, libraries):
    (tmp_path / "libold.so").write_bytes(lzma.decompress((FORMAT1 / "libold.so.xz").read_bytes()))
    ct.export([first], tmp_path / "libnew.so", ["baseline"])
    source = """
        #include <libnew.h>
        void *old_protected_alloc(size_t);
        int main(void) {
            uint8_t *key = old_protected_alloc(4), byte = 0;
            return new_protected_write(key, "abcd", 4) || new_first(key, &byte) || byte != 'a';
        }
    """
    run(build(tmp_path, source, *libraries.split()))


def test_a_short_buffer_is_told_how_many_items_it_needs(tmp_path):
    @ct.jit
    def both(words: Array[u32], data: bytes) -> tuple[Array[u32], bytes]:
        return words, data + data

    header(tmp_path, [both])
    source = """
        #include <assert.h>
        #include <libold.h>
        int main(void) {
            uint32_t words[3] = {1, 2, 3}, copy[3];
            uint8_t data[2] = {4, 5}, twice[4];
            size_t items = 0, bytes = 0, plenty = 9;
            assert(old_both(words, 3, data, 2, NULL, &items, NULL, &bytes) == OLD_ERROR_CAPACITY);
            assert(items == 3 && bytes == 4);
            assert(!old_both(words, 3, data, 2, copy, &items, twice, &bytes) && twice[3] == 5);
            bytes = 3;
            assert(old_both(words, 3, data, 2, copy, &plenty, twice, &bytes) == OLD_ERROR_CAPACITY);
            assert(plenty == 9 && bytes == 4);
            items = 0;
            assert(old_both(words, 3, data, 2, copy, &items, twice, NULL) == OLD_ERROR_CAPACITY);
        }
    """
    run(build(tmp_path, source, "-lold"))
