"""A batch in C, and in what `ctpy build` writes."""

import pytest

import ctpy as ct
from ctpy.export import CFunction
from ctpy.verify import verify_library
from tests.batch.test_batch_calls import KEY, count, mix, stir, tag
from tests.runtime.c_programs import build, run

PROGRAM = r"""
#include <stdio.h>
#include "librows.h"

static void show(int returned, const int *status, size_t count) {
    printf("%d:", returned);
    for (size_t row = 0; row < count; row++) printf(" %d", status[row]);
    printf("\n");
}

int main(void) {
    uint32_t x[19], out[19];
    uint8_t divisor[19];
    int status[19];
    for (int row = 0; row < 19; row++) x[row] = row, divisor[row] = row != 9, out[row] = 7;
    x[4] = UINT32_MAX;
    show(rows_mix(19, (const uint8_t *)"\1\2\3\4", x, divisor, out, status), status, 19);
    for (int row = 0; row < 19; row++) printf("%u ", out[row]);
    printf("\n%d %d\n", ROWS_ERROR_RANGE, ROWS_ERROR_ZERO_DIVISION);
    show(rows_mix(0, (const uint8_t *)"key", NULL, NULL, NULL, NULL), status, 0);
    show(rows_mix(19, (const uint8_t *)"key", x, divisor, x, status), status, 0);
    show(rows_mix(SIZE_MAX, (const uint8_t *)"key", x, divisor, out, status), status, 0);

    const uint8_t *messages = (const uint8_t *)"abc.de..f...gh..i...";
    size_t lengths[5] = {3, 2, 5, 2, 1}, used[5];
    uint64_t sizes[5] = {1, 0, 0, 4, 9};
    uint8_t texts[5][5] = {{0}}, tags[5][4];
    int returned = rows_tag(5, 4, messages, lengths, 4, sizes, 5, texts[0], used, tags[0], status);
    show(returned, status, 5);
    for (int row = 0; row < 5; row++) printf("%zu %d %d ", used[row], texts[row][0], tags[row][3]);
}
"""


@pytest.mark.parametrize("isolation", ["stack", "concurrent"])
def test_each_row_has_a_status(tmp_path, isolation):
    batches = [ct.batch(mix, ["key"]), ct.batch(tag)]
    path = tmp_path / "librows.so"
    ct.export([each.with_options(isolation=isolation) for each in batches], path, ["avx2"])
    assert all(verdict.ok for verdict in verify_library(path.read_bytes()))
    lines = run(build(tmp_path, PROGRAM, "-lrows", "-Wall")).splitlines()
    out_of_range, by_zero = lines[2].split()
    failed = {4: out_of_range, 9: by_zero}
    assert lines[0].split() == [f"{out_of_range}:", *(failed.get(row, "0") for row in range(19))]
    wanted = [0 if row in failed else mix.py_func(KEY, row) for row in range(19)]
    assert list(map(int, lines[1].split())) == wanted
    assert lines[3:6] == ["0:", "4:", "2:"]  # no rows, an overlap, and too many
    assert lines[6] == "2: 0 0 2 3 2"  # past the stride, no room for the result, past the most
    first, second, fourth = (tag.py_func(text, 0)[1][3] for text in (b"abc", b"de", b"gh"))
    wanted = [4, first, first, 2, second, second, 0, 0, 0, 6, 0, fourth, 0, 0, 0]
    assert list(map(int, lines[7].split())) == wanted


def test_a_batch_has_one_signature(tmp_path):
    with pytest.raises(ValueError, match="its own C signature"):
        ct.export([CFunction(ct.batch(mix), on_error=1)], tmp_path / "librows.so")


def test_a_built_batch_needs_no_compiler(tmp_path, python):
    (tmp_path / "rows.py").write_text(
        "import ctpy as ct\n"
        "@ct.jit\n"
        "def square(x: ct.u32, data: bytes) -> ct.u32:\n"
        "    for byte in data: x = x * x + byte\n"
        "    return x\n"
        "squares = ct.batch(square)\n"
    )
    assert python("-m", "ctpy", "build", "rows.py").returncode == 0
    use = "import sys; sys.modules.update(llvmlite=None, z3=None, iced_x86=None); import rows; "
    done = python("-c", use + r"print(rows.squares([2, 3], [b'\1', b'\0\0']))")
    assert done.stdout == "[5, 81]\n", done.stderr


STRUCTS = r"""
#include <stdio.h>
#include "librows.h"

int main(void) {
    rows_Counter states[3] = {{5, 1}, {99, 2}, {7, 3}};
    uint8_t calls[3] = {5, 99, 7};
    uint32_t x[3] = {0}, out[3];
    int status[3];
    rows_count(3, states, calls, x, out, status);
    for (int row = 0; row < 3; row++) printf("%d %u ", states[row].calls, out[row]);
}
"""


def test_public_fields_have_a_column_of_their_own(tmp_path):
    ct.export([ct.batch(count)], tmp_path / "librows.so", ["avx2"])
    printed = run(build(tmp_path, STRUCTS, "-lrows", "-Wall")).split()
    assert list(map(int, printed)) == [6, stir(1), 99, 0, 8, stir(3)]
