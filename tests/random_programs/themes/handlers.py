"""`try`, `with` and `raise`, with errors that secrets decide."""

from tests.random_programs.themes.grammar import Theme

_DEFINITIONS = """
    class Fault(ValueError):
        def __init__(self, code=0):
            super().__init__("fault")
            self.code = code

    class Guard:
        def __init__(self, log, swallows):
            self.log, self.swallows = log, swallows
        def __enter__(self):
            return self.log(11)
        def __exit__(self, kind, error, traceback):
            self.log(12 if kind is None else 13 + issubclass(kind, LookupError))
            $verdict

    @contextlib.contextmanager
    def managed(log):
        log(21)
        try:
            yield 5
        except $caught:
            log(22)
            $maybe_again
        finally:
            log(23)

    def checked(log, n):
        try:
            if n & 1:
                raise $own_error
            return log(n)
        finally:
            log(31)
"""
_CAUGHT_AT_LAST = """
    try:
        $block
    except Fault as error:
        log(error.code)
    except LookupError:
        log(41)
    except Exception:
        log(42)
"""

THEME = Theme(
    {
        "definitions": (_DEFINITIONS,),
        "body": (_CAUGHT_AT_LAST,),
        "verdict": (
            "return self.swallows",
            "return kind is Fault",
            "checked(self.log, self.swallows)",
        ),
        "maybe_again": ("", "raise", "raise KeyError(1)"),
        "own_error": ("Fault(n)", "IndexError", "ValueError('odd')"),
        "error": ("Fault($atom)", "Fault", "IndexError", "KeyError($digit)", "ValueError('bad')"),
        "caught": (
            "Fault",
            "ValueError",
            "LookupError",
            "IndexError",
            "(ZeroDivisionError, KeyError)",
            "(ArithmeticError, AssertionError)",
            "Exception",
        ),
        "risky": (
            "key[$atom & 7]",
            "200 // ($atom & 3)",
            "{0: 5, 1: x, 3: y}[$atom & 3]",
            "bytes([$atom + 252])[0]",
            "($atom * 64).to_bytes(1, 'big')[0]",
            "[1, 2, 0].index($atom & 3)",
            "(1 << ($atom & 3) - 1)",
            "data[p]",
            "checked(log, $atom)",
        ),
        "number": ("$risky",),
        "simple": (
            "x = $risky",
            "x, y = log($atom), $risky",
            "if $test: raise $error",
            "if $test: raise $error",
            "if $test: raise $error from None",
            "assert $test",
            "error = Fault($atom) if $test else IndexError()\nif $test: raise error",
            "log(sum(checked(log, v & $digit) for v in key) & 255)",
        ),
        "handler": (
            "except $caught:\n    $in_handler",
            "except $caught:\n    $in_handler",
            "except Fault as error:\n    y = error.code\n    $in_handler",
            "except $caught as error:\n    log(isinstance(error, $caught) + 50)\n    $in_handler",
        ),
        "manager": ("Guard(log, $atom & 1)", "managed(log)", "contextlib.suppress($caught)"),
        "attempt": ("$block\nlog($risky)", "log($risky)\n$block", "$block"),
        "compound": (
            "try:\n    $attempt\n$handler",
            "try:\n    $attempt\n$handler\n$handler",
            "try:\n    $attempt\n$handler\nelse:\n    $block",
            "try:\n    $attempt\nfinally:\n    $block",
            "try:\n    $attempt\n$handler\nelse:\n    $simple\nfinally:\n    $block",
            "with $manager:\n    $attempt",
            "with Guard(log, $atom & 1) as y, $manager:\n    $attempt",
        ),
    },
    inside={"handler": {"simple": ("raise", "if $test: raise", "raise $error")}},
    replaced=("body",),
)
