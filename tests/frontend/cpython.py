"""Compile the methods of CPython's own regression tests, read in place from its `test` package.

    python -m tests.frontend.cpython MODULE ...

A method that passes in CPython must pass compiled, or be refused. Anything else is a fault, as is
a refusal that says that Python would raise. It needs a process of its own, since the tests are not
written to be run twice.
"""

import collections
import contextlib
import importlib
import inspect
import io
import os
import signal
import sys
import tempfile
import threading
import types
import unittest
import warnings

import ctpy as ct
from ctpy import pipeline
from ctpy.ir.interpreter import interpret
from ctpy.ir.nodes import Loop, walk
from tests.support.interpret import transformed

# Those that the count of passes is taken from.
CORE = """
    augassign bool builtin bytes class generators int iter list listcomps long richcmp scope
    struct
""".split()
OTHERS = """
    abc base64 baseexception binascii binop call compare contains contextlib copy dataclasses
    decorators defaultdict deque descr dict dictcomps dictviews enum enumerate
    exception_variations exceptions extcall format fstring funcattrs functools genexps grammar
    hashlib hmac index isinstance itertools keywordonlyarg memoryio memoryview named_expressions
    numeric_tower opcodes operator ordered_dict patma positional_only_arg pow property raise
    range set setcomps slice sort string subclassinit super tuple types unary unicode unpack
    userdict userlist with yield_from zlib
""".split()


class Raises:
    def __init__(self, kind):
        self.kind = kind

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        assert kind is not None
        self.exception = error
        return issubclass(kind, self.kind)


def assertRaises(kind, *call, **named):
    if not call:
        return Raises(kind)
    try:
        call[0](*call[1:], **named)
    except kind:
        return None
    raise AssertionError


def fail(msg=None):
    raise AssertionError


def _holds(test):
    def assertion(a, b=None, msg=None):
        assert test(a, b)

    return assertion


ASSERTIONS = {
    "assertEqual": _holds(lambda a, b: a == b),
    "assertNotEqual": _holds(lambda a, b: a != b),
    "assertLess": _holds(lambda a, b: a < b),
    "assertGreater": _holds(lambda a, b: a > b),
    "assertTrue": _holds(lambda a, _: a),
    "assertFalse": _holds(lambda a, _: not a),
    "assertIs": _holds(lambda a, b: a is b),
    "assertIsNot": _holds(lambda a, b: a is not b),
    "assertIsNone": _holds(lambda a, _: a is None),
    "assertIn": _holds(lambda a, b: a in b),
    "assertNotIn": _holds(lambda a, b: a not in b),
    "assertIsInstance": _holds(lambda a, b: isinstance(a, b)),
    "assertNotIsInstance": _holds(lambda a, b: not isinstance(a, b)),
    "assertRaises": assertRaises,
    "fail": fail,
}


def stand_in(case):
    """What a method gets as `self`: the class's data, and assertions that are plain Python."""
    self = types.ModuleType("self")
    for name in set(dir(case)) - set(dir(unittest.TestCase)):
        if not inspect.isfunction(value := getattr(case, name, None)):
            setattr(self, name, value)
    vars(self).update(ASSERTIONS)
    return self


def methods(module):
    try:
        tests = importlib.import_module(f"test.test_{module}")
    except (ImportError, unittest.SkipTest):  # not every release has every module
        return
    for case in vars(tests).copy().values():
        if isinstance(case, type) and issubclass(case, unittest.TestCase):
            for name in unittest.defaultTestLoader.getTestCaseNames(case):
                method = getattr(case, name)
                if inspect.isfunction(method) and not hasattr(method, "__wrapped__"):
                    yield f"{module}.{case.__name__}.{name}", method, stand_in(case)


class TooSlow(BaseException):
    pass


def _give_up(*_):
    raise TooSlow


@contextlib.contextmanager
def _within(seconds):
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def verdict(method, self):
    def entry() -> None:
        method(self)

    try:
        with _within(0.05):
            entry()
    except (Exception, TooSlow):
        return "skipped", ""
    try:
        with _within(30):
            function = ct.jit(entry)
            ir = transformed(function, steps=pipeline.FRONT)
            # Most leave next to no code, which it is quicker to interpret than to compile.
            looping = any(isinstance(each, Loop) for each in walk(ir.body))
            error = function() if looping else interpret(ir, []).error
    except ct.CompileError as refusal:
        return "fault" if "Python raises" in refusal.problem else "refused", refusal.problem
    except (Exception, TooSlow) as error:
        return "fault", f"{error!r:.150}"
    return ("fault", error) if error else ("passed", "")


def main(modules):
    warnings.simplefilter("ignore")
    threading.excepthook = lambda _: None  # in a method that CPython then skips
    signal.signal(signal.SIGPROF, _give_up)
    counts = collections.Counter()
    for module in modules:
        for name, method, self in methods(module):
            with contextlib.redirect_stdout(io.StringIO()):
                outcome, details = verdict(method, self)
            counts[outcome] += 1
            if outcome == "fault":
                print(name, details, flush=True)
    print(f"{counts['passed']} passed, {counts['refused']} refused, {counts['fault']} faults")
    return counts["fault"] > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # some of the tests leave files
        sys.exit(main(sys.argv[1:] or CORE + OTHERS))
