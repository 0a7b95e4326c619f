"""`deque` and `BytesIO`, by random sequences of calls."""

import collections
import io
import operator

import pytest

from ctpy.frontend.plain import bytes_io, deque
from tests.frontend.stand_ins.agreement import assert_same_use, outcome

NUMBERS = [0, 1, 2, 3, -1, -2, 7, -7]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def deque_call(source):
    number, other = source.choices(NUMBERS, k=2)
    name = source.choice(["append", "appendleft", "rotate", "remove", "count", "index"])
    return source.choice(
        [
            operator.methodcaller(name, number),
            operator.methodcaller(name, other),
            operator.methodcaller(source.choice(["pop", "popleft", "reverse", "rotate", "clear"])),
            operator.methodcaller(source.choice(["extend", "extendleft"]), [number, other]),
            operator.methodcaller(source.choice(["insert", "index", "__setitem__"]), number, other),
            operator.methodcaller(source.choice(["__getitem__", "__delitem__"]), number),
            lambda queue: (len(queue), number in queue, queue.maxlen, list(reversed(queue))),
            lambda queue: [list(queue.copy()), list(queue + queue), list(number * queue)],
            lambda queue: queue.extendleft(queue),
            lambda queue: operator.iadd(queue, (number,)) is queue,
            lambda queue: [compare(queue, type(queue)([number])) for compare in COMPARISONS],
            lambda queue: (queue == list(queue), queue != queue.copy()),
            source.choice([hash, lambda queue: queue[:1], lambda queue: queue + [1]]),
        ]
    )


@pytest.mark.parametrize("maxlen", [None, 0, 1, 4, -1, "1"])
def test_deque(maxlen, source):
    def use(kind, calls):
        queue = kind(range(3), maxlen=maxlen)
        return [(outcome(call, queue), list(queue)) for call in calls]

    for _ in range(60):
        assert_same_use(collections.deque, use, [deque_call(source) for _ in range(10)])


def test_a_deque_that_changes_while_it_is_iterated_is_refused():
    queue = deque.deque([1])
    with pytest.raises(NotImplementedError):
        for _ in queue:
            queue.rotate()


def read_into(stream):
    buffer = bytearray(3)
    return stream.readinto(buffer), buffer


def stream_call(source):
    size, data = source.choice([*NUMBERS, None, "1"]), b"a\nbc"[: source.randrange(5)]
    reader = source.choice(["read", "read1", "readline", "truncate", "seek"])
    return source.choice(
        [
            operator.methodcaller(reader, size),
            operator.methodcaller(source.choice([reader, "flush", "readable", "writable"])),
            operator.methodcaller("seek", size, source.randrange(4)),
            operator.methodcaller("write", data),
            operator.methodcaller("write", source.choice([bytearray(data), "text", 3])),
            operator.methodcaller("writelines", [data, data]),
            operator.methodcaller("readinto", data),
            read_into,
            list,
        ]
    )


@pytest.mark.parametrize("initial", [(), (b"one\ntwo",), (None,), ("text",), (3,)], ids=str)
def test_bytes_io(initial, source):
    def use(kind, calls):
        with kind(*initial) as stream:
            seen = [(outcome(call, stream), stream.tell(), stream.getvalue()) for call in calls]
        return seen, stream.closed, outcome(stream.read), outcome(stream.seekable)

    for _ in range(80):
        assert_same_use(io.BytesIO, use, [stream_call(source) for _ in range(8)])


def test_bytes_io_copies_what_it_is_given():
    data = bytearray(b"ab")
    stream = bytes_io.BytesIO(data)
    data[0] = 0
    assert stream.read() == b"ab"
