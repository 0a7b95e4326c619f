"""Lists of lists, with rows picked at run time. Each must compile and agree with CPython."""

import ctpy as ct
from ctpy import Array, Bytes, Public, Range

Six = Range[6]


def common_subsequence(a, b):
    best = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            best[i + 1][j + 1] = best[i][j] + 1 if x == y else max(best[i][j + 1], best[i + 1][j])
    return best[-1][-1]


def numbered(width=6):
    return [[10 * i + j for j in range(width)] for i in range(6)]


@ct.jit
def table_of_fixed_size(a: Bytes[64], b: Bytes[64]):
    return common_subsequence(a, b)


@ct.jit
def table_of_free_size(a: bytes, b: bytes):
    return common_subsequence(a[:70], b)


@ct.jit
def shortest_paths(graph: Array[Array[Range[1000], 12], 12]):
    d = [list(row) for row in graph]
    for k in range(12):
        for i in range(12):
            for j in range(12):
                if d[i][k] + d[k][j] < d[i][j]:
                    d[i][j] = d[i][k] + d[k][j]
    return d


@ct.jit
def product_without_a_modulus(a: Array[Array[Range[-9, 9], 20], 20]) -> list[list[int]]:
    c = [[0] * 20 for _ in range(20)]
    for i in range(20):
        for j in range(20):
            for k in range(20):
                c[i][j] += a[i][k] * a[k][j]
    return c


@ct.jit
def a_row_is_shared_and_a_slice_is_not(i: Six, j: Six, x: Range[256]):
    rows = numbered()
    row, part, whole = rows[i], rows[i][1:4], list(rows[i])
    rows[j][2] = x
    row[-1] = 99
    return rows, row, part, whole, row + [1], row == rows[j], x in row, bool(row), len(row)


@ct.jit
def a_row_that_a_branch_picks(i: Six, j: Six, which: bool):
    rows, others = numbered(), numbered(7)
    row = rows[i] if which else others[j]
    row[j] = -1
    return rows, others


@ct.jit
def a_row_that_a_loop_carries(i: Six, rounds: Public[Range[9]]):
    rows = numbered()
    last = rows[i]
    for turn in range(rounds):
        rows[turn % 6][0] += last[0] & 15
        last = rows[turn % 6]
    return [sum(column) for column in zip(*rows)]


@ct.jit
def a_row_out_of_range(i: Public[Range[-9, 9]], j: Public[Range[-9, 9]]):
    return numbered()[i][j]


@ct.jit
def rows_of_different_lengths(i: Six):
    return len([[0] * n for n in range(6)][i])


@ct.jit
def one_row_many_times(i: Six, j: Six):
    row = [0] * 6
    rows = [row for _ in range(6)]
    rows[i][j] = 1
    return rows


@ct.jit
def a_row_that_grows(i: Public[Six]):
    rows = numbered()
    rows[i].append(7)
    return [len(row) for row in rows]


@ct.jit
def rows_that_trade_places(i: Six, j: Six):
    rows = numbered(2)
    rows[i], rows[j] = rows[j], rows[i]
    return rows


@ct.jit
def rank(matrix: Array[Array[Range[2], 4], 4]):
    m, found = [list(row) for row in matrix], 0
    for column in range(4):
        pivot = None
        for r in range(4):
            if r >= found and m[r][column] and pivot is None:
                pivot = r
        if pivot is not None:
            m[found], m[pivot] = m[pivot], m[found]
            for r in range(4):
                if r != found and m[r][column]:
                    m[r] = [a ^ b for a, b in zip(m[r], m[found])]
            found += 1
    return found


def scramble(key, block):
    return bytes(5 * x + k & 255 for x, k in zip(block[1:] + block[:1], key))


def blocks_of(data):
    return [data[at : at + 16] for at in range(0, len(data), 16)]


@ct.jit
def chained_blocks(key: Bytes[16], iv: Bytes[16], data: bytes):
    out = [bytes(iv)]
    for block in blocks_of(data + b"\x80"):
        out.append(scramble(key, bytes(a ^ b for a, b in zip(block, out[-1]))))
    return b"".join(out), len(out)


@ct.jit
def blocks_by_index(data: bytes, i: Public[Range[-3, 4]]):
    blocks = blocks_of(data)
    return bool(blocks), b"|".join(reversed(blocks)), blocks[i]


@ct.jit
def blocks_beside_their_predecessors(iv: Bytes[16], data: bytes):
    blocks, out = blocks_of(data), []
    for before, block in zip([iv[:]] + blocks[:-1], blocks):
        out += [scramble(before, block)]
    return b"".join(out)


@ct.jit
def blocks_that_a_public_test_keeps(data: bytes, keep: Public[Range[256]]):
    return b"".join([data[i : i + 3] for i in range(len(data)) if keep >> i % 8 & 1])
