"""What a `Value` claims of a 64-bit word, said to Z3. There are two buffers."""

from typing import NamedTuple

from ctpy.abi.entry import MAX_BYTES
from ctpy.verify.intervals import ANYWHERE, FRAME, IMAGE, LIMIT, LINE, NUMBER, Value, buffer
from tests.support.symbolic import assume, choice, implies, integer, once, relate, require, wide

A, B = buffer(0), buffer(1)
BASES = (NUMBER, FRAME, IMAGE, A, B, A | B)
WORD = 1 << 64


def among(x, options):
    found = False
    for option in options:
        found |= x == option
    return found


class Word(NamedTuple):
    """Each number stands for itself modulo 2**64."""

    number: object
    public: object  # a part of it that no secret affects, less its buffer's address
    buffer: object = A  # the one that it points into, where its base leaves a choice


class World:
    """Where things lie, and how long the buffers are."""

    def __init__(self):
        self.addresses = {n: wide(f"address {n}", 4096, MAX_BYTES) for n in (FRAME, IMAGE, A, B)}
        self.sizes = {n: wide(f"size {n}", 0, MAX_BYTES) for n in (A, B)}
        assume((self.addresses[FRAME] % LINE == 48) & (self.addresses[IMAGE] % LINE == 0))

    def _pick(self, table, key, buffer):
        key, found = choice(key == A | B, buffer, key), 0
        for option, number in table.items():
            found = choice(key == option, number, found)
        return found

    def address(self, base, buffer=A):
        return self._pick(self.addresses, base, buffer)

    def input(self, name):
        """Any well-formed value, and any word that it is true of."""
        value = Value(
            *(integer(f"{name}.{field}", 0, A | B) for field in ("base", "length")),
            *(wide(f"{name}.{field}", -LIMIT, LIMIT) for field in ("low", "top", "high")),
            integer(f"{name}.drift", 0, ANYWHERE),
            *(integer(f"{name}.{field}", 0, LINE) for field in ("step", "residue")),
            wide(f"{name}.spread", 0, LINE),
        )
        buffer = integer(f"{name}'s buffer", A, B)
        offset = wide(f"{name}'s offset", -WORD // 2, WORD // 2 - 1)
        word = Word(
            self.address(value.base, buffer) + offset,
            wide(f"{name}'s public part", -WORD, WORD),
            buffer,
        )
        secret = self._secret_part(value, word)
        end = value.high + self._pick(self.sizes, value.length, buffer)
        assume(among(buffer, (A, B)) & implies(value.base >= A, value.base & buffer))
        assume(well_formed(value))
        assume(implies(value.drift == 0, (value.low <= offset) & (offset <= end)))
        aligned = word.public % value.step == value.residue
        assume(implies(value.spread < LINE, aligned & (secret >= 0) & (secret <= value.spread)))
        relate(secret)
        relate(offset - value.low)
        return value, word

    def _secret_part(self, value, word):
        left_out = choice(value.base >= A, self.address(value.base, word.buffer), 0)
        return word.number - left_out - word.public

    def check(self, value, word):
        """Require that the value is true of the word."""
        if value is None:
            return
        require(well_formed(value))
        width = value.high - value.low + self._pick(self.sizes, value.length, word.buffer)
        start = self.address(value.base, word.buffer) + value.low
        require(implies(value.drift == 0, _within(word.number - start, width)))
        says = value.spread < LINE
        require(implies(says, word.public % value.step == value.residue))
        require(implies(says, _within(self._secret_part(value, word), value.spread)))


def _within(number, high):
    """From 0 to `high`, modulo 2**64. The case with no wrapping is stated apart, for speed."""
    return (number >= 0) & (number <= high) | (number % WORD <= high)


def inputs(names):
    """A world, and then a value and its word for each name."""
    return once(lambda: (world := World(), *map(world.input, names)))


def well_formed(v):
    return (
        among(v.base, BASES)
        & (among(v.length, (0, A, B)) | (v.length == v.base) & (v.base == A | B))
        & (v.low > -LIMIT) & (v.low <= v.top) & (v.top <= v.high) & (v.high < LIMIT)
        & implies(v.drift, (v.length == 0) & (v.high == v.top))
        & among(v.step, (1, 2, 4, 8, 16, 32, 64))
        & (v.residue >= 0) & (v.residue < v.step) & (v.spread >= 0) & (v.spread <= LINE)
    )  # fmt: skip


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
