"""Random programs that call their helpers many times, and helpers that call themselves."""

_MASK = " & 0xFFFF"


class _Writer:
    def __init__(self, source):
        self.random, self.helpers = source, []

    def number(self, names, depth=2):
        pick = self.random.choice
        if not depth or self.random.random() < 0.3:
            return pick([*names, *names, str(self.random.randrange(9))])
        a, b = self.number(names, depth - 1), self.number(names, depth - 1)
        return pick([f"({a} {pick('+*^|-')} {b}{_MASK})", f"({a} >> 1)", f"min({a}, {b})"])

    def test(self, names):
        return f"{self.number(names, 1)} {self.random.choice(['& 1', '% 3', '> 100', '< 4'])}"

    def place(self, names, lists):
        index = self.random.choice(["0", "-1", "2", f"{self.number(names, 1)} & 3"])
        return f"{self.random.choice(lists)}[{index}]"

    def call(self, name, names, lists):
        pick = self.random.choice
        buffers = [pick([*lists, *lists, f"{pick(lists)}[:]"]) for _ in range(2)]
        level = "level - 1, " if name == "again" else ""
        return f"{name}({level}{self.number(names, 1)}, {pick(names)}, {', '.join(buffers)})"

    def statement(self, names, lists, callees, depth):
        pick, target = self.random.choice, self.random.choice(names[:2])
        kinds = ["assign", "load", "store"] + ["call"] * 3 * bool(callees)
        kind = pick(kinds + ["if", "for", "return", "check"] * bool(depth))
        if kind == "assign":
            return [f"{target} = {self.number(names)}"]
        if kind == "load":
            return [f"{target} = {self.place(names, lists)} ^ {pick(names)}"]
        if kind == "store":
            return [f"{self.place(names, lists)} = {self.number(names)} & 255"]
        if kind == "call":
            return [f"{target} = {self.call(pick(callees), names, lists)} + {pick(names)}{_MASK}"]
        if kind == "return":
            return [f"if {self.test(names)}:", f"    return {self.number(names)}"]
        if kind == "check":
            return [f"{target} = {pick(lists)}[{pick(names)} % 41 // 8]"]
        count = pick(["2", "30", f"{pick(names)} & 3"]) if "again" not in callees else "2"
        head = f"if {self.test(names)}:" if kind == "if" else f"for _ in range({count}):"
        return [head, *self.block(names, lists, callees, depth - 1, 2)]

    def block(self, names, lists, callees, depth, most):
        count = self.random.randint(1, most)
        lines = [x for _ in range(count) for x in self.statement(names, lists, callees, depth)]
        return [f"    {line}" for line in lines]

    def helper(self, name):
        body = self.block(["a", "b"], ["xs", "ys"], self.helpers[:], 2, 4)
        self.helpers.append(name)
        return [f"def {name}(a, b, xs, ys):", *body, f"    return {self.number(['a', 'b'])}"]

    def recursive(self):
        names, lists = ["a", "b", "level"], ["xs", "ys"]
        body = self.block(names, lists, ["again"], 1, 3)
        self.helpers.append("start")
        return [
            "def again(level, a, b, xs, ys):",
            f"    if level <= 0:\n        return {self.number(names)}",
            *(line.replace("[:]", "") for line in body),
            f"    return {self.number(names)}",
            "def start(a, b, xs, ys):\n    return again(a % 4, a, b, xs, ys)",
        ]


def calls(source):
    writer, pick = _Writer(source), source.choice
    lines = writer.helper("first")
    lines += writer.recursive() if source.random() < 0.5 else writer.helper("second")
    types = [pick(["{}", "Public[{}]"]).format("Range[65536]") for _ in range(2)]
    lists = [pick(["list({})", "bytearray({})", "{}"]).format(name) for name in ("one", "other")]
    return "\n".join([
        *lines,
        "@ct.jit(max_depth=4, max_iterations=2000, secret_errors='defer')",
        f"def f(p: {types[0]}, q: {types[1]}, one: Bytes[5], other: Bytes[{pick([5, 20])}]):",
        f"    xs, ys = {', '.join(lists)}",
        *writer.block(["p", "q"], ["xs", "ys"], writer.helpers, 1, 5),
        f"    p = {writer.call(writer.helpers[-1], ['p', 'q'], ['xs', 'ys'])}",
        "    return p + q + sum(xs) * 7 + xs[0] + sum(ys) * 3 + ys[1]\n",
    ])  # fmt: skip
