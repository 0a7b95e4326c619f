"""Registers entries, and compares one with CPython on seeded inputs."""

import copy
import dataclasses
import random
import time
from collections.abc import Callable

ENTRIES = {}
_rng = random.Random()
number = _rng.getrandbits


def some(size=None):
    return _rng.randbytes(_rng.randrange(200) if size is None else size)


@dataclasses.dataclass(frozen=True)
class Entry:
    package: str  # its name on PyPI, or "CPython"
    function: Callable
    arguments: Callable[[], tuple]
    long: bool  # it is slow to compile
    refusal: str | None  # part of the message, if it does not compile

    def samples(self, count=6):
        _rng.seed(self.function.__name__)
        return [self.arguments() for _ in range(count)]

    def compare(self):
        """Assert that it returns and writes what CPython does. Gives its speed on each sample."""
        ratios = []
        for arguments in self.samples():
            expected, theirs = _timed(self.function.py_func, arguments)
            got, ours = _timed(self.function, arguments)
            assert got == expected, arguments
            ratios.append(theirs / ours)
        return ratios


def entry(package, arguments, long=False, refusal=None):
    def register(function):
        ENTRIES[function.__name__] = Entry(package, function, arguments, long, refusal)
        return function

    return register


def _timed(function, arguments):
    """The result with the arguments as the call left them, and the seconds that it took."""
    arguments = copy.deepcopy(arguments)
    start = time.thread_time()
    result = function(*arguments)
    return (result, arguments), time.thread_time() - start
