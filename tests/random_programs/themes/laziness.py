"""Generators and lazy iterators, whose side effects show when each item is made."""

from tests.random_programs.themes.grammar import Theme

_DEFINITIONS = """
    class Countdown:
        def __init__(self, log, left):
            self.log, self.left = log, left
        def __iter__(self):
            return self
        def __next__(self):
            if self.left <= 0:
                raise StopIteration
            self.left -= 1
            return self.log(self.left & 3)

    def inner(log, s, p, key):
        x, y, i = 1, s, 0
        $step
        $steps
        return x

    def careful(log, s, p, key):
        x, y, i = 2, p, 0
        try:
            $steps
        except KeyError:
            log(8)
        finally:
            log(9)

    def outer(log, s, p, key):
        x, y, i = p, 2, 0
        $steps
        $delegation
        $step
"""
_SETUP = """
    def shared():
        nonlocal x
        for i in range($few):
            x = (x + y + i) & 255
            yield x
    items = [s, 1, p, 3]
    it, other = iter($fresh), iter($fresh)
"""

THEME = Theme(
    {
        "definitions": (_DEFINITIONS,),
        "setup": (_SETUP,),
        "results": ("sum(items)", "sum(items), next(it, 99)"),
        "few": ("2", "3", "3", "p"),
        # Inside a generator function.
        "own_test": ("$secret_test", "p & 1", "p > 2", "x & 1"),
        "step": (
            "yield log($atom)",
            "yield $atom",
            "x = (x + log($atom)) & 255",
            "if $own_test: yield $atom",
            "if $own_test: return y",
            "y = (yield x) or y",
            "if $own_test:\n    z = x\n    yield y\n    x = z ^ 1",
        ),
        "steps": (
            "yield $atom\n$step",
            "for i in range($few):\n    $step\n    yield $atom",
            "for i in key:\n    yield i\n    $step",
            "while i < $few:\n    i += 1\n    yield $atom\n    if $own_test: break",
            "if $own_test:\n    $step\n    yield x\nelse:\n    yield y\n    $step",
            "try:\n    yield key[$atom & 7]\nexcept IndexError:\n    log(7)",
        ),
        "delegation": (
            "x = yield from inner(log, s, p, key)",
            "yield from key[:2]",
            "yield from map(log, range($few))",
            "for y in inner(log, s, p, key):\n    $step",
        ),
        "plain": (
            "key",
            "items",
            "range($few)",
            "data[:3]",
            "reversed(items)",
            "inner(log, s, p, key)",
            "outer(log, s, p, key)",
            "shared()",
            "Countdown(log, $few)",
            "map(log, key)",
            "(log(v ^ x) for v in items)",
        ),
        "fresh": ("$plain", "$plain", "(v for v in $plain if v & 1)", "map(log, $plain)"),
        "iterator": ("it", "it", "other"),
        "source": ("$plain", "$iterator"),
        "iterable": (
            "$source",
            "$source",
            "$source",
            "(log(v) for v in $source if v != $atom)",
            "(v ^ w for v in $source for w in range(2))",
            "(v ^ w for v, w in zip($source, $source))",
            "((k + v) & 255 for k, v in enumerate($source))",
            "map(lambda v, w: log(v | w), $source, $source)",
            "filter(lambda v: log(v) & 1, $source)",
            "itertools.chain($source, $source)",
            "itertools.islice($source, $few)",
            "itertools.islice($source, 1, 4, 2)",
            "itertools.islice(itertools.cycle(key), 6)",
            "itertools.takewhile(lambda v: v != $atom, $source)",
            "itertools.dropwhile(lambda v: v < $atom, $source)",
            "itertools.accumulate($source, lambda v, w: log(v ^ w))",
            "itertools.compress($source, $source)",
            "itertools.starmap(max, itertools.pairwise($source))",
            "map(max, itertools.zip_longest($source, $source, fillvalue=9))",
        ),
        "simple": (
            "x = next($iterator, $digit)",
            "y = next($iterator, $digit)",
            "log(next(iter($iterable), 77))",
            "log(sum($iterable))",
            "log(max($iterable, default=5))",
            "log(any(v > $atom for v in $iterable))",
            "log(all($iterable))",
            "log($atom in $iterable)",
            "y = functools.reduce(lambda v, w: (3 * v + w) & 255, $iterable, 1)",
            "items[$digit] = $number",
            "other = iter($fresh)",
            "it = map(log, it)",
            "try:\n    x = next($iterator)\nexcept StopIteration:\n    log(61)",
            "try:\n    x, y = $iterable\nexcept ValueError:\n    log(62)",
        ),
        "compound": (
            "for y in $iterable:\n    $in_loop",
            "for y in $iterable:\n    $in_loop",
            "for x in $iterable:\n    if $test: break\n    $simple\nelse:\n    log(63)",
            "with contextlib.closing(careful(log, s, p, key)) as source:\n"
            "    for y in source:\n        $in_loop",
            "talker = careful(log, s, p, key)\nx = next(talker, 0)\n"
            "with contextlib.suppress(StopIteration, LookupError):\n"
            "    talker.throw(KeyError if $test else IndexError)\ntalker.close()",
            "for x, y in zip($source, $source):\n    $in_loop",
            "talker = inner(log, s, p, key)\nnext(talker, 0)\n"
            "try:\n    x = talker.send($atom)\nexcept StopIteration:\n    log(64)",
        ),
    }
)
