"""Random well-typed expressions, as source text.

Every integer comes with an interval that the compiler must be able to match, so that indices,
divisors and shift counts are safe by construction. An operation that may raise appears only
where the language allows it: among public values under public control, or with errors deferred.
"""

import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple

FIXED = {f"{sign}{bits}": bits for sign in "ui" for bits in (8, 16, 32, 64, 128)}
MODULI = (3, 251, 3329, 65537, 2**31 - 1, 2**61 - 1, 2**64 - 59, 2**127 - 1, 2**130 - 5,
          2**255 - 19, 2**256 - 2**224 + 2**192 + 2**96 - 1)  # fmt: skip
MAX_BITS = 700
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Int(NamedTuple):
    """An exact integer in lo..hi, both included."""

    text: str
    lo: int
    hi: int

    def __str__(self):
        return self.text

    @property
    def bits(self):
        return max(self.lo.bit_length(), self.hi.bit_length())


@dataclass
class Variable:
    """Something to read or assign. With a length, a sequence whose items the rest describes."""

    name: str
    lo: int = 0
    hi: int = 0
    fixed: str | None = None
    public: bool = False
    writable: bool = True
    length: int | None = None
    kind: str = "int"  # or "bytes", "array", "list", "vec", "free" (bytes of any length), "dict"


@dataclass
class Helper:
    name: str
    parameters: list[Variable]
    result: Int
    defaults: int = 0
    writes: bool = False


@dataclass
class Scope:
    variables: list[Variable] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)


def limits(fixed):
    lo = -(1 << FIXED[fixed] - 1) if fixed[0] == "i" else 0
    return lo, lo + (1 << FIXED[fixed]) - 1


def constant(value):
    text = str(value) if abs(value) < 4096 else hex(value)
    return Int(f"({text})" if value < 0 else text, value, value)


def spanning(text, values):
    return Int(text, min(values), max(values))


def signed_span(text, bits):
    return Int(text, -(1 << bits), (1 << bits) - 1)


