"""Iterators and generators do their work when Python's would."""

import itertools

import ctpy as ct
from ctpy import Array, Bytes, Public, Range

Byte = Range[256]
Small = Array[Range[4], 4]


@ct.jit
def extend_reads_what_it_has_added(x: Byte):
    items = [1, x]
    items.extend(items[-1] + items[-2] for _ in range(5))
    return items


@ct.jit
def a_generator_expression_has_one_variable(x: Byte):
    functions = list(lambda: i + x for i in range(3))  # noqa: B023
    return [function() for function in functions]


@ct.jit
def searches_stop_at_the_first_match(data: Public[Small]):
    return 6 in (12 // v for v in data)


@ct.jit
def generators_are_zipped_in_step(x: Byte):
    items = [x, 0, 0, 0, 0]

    def read():
        for i in range(4):
            yield items[i]

    for i, (a, b) in enumerate(zip(read(), read())):
        items[i + 1] = a + b
    return items


@ct.jit
def zip_takes_one_too_many(a: Public[Small], n: Public[Range[5]]):
    return sum(p + q for p, q in zip((10 // v for v in a), range(n)))


def _stream(seed):
    while True:
        seed = (seed * 5 + 1) & 0xFFFF
        for byte in seed.to_bytes(2, "little"):  # noqa: UP028
            yield byte


@ct.jit
def a_generator_is_resumed_in_a_loop(seed: Byte, data: bytes):
    stream, out = _stream(seed), bytearray(len(data))
    for i in range(len(data)):
        out[i] = data[i] ^ next(stream)
    return out, next(stream)


@ct.jit
def an_iterator_goes_on_after_a_break(data: Bytes[6]):
    items = iter(data)
    for byte in items:
        if byte & 1:
            break
    return next(items, -1), sum(items)


@ct.jit
def one_iterator_twice(data: bytes):
    items = iter(data)
    return sum(a * b for a, b in zip(items, items))


def _average():
    total = 0
    while True:
        item = yield total
        if item is None:
            return total
        total += item


def _delegating():
    result = yield from _average()
    yield result + 1000


@ct.jit
def values_are_sent_and_returned(a: Byte, b: Byte):
    generator = _delegating()
    return next(generator), generator.send(a), generator.send(b), next(generator)


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left


@ct.jit
def an_object_is_an_iterator(n: Public[Range[9]], x: Byte):
    return sum(x * i for i in Countdown(n)), list(itertools.islice(Countdown(9), 1, 4))


@ct.jit
def a_list_grows_while_it_is_iterated(x: Byte):
    items = [x, 1]
    for item in items:
        if len(items) < 5:
            items.append(item + 1)
    return items


@ct.jit
def stop_iteration_does_not_escape(x: Public[Range[2]]):
    def generate():
        yield 1
        if x:
            raise StopIteration

    return sum(generate())


def _sometimes_a_slice(key, more):
    yield 1
    yield from key[:2]
    if more:
        yield 2


@ct.jit
def a_slice_that_a_generator_has_not_yet_made(key: Bytes[4], more: Public[bool]):
    items, total = _sometimes_a_slice(key, more), 0
    for item in items:
        total = (3 * total + item) & 255
    return total, next(items, 99)


def _running_total(total):
    while True:
        total = (yield total) + total & 255
        total = (yield total) or total
        total ^= yield -1


@ct.jit
def a_yield_that_begins_an_expression(a: Byte, b: Range[2]):
    totals = _running_total(a)
    return next(totals), totals.send(5), totals.send(b), totals.send(a)


class _Empty:
    def __init__(self, last_word):
        self.last_word = last_word

    def __iter__(self):
        return self

    def __next__(self):
        raise StopIteration(self.last_word)


@ct.jit
def what_an_iterator_of_a_class_returns(x: Byte):
    def delegate():
        yield (yield from _Empty(x))

    try:
        next(map(abs, _Empty(x + 1)))
    except StopIteration as stop:
        return stop.value, list(delegate())


def _doubled(key):
    last = 1
    for byte in key:
        yield byte
        yield byte ^ last
        last = byte


@ct.jit
def a_generator_that_may_not_have_started(key: Bytes[4], rounds: Public[Range[7]]):
    stream, total = _doubled(key), 0
    for i in range(rounds):
        if key[i & 3] & 1:
            total = (3 * total + next(stream, 5)) & 255
    return total, next(stream, 9)
