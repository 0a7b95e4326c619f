"""Compare a stand-in with its original, both run by CPython."""

from ctpy.language.stand_ins import STAND_INS


def typed(value):
    """A value that is equal only to one of the same classes throughout."""
    if isinstance(value, (list, tuple)):
        return type(value), [typed(item) for item in value]
    return type(value), value


def outcome(function, /, *arguments, **keywords):
    """The result, or the class of the error. A refusal is `NotImplementedError`."""
    try:
        return typed(function(*arguments, **keywords))
    except Exception as error:
        return type(error)


def assert_same(original, /, *arguments, **keywords):
    got = outcome(STAND_INS[original], *arguments, **keywords)
    assert got == outcome(original, *arguments, **keywords), (original, arguments, keywords)


def assert_same_use(original, use, *arguments):
    """`use` takes the original or its stand-in, and returns what it saw."""
    got = outcome(use, STAND_INS[original], *arguments)
    assert got == outcome(use, original, *arguments), (original, arguments)