class Expressions:
    def __init__(self, random, features):
        self.random, self.features = random, features
        self.scope = Scope()
        self.public = False  # use only public values
        self.may_raise = False
        self.names = 0
        self.deepest = 3

    @contextlib.contextmanager
    def having(self, **values):
        old = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        yield
        vars(self).update(old)

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *options):
        return self.random.choice(options)

    def first_that_fits(self, makers, *arguments):
        """Try (feature, weight, method) entries at random until one returns something."""
        makers = [entry for entry in makers if entry[0] in self.features or not entry[0]]
        while True:
            (entry,) = self.random.choices(makers, [weight for _, weight, _ in makers])
            if (made := entry[2](*arguments)) is not None:
                return made
            makers.remove(entry)

    def pick(self, *kinds, where=lambda variable: True):
        found = [
            variable
            for variable in self.scope.variables
            if variable.kind in kinds and (variable.public or not self.public) and where(variable)
        ]
        return self.random.choice(found) if found else None

    def width(self):
        if "wide" in self.features and self.chance(0.3):
            return self.one_of(65, 66, 96, 127, 128, 129, 130, 192, 255, 256, 257, 320)
        return self.one_of(1, 2, 3, 4, 7, 8, 8, 9, 15, 16, 17, 31, 32, 32, 33, 48, 63, 64, 64)

    def interval(self):
        if "modular" in self.features and self.chance(0.3):
            return 0, self.modulus().hi - 1
        top = 1 << self.width()
        if self.chance(0.25):
            top = self.random.randint(top // 2 + 1, top)
        if "signed" in self.features and self.chance(0.35):
            return self.one_of((-top // 2, top // 2 - 1), (-top, top), (-3, top), (-top, -1))
        return (1, top) if self.chance(0.1) else (0, top - 1)

    def number(self):
        top = 1 << self.width()
        value = self.one_of(top, top - 1, self.random.randrange(top), self.random.randrange(9))
        return -value if "signed" in self.features and self.chance(0.2) else value

    def within(self, lo, hi, depth):
        return self.fit(self.exact(depth), lo, hi)

    def fit(self, x, lo, hi):
        if lo <= x.lo and x.hi <= hi:
            return x
        size = hi - lo + 1
        if self.chance(0.15):
            return Int(f"min(max({x}, {constant(lo)}), {constant(hi)})", lo, hi)
        if "modular" in self.features and (size in MODULI or self.chance(0.3)):
            text = f"({x} % {constant(size)})"
        else:
            size = 1 << size.bit_length() - 1
            text = f"({x} & {constant(size - 1)})"
        return Int(f"({text} + {constant(lo)})" if lo else text, lo, lo + size - 1)

    def index(self, sequence, depth):
        """A subscript that is in range, unless the operation is allowed to raise."""
        length = sequence.length
        if self.chance(0.3):
            return constant(self.random.randrange(-length, length))
        public = self.public or "secret_index" not in self.features or self.chance(0.4)
        hi = length + length // 4 if self.may_raise and self.chance(0.2) else length - 1
        with self.having(public=public):
            return self.within(-length if self.chance(0.2) else 0, hi, depth)

    def exact(self, depth):
        depth = min(depth, self.deepest)
        if depth <= 0:
            return self.leaf(0)
        made = self.first_that_fits(
            [
                ("", 3, self.leaf),
                ("", 5, self.arithmetic),
                ("", 5, self.bitwise),
                ("", 3, self.shift),
                ("", 1, self.unary),
                ("", 2, self.choice),
                ("", 1, self.truth),
                ("", 4, self.item),
                ("", 3, self.call),
                ("", 2, self.from_fixed),
                ("", 2, self.reduction),
                ("division", 3, self.division),
                ("modular", 2, self.modular),
                ("pow", 1, self.power),
                ("bytes", 2, self.from_bytes),
                ("optional", 1, self.optional),
            ],
            depth - 1,
        )
        return made if made.bits <= MAX_BITS else self.fit(made, *self.interval())

    def leaf(self, depth):
        variable = self.pick("int")
        if not variable or self.chance(0.15):
            return constant(self.number())
        return self.read(variable, variable.name)

    def read(self, variable, text):
        return Int(f"int({text})" if variable.fixed else text, variable.lo, variable.hi)

    def arithmetic(self, depth):
        a, b, operator = self.exact(depth), self.exact(depth), self.one_of(*"+-*")
        if operator == "-" and "signed" not in self.features:
            operator = "+"
        apply = {"+": int.__add__, "-": int.__sub__, "*": int.__mul__}[operator]
        return spanning(f"({a} {operator} {b})", [apply(x, y) for x in a[1:] for y in b[1:]])

    def bitwise(self, depth):
        a, b, operator = self.exact(depth), self.exact(depth), self.one_of(*"&|^")
        text, bits = f"({a} {operator} {b})", max(a.bits, b.bits)
        if operator == "&" and max(a.lo, b.lo) >= 0:
            return Int(text, 0, min(x.hi for x in (a, b) if x.lo >= 0))
        return Int(text, 0, (1 << bits) - 1) if min(a.lo, b.lo) >= 0 else signed_span(text, bits)

    def shift(self, depth):
        a, most = self.exact(depth), self.width()
        if "shift" in self.features and self.chance(0.5):
            count = self.within(-1 if self.may_raise and self.chance(0.1) else 0, most, depth)
        else:
            count = constant(self.random.randint(0, most))
        operator, apply = self.one_of(("<<", int.__lshift__), (">>", int.__rshift__))
        ends = [apply(x, max(n, 0)) for x in a[1:] for n in count[1:]]
        return spanning(f"({a} {operator} {count})", ends)

    def unary(self, depth):
        a = self.exact(depth)
        options = [Int(f"abs({a})", 0, max(-a.lo, a.hi))]
        if "signed" in self.features:
            options += [Int(f"(-{a})", -a.hi, -a.lo), Int(f"(~{a})", ~a.hi, ~a.lo)]
        if "bits" in self.features:
            options += [Int(f"({a}).{name}()", 0, a.bits) for name in ("bit_length", "bit_count")]
        return self.one_of(*options)

    def choice(self, depth):
        a, b, c = self.exact(depth), self.exact(depth), self.condition(depth)
        forms = [f"({a} if {c} else {b})"] * 3 + [f"ct.select({c}, {a}, {b})"]
        forms += [f"min({a}, {b})", f"max({a}, {b})", f"({a} or {b})", f"({a} and {b})"]
        if "secret_index" in self.features or self.public:
            forms.append(f"({a}, {b})[bool({c})]")
        return spanning(self.one_of(*forms), a[1:] + b[1:])

    def truth(self, depth):
        condition = self.condition(depth)
        return Int(self.one_of(f"int(bool({condition}))", f"(1 - (not {condition}))"), 0, 1)

    def item(self, depth):
        sequence = self.pick("bytes", "array", "list", "dict", "free")
        if not sequence:
            return None
        name = sequence.name
        if sequence.kind == "free" and self.chance(0.5):
            with self.having(public=True):
                ends = [self.one_of("", self.within(-9, 40, 1)) for _ in "ab"]
            part = f"{name}[{ends[0]}:{ends[1]}]"
            forms = [f"int.from_bytes({part}[:4], {self.one_of('little', 'big')!r})"]
            forms += [f"(sum({part}) & 255)", f"(len({part}) & 255)", f"int({part} == {name}[:3])"]
            return Int(self.one_of(*forms), 0, 2**32 - 1)
        if sequence.kind == "free":
            at = self.random.randrange(-4, 40)
            guard = f"len({name}) >= {max(at + 1, -at)}"
            return Int(f"({name}[{at}] if {guard} else len({name}) & 255)", 0, 255)
        if sequence.kind == "dict":
            return self.read(sequence, f"{name}.get({self.within(-2, 9, depth)}, {sequence.lo})")
        return self.read(sequence, f"{name}[{self.index(sequence, depth)}]")

    def call(self, depth, effects=False):
        usable = [h for h in self.scope.helpers if h.writes == effects]
        if not usable or self.public:
            return None
        helper, arguments = self.random.choice(usable), []
        given = len(helper.parameters) - self.random.randint(0, helper.defaults)
        named = self.random.randint(0, given) if self.chance(0.3) else given
        for position, parameter in enumerate(helper.parameters[:given]):
            text = parameter.name  # a helper takes the entry's sequences under their own names
            if parameter.kind == "int":
                text = self.within(parameter.lo, parameter.hi, depth).text
            elif not self.pick(parameter.kind, where=lambda v, p=parameter: v.name == p.name):
                return None
            arguments.append(f"{parameter.name}={text}" if position >= named else text)
        callee, result = helper.name, helper.result
        if "function_choice" in self.features and self.chance(0.3):
            callee = f"({callee} if {self.condition(0)} else lambda *a, **k: {constant(result.lo)})"
        return result._replace(text=f"{callee}({', '.join(arguments)})")

    def from_fixed(self, depth):
        if "vec" in self.features and self.chance(0.4) and (like := self.pick("vec")):
            lane = self.random.randrange(like.length)
            return self.read(like, f"{self.vector(like, depth)}[{lane}]")
        if "fixed" not in self.features:
            return None
        fixed = self.one_of(*FIXED)
        return Int(f"int({self.fixed(fixed, depth + 1)})", *limits(fixed))

    def reduction(self, depth):
        sequence = self.pick("bytes", "array", "list")
        if not sequence:
            return None
        name = self.fresh("e")
        item = Variable(name, sequence.lo, sequence.hi, sequence.fixed, sequence.public, False)
        self.scope.variables.append(item)
        each = self.exact(min(depth, 1))
        keep = f" if {self.condition(0)}" if self.chance(0.15) else ""
        self.scope.variables.remove(item)
        items = f"{each} for {name} in {self.window(sequence)[0]}"
        if keep or self.chance(0.5):
            ends = [0, each.lo * sequence.length, each.hi * sequence.length]
            return spanning(f"sum({items}{keep})", ends)
        return each._replace(text=self.one_of(f"min({items})", f"max([{items}])"))

    def window(self, sequence, stepped=True):
        """A slice that is not empty, and its length."""
        if self.chance(0.5):
            return sequence.name, sequence.length
        start = self.random.randrange(sequence.length)
        stop = self.random.randint(start + 1, sequence.length + 1)
        forms = [slice(start, stop), slice(start - sequence.length, None), slice(None, stop)]
        part = self.one_of(*forms, *[slice(None, None, -1), slice(start, stop, 2)] * stepped)
        text = ":".join("" if x is None else str(x) for x in (part.start, part.stop, part.step))
        return f"{sequence.name}[{text.removesuffix(':')}]", len(range(sequence.length)[part])

    def divisor(self, depth):
        if self.chance(0.4):
            return constant(self.number() or 7)
        d = self.exact(depth)
        if self.may_raise and self.chance(0.3):
            return d
        most = max(-d.lo, d.hi) + 1
        forms = [Int(f"(abs({d}) + 1)", 1, most), Int(f"({d} or 1)", min(d.lo, 1), max(d.hi, 1))]
        return self.one_of(*forms, Int(f"({d} | 1)", -most if d.lo < 0 else 1, 2 * most))

    def division(self, depth):
        a, d = self.exact(depth), self.divisor(depth)
        if self.chance(0.5):
            text, most = self.one_of(f"({a} // {d})", f"divmod({a}, {d})[0]"), max(-a.lo, a.hi)
            return Int(text, 0 if min(a.lo, d.lo) >= 0 else -most, most)
        text = self.one_of(f"({a} % {d})", f"divmod({a}, {d})[1]")
        return Int(text, min(d.lo, 0), max(d.hi, 0))

    def modulus(self):
        usable = [m for m in MODULI if "wide" in self.features or m < 2**64]
        return constant(self.random.choice(usable))

    def modular(self, depth):
        a, b, m = self.exact(depth), self.exact(depth), self.modulus()
        forms = [f"({a} * {b} % {m})", f"(({a} - {b}) % {m})", f"(({a} % {m}) ** 2 % {m})"]
        return Int(self.one_of(*forms), 0, m.hi - 1)

    def power(self, depth):
        a, m = self.exact(depth), self.modulus()
        form = self.random.randrange(5)
        if form == 0:
            n = self.random.randrange(4)
            return spanning(f"({a} ** {n})", [0, a.lo**n, a.hi**n])
        if form == 1:
            return Int(f"(2 ** {self.within(0, 31, depth)})", 0, 2**31)
        if form == 2:
            return Int(f"pow({self.fit(a, 1, m.hi - 1)}, -1, {m})", 0, m.hi - 1)
        exponent = constant(abs(self.number())) if form == 3 else self.within(0, 1023, depth)
        if self.chance(0.2):
            m = self.within(1, 2**32, depth)
        return Int(f"pow({a}, {exponent}, {m})", 0, m.hi - 1)

    def byte_string(self, depth):
        """Bytes of known length, and that length."""
        sequence, form = self.pick("bytes"), self.random.randrange(7)
        order = self.one_of("'little'", "'big'")
        if sequence and form < 2:
            return self.window(sequence)
        if sequence and form == 2 and "secret_index" in self.features:
            length = self.random.randint(1, sequence.length)
            name, at = self.fresh("o"), self.within(0, sequence.length - length, depth)
            return f"(lambda {name}: {sequence.name}[{name}:{name} + {length}])({at})", length
        if form == 3 and depth > 0:
            (a, m), (b, n) = self.byte_string(depth - 1), self.byte_string(depth - 1)
            return self.one_of(f"({a} + {b})", f"b''.join([{a}, {b}])"), m + n
        if form == 4:
            items = [self.within(0, 255, depth).text for _ in range(self.random.randint(1, 3))]
            return f"bytes([{', '.join(items)}])", len(items)
        if form == 5:
            a, b = self.within(-(2**15), 2**15 - 1, depth), self.within(0, 2**32 - 1, depth)
            return f"struct.pack('{self.one_of(*'<>')}hI', {a}, {b})", 6
        length, signed = self.one_of(1, 2, 3, 4, 7, 8, 9, 16, 20), self.chance(0.2)
        lo = -(256**length // 2) if signed else 0
        value = self.within(lo, lo + 256**length - 1, depth)
        return f"({value}).to_bytes({length}, {order}{', signed=True' * signed})", length

    def from_bytes(self, depth):
        (text, length), order = self.byte_string(depth), self.one_of("'little'", "'big'")
        if self.chance(0.2):
            return signed_span(f"int.from_bytes({text}, {order}, signed=True)", 8 * length - 1)
        return Int(f"int.from_bytes({text}, {order})", 0, 256**length - 1)

    def optional(self, depth):
        a, b, name = self.exact(depth), self.exact(depth), self.fresh("n")
        maybe = f"{a} if {self.condition(depth)} else None"
        return spanning(
            f"(lambda {name}: {b} if {name} is None else {name})({maybe})", a[1:] + b[1:]
        )

    def condition(self, depth):
        form, compare = self.random.randrange(12), self.one_of(*COMPARISONS)
        if form < 2 and depth > 0:
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            return self.one_of(f"({a} and {b})", f"({a} or {b})", f"(not {a})")
        if form == 2 and "fixed" in self.features:
            a, b = (self.fixed(self.one_of(*FIXED), depth) for _ in "ab")
            return f"({a} {compare} {b})"
        a = self.exact(depth)
        if form == 3 and (sequence := self.pick("bytes", "list")):
            item = self.fit(a, 0, 255) if sequence.kind == "bytes" else a
            each = f"{self.fresh('e')}"
            test = f"{each} {compare} {a} for {each} in {sequence.name}"
            return self.one_of(f"({item} in {sequence.name})", f"any({test})", f"all({test})")
        if form == 4 and "bytes" in self.features:
            return f"({self.byte_string(0)[0]} {self.one_of('==', '!=')} {self.byte_string(0)[0]})"
        if form == 5:
            return f"({constant(a.lo + 1)} <= {a} {compare} {self.exact(depth)})"
        if form < 8:
            return f"({a} >> {self.random.randint(0, a.bits)} & 1)"
        if form < 10:
            return f"({a} {compare} {constant(self.random.randint(a.lo, a.hi))})"
        return f"({a} {compare} {self.exact(depth)})"

    def fixed(self, fixed, depth):
        bits, form = FIXED[fixed], self.random.randrange(10)
        if depth <= 0 or form == 0:
            variable = self.pick("int", "array", where=lambda v: v.fixed == fixed)
            if not variable:
                return f"{fixed}({self.exact(depth - 1)})"
            return (
                f"{variable.name}[{self.index(variable, 0)}]" if variable.length else variable.name
            )
        a = self.fixed(fixed, depth - 1)
        narrower = [name for name in FIXED if FIXED[name] < bits or name == fixed]
        if form < 4:
            b = self.fixed(self.one_of(fixed, *narrower), depth - 1)
            pair = [a, self.one_of(b, b, self.exact(depth - 1).text)]
            self.random.shuffle(pair)
            return f"({pair[0]} {self.one_of(*'+-*&|^')} {pair[1]})"
        count = constant(self.random.randrange(bits + 2))
        if "shift" in self.features and self.chance(0.5):
            count = self.within(0, 2 * bits - 1, depth - 1)
        if form < 6:
            forms = [f"({a} << {count})", f"({a} >> {count})"]
            return self.one_of(*forms, f"ct.rotl({a}, {count})", f"ct.rotr({a}, {count})")
        if form == 6 and "division" in self.features:
            return f"({a} {self.one_of('//', '%')} {self.divisor(depth - 1)})"
        if form == 7:
            b, half = self.fixed(fixed, depth - 1), self.random.randrange(2)
            forms = [f"({a} if {self.condition(0)} else {b})", f"ct.mul_wide({a}, {b})[{half}]"]
            if fixed[0] == "u":
                name = self.one_of("add_carry", "sub_borrow")
                forms.append(f"{fixed}(ct.{name}({a}, {b}, {self.within(0, 1, 0)})[{half}])")
            return self.one_of(*forms)
        if form == 8 and (loaded := self.load(fixed, bits // 8)):
            return loaded
        other = self.fixed(self.one_of(*FIXED), depth - 1)
        return self.one_of(f"(-{a})", f"(~{a})", f"abs({a})", f"{fixed}({other})")

    def access(self, size, where=lambda variable: True):
        """A byte buffer and a public offset with room for `size` bytes."""
        buffer = self.pick("bytes", where=lambda v: v.length >= size and where(v))
        if not buffer:
            return None
        with self.having(public=True):
            offset = self.within(0, buffer.length - size, 1)
        return f"{buffer.name}, {offset}"

    def load(self, kind, size):
        place = self.access(size)
        return place and f"ct.load({kind}, {place}{self.one_of('', ', ' + repr('big'))})"

    def vector(self, like, depth):
        """A vector with the lanes of the variable `like`."""
        lane, length, bits = like.fixed, like.length, FIXED[like.fixed]
        kind, form = f"Vec[{lane}, {length}]", self.random.randrange(12)
        if depth <= 0 or form == 0:
            other = self.pick("vec", where=lambda v: v.length == length)
            if other and self.chance(0.7):
                return other.name if other.fixed == lane else f"{kind}({other.name})"
            return self.load(kind, length * bits // 8) or f"{kind}({self.exact(0)})"
        a, b = self.vector(like, depth - 1), self.vector(like, depth - 1)
        if form < 4:
            return f"({a} {self.one_of(*'+-*&|^')} {self.one_of(b, b, self.exact(0))})"
        if form < 7:
            count = self.random.randrange(bits)
            if "shift" in self.features and self.chance(0.4):
                count = self.one_of(self.within(0, bits - 1, 0), f"({b} & {bits - 1})")
            forms = [f"({a} << {count})", f"({a} >> {count})"]
            return self.one_of(*forms, f"ct.rotl({a}, {count})", f"ct.rotr({a}, {count})")
        if form == 7:
            mask = f"({a} {self.one_of(*COMPARISONS)} {b})"
            return self.one_of(mask, f"ct.select({mask}, {self.vector(like, 0)}, {b})")
        if form == 8:
            sources = self.one_of([a], [a, b])
            picks = [self.random.randrange(length * len(sources)) for _ in range(length)]
            return f"ct.shuffle({', '.join(sources)}, {picks})"
        if form == 9:
            as_bytes = f"ct.bitcast(Vec[u8, {length * bits // 8}], {a})"
            forms = [f"ct.bitcast({kind}, {as_bytes} + 200)", f"ct.mul_wide({a}, {b})[1]"]
            return self.one_of(*forms, *[f"ct.mul_low32({a}, {b})"] * (lane == "u64"))
        if form == 10 and length <= 5:
            return f"{kind}([{', '.join(self.exact(0).text for _ in range(length))}])"
        return self.one_of(f"(-{a})", f"(~{a})", f"({a} if {self.condition(0)} else {b})")
