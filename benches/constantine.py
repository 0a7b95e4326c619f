"""Constantine's suite, as plain Python: the cost of each `stride`, and the gain over CPython."""

import array
import functools
import random
from collections.abc import Iterator
from typing import Any

import ctpy as ct
from benches.measure import Benchmark, Row, from_python, interleave
from benches.native import exported
from ctpy import Array, Bytes, Public, Range, Secret
from tests.plain import aes128, blowfish, puzzles, rc4, searchsort, tlspadding

Word = Range[2**32]


def _entries(label: Any) -> dict[str, Any]:
    """Every program, with all its parameters under one label."""

    def aes(key: label[Bytes[16]], block: label[Bytes[16]]) -> Bytes[16]:
        return aes128.encrypt_block(key, block)

    def blowfish_with_key_schedule(key: label[Bytes[16]], block: label[Bytes[8]]) -> Bytes[8]:
        return blowfish.encrypt_block(key, block)

    def rc4_256_bytes(key: label[Bytes[16]], data: label[Bytes[256]]) -> Bytes[256]:
        return rc4.rc4(key, data)

    @ct.jit(max_iterations=9, secret_errors="defer")
    def binary_search(items: label[Array[Word, 256]], key: label[Word]) -> int:
        found = searchsort.binary_search(items, key)
        return -1 if found is None else found

    def dijkstra(matrix: label[Array[Array[Range[1000], 16], 16]]) -> Array[int, 16]:
        return searchsort.dijkstra(matrix)

    def find_max(items: label[Array[Word, 1000]]) -> Word:
        return puzzles.find_max(items)

    def histogram(data: label[Bytes[1000]]) -> Array[Word, 256]:
        return searchsort.histogram(data)

    def matrix_product(
        a: label[Array[Array[Word, 16], 16]], b: label[Array[Array[Word, 16], 16]]
    ) -> Array[Array[Word, 16], 16]:
        return puzzles.matrix_product(a, b)

    def radix_sort(items: label[Array[Word, 64]]) -> Array[Word, 64]:
        return puzzles.radix_sort(items)

    def tls_padding(record: label[Bytes[512]]) -> int:
        return tlspadding.unpadded_length(record)

    return {name: ct.jit(f) for name, f in locals().items() if name != "label"}


_random = random.Random(0)


def _words(count: int, below: int = 2**32) -> list[int]:
    return [_random.randrange(below) for _ in range(count)]


def _matrix(below: int = 2**32) -> list[list[int]]:
    return [_words(16, below) for _ in range(16)]


_SORTED = sorted(_words(256))
ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "aes": (_random.randbytes(16), _random.randbytes(16)),
    "blowfish_with_key_schedule": (_random.randbytes(16), _random.randbytes(8)),
    "rc4_256_bytes": (_random.randbytes(16), _random.randbytes(256)),
    "binary_search": (_SORTED, _SORTED[100]),
    "dijkstra": (_matrix(1000),),
    "find_max": (_words(1000),),
    "histogram": (_random.randbytes(1000),),
    "matrix_product": (_matrix(), _matrix()),
    "radix_sort": (_words(64),),
    "tls_padding": (_random.randbytes(384) + bytes([127]) * 128,),
}


def _packed(argument: Any, code: str) -> Any:
    if not isinstance(argument, list):
        return argument
    return array.array(code, sum(argument, []) if type(argument[0]) is list else argument).tobytes()


def _measure(name: str) -> Iterator[Row]:
    secret, arguments = _entries(Secret)[name], ARGUMENTS[name]
    assert secret(*arguments) == secret.py_func(*arguments)
    builds = {f"stride {n}": secret.with_options(stride=n) for n in (1, 4, 64)}
    packed = [_packed(each, "H" if name == "dijkstra" else "I") for each in arguments]
    binders = exported({"Public": _entries(Public)[name], **builds})
    calls = {label: bind(*packed) for label, bind in binders.items()}
    assert len({call.once() for call in calls.values()}) == 1
    yield Row(name, interleave(calls))
    python = from_python(secret.__wrapped__, *arguments)
    yield Row(f"{name} in CPython", interleave({"stride 1": calls["stride 1"], "CPython": python}))


BENCHMARKS: dict[str, Benchmark] = {
    f"constantine.{name}": functools.partial(_measure, name) for name in ARGUMENTS
}
