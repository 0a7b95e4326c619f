"""Objects: special methods, inheritance, properties, and names that may be one object."""

from tests.random_programs.themes.grammar import Theme

_CLASSES = """
    class Base:
        $slots
        scale = 3

        def __init__(self, v, w=1):
            self.v, self.__w, self.items = v & 255, w, [v & 255, 2, w, 4]
        @property
        def w(self):
            return self.__w
        @w.setter
        def w(self, value):
            $setter
        @classmethod
        def of(cls, v):
            return cls(v * cls.scale)
        def step(self, n):
            $change
            return $reading
        def __add__(self, other):
            if not isinstance(other, $addends):
                return NotImplemented
            return $maker(self.v + 2 * int(other) + self.w)
        def __radd__(self, other):
            return $maker(3 * self.v + int(other))
        def __xor__(self, other):
            return $maker(self.v ^ int(other))
        def __neg__(self):
            return $maker(-self.v)
        def __int__(self):
            return self.v
        def __index__(self):
            return self.w & 3
        def __eq__(self, n):
            return self.v & 1 == int(n) & 1
        def __lt__(self, n):
            return self.v < int(n)
        def __getitem__(self, n):
            return self.items[n]
        def __setitem__(self, n, value):
            self.items[n] = value
        def __call__(self, n):
            return self.step(n)
        $base_method
        $base_method

    class Child(Base):
        scale = 5

        def step(self, n):
            $change
            return (super().step($reading) + 1) & 255
        $child_method
        $child_method

    class Mixin(Base):
        def step(self, n):
            return super().step(n ^ 9)

    class Both(Child, Mixin):
        $child_method

    @dataclasses.dataclass
    class Holder:
        inner: Base
        count: int = 0

    class Pair(collections.namedtuple("Pair", "left right")):
        def __add__(self, other):
            return Pair(self.right, (self.left + other[0]) & 255)
"""
_IN_PLACE = """
    def __iadd__(self, other):
        n = int(other)
        $change
        return $self_or_new
"""

THEME = Theme(
    {
        "definitions": (_CLASSES,),
        "slots": ("", "__slots__ = ('v', '__w', 'items')"),
        "setter": ("self.__w = value", "self.__w, self.v = value, self.__w"),
        "addends": ("Base", "(Base, int)", "(Base, int)"),
        "maker": ("Base", "type(self)", "self.of"),
        "self_or_new": ("self", "self", "self", "$maker(self.v)"),
        "reading": ("self.v", "self.w", "self.items[n & 3]", "self.scale", "self.v ^ n"),
        "change": (
            "self.v = (self.v $operator n) & 255",
            "self.w = $reading",
            "self.items[$digit] = $reading",
            "self.items[n & 3] ^= self.v",
            "self.items = self.items[1:] + [n]",
            "if n & 1: self.v = $reading",
            "self.v, self.w = self.w, n",
        ),
        "base_method": (
            _IN_PLACE,
            _IN_PLACE,
            "def __bool__(self):\n    return self.v > 3",
            "def __len__(self):\n    return self.v & 1",
            "def __contains__(self, n):\n    return n > self.v",
            "def __iter__(self):\n    yield self.v\n    yield self.w",
            "def __gt__(self, n):\n    return self.w > int(n)",
        ),
        "child_method": (
            "$base_method",
            "def __radd__(self, other):\n    return $maker(self.v - int(other))",
            "def __add__(self, other):\n    return Base(self.w + int(other))",
            "def __eq__(self, n):\n    return self.w == int(n)",
            "def __setattr__(self, name, value):\n"
            "    super().__setattr__(name, value ^ 1 if name == 'v' else value)",
        ),
        "setup": (
            "a, b = $class($first), $class($first, 2)\n"
            "c = $third\n"
            "holder, pair = Holder($third), Pair(s, 1)",
        ),
        "results": ("a.v, a.w, b.v, c.v, sum(c.items), holder.inner.v, holder.count, pair.right",),
        "third": ("a", "b", "$class(7)"),
        "class": ("Base", "Base", "Child", "Both"),
        "name": ("a", "b", "c"),
        "object": ("$name", "$name", "$name", "holder.inner", "$chosen"),
        "chosen": ("($name if $test else $name)", "[a, b][$atom & 1]", "max(a, b, key=int)"),
        "made": (
            "$class($atom)",
            "$class.of($atom)",
            "($object + $object)",
            "($atom + $object)",
            "($object ^ $atom)",
            "(-$object)",
            "sum([$name, $name])",
            "copy.deepcopy($name)",
        ),
        "number": (
            "$object.v",
            "$object.w",
            "$object.step($atom)",
            "$object($atom)",
            "$object[$atom & 3]",
            "key[$object]",
            "int($made)",
            "max($object)",
            "min($name, $name).w",
            "($name or $name).v",
        ),
        "test": (
            "$object",
            "$object == $object",
            "$atom != $object",
            "$name < $name",
            "$atom > $name",
            "$name is $name",
            "$atom in $object",
            "isinstance($object, Child)",
            "pair < (x, y)",
        ),
        "simple": (
            "$object.v = $number",
            "$object.w = $number",
            "$object.v ^= $number",
            "$object.w ^= $number",
            "$object[$atom & 3] ^= $number",
            "$object.step($number)",
            "$object.step($number)",
            "$name += $object",
            "$name ^= $atom",
            "$name = $made",
            "$name = $object",
            "$name = copy.copy($name)",
            "a, b = b, a",
            "$name, holder.inner = holder.inner, $name",
            "$name.items[$digit], $object.v = $object.v, $number",
            "kept = $object.items; $name.step($atom); kept[$digit] = $number",
            "step = $object.step; $name.v = $number; log(step($atom))",
            "$name.items = $name.items[::-1]",
            "$name.items = $name.items",
            "holder.inner += $name",
            "holder.count = (holder.count + $number) & 255",
            "holder = dataclasses.replace(holder, count=$atom)",
            "pair += ($number, 0)",
            "pair = pair._replace(right=$number)",
            "setattr($object, 'v', getattr($name, 'v' if $test else 'w'))",
        ),
        "compound": ("for each in ($name, $name):\n    each.step($atom)\n    $in_loop",),
    }
)
