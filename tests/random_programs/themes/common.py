"""What every theme has: numbers, branches, loops, and a log that shows the order of events."""

from tests.random_programs.themes.grammar import Theme

_MODULE = """
    import collections, contextlib, copy, dataclasses, functools, itertools

    $definitions

    @ct.jit($options)
    def f(s: Range[8], key: Bytes[4], p: Public[Range[5]], data: bytes):
        $setup
        $body
        return $results
"""
_LOG = """
    class Log:
        digest = 0

        def __call__(self, value):
            self.digest = (self.digest * 31 + value + 1) & 0xFFFF
            return value
"""

THEME = Theme(
    {
        "module": (_MODULE,),
        "definitions": (_LOG,),
        "options": ("", "", "spectre=False"),
        "setup": ("log, x, y, i = Log(), $first, $first, 0",),
        "body": ("$block",),
        "results": ("x, y, log.digest",),
        "first": ("0", "3", "s", "p", "key[0]"),
        "digit": ("0", "1", "2", "3"),
        "operator": ("+", "-", "^", "|", "*"),
        "atom": ("x", "y", "s", "p", "(i & 255)", "$digit", "key[$digit]"),
        "number": ("$atom", "$atom", "(($atom $operator $atom) & 255)", "log($atom)"),
        "secret_test": ("s & 1", "s > 4", "s == 2", "key[1] > 99", "s > p"),
        "public_test": ("p & 1", "p > 2", "p == 0", "len(data) > 8", "i & 1"),
        "test": ("$secret_test", "$secret_test", "$public_test", "$number & 1", "x < y"),
        "count": ("2", "3", "p", "p", "s & 3", "40"),
        "simple": ("x = $number", "y = $number", "log($number)", "x = (x + $number) & 255"),
        "compound": (
            "if $test:\n    $block",
            "if $test:\n    $block\nelse:\n    $block",
            "for i in range($count):\n    $in_loop",
            "for i in range($count):\n    $in_loop\nelse:\n    $simple",
            "if $test:\n    return $results",
        ),
    },
    inside={"loop": {"simple": ("if $test: break", "if $test: continue") * 2}},
)
