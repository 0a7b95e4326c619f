"""Seeded arguments for a function's annotations, rich in the values at which code goes wrong."""

from ctpy.language.types import ArrayType, BytesType, IntType

_LENGTHS = (0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 55, 56, 63, 64, 65, 130, 137, 257)


def arguments_for(function, random):
    return tuple(draw(said.type, random) for said in function._signature.parameters.values())


def draw(kind, random):
    if isinstance(kind, IntType):
        value = _integer(kind.lo, kind.hi, random)
        return bool(value) if kind.python is bool else value
    if not isinstance(kind, BytesType | ArrayType):
        return kind.python(*(draw(field.type, random) for field in kind.fields))
    length = random.choice(_LENGTHS) if kind.length is None else kind.length
    if isinstance(kind, ArrayType):
        return [draw(kind.item, random) for _ in range(length)]
    if random.random() < 0.5:
        return bytearray(random.randbytes(length))
    few = [_integer(0, 255, random) for _ in range(random.randint(1, 3))]
    return bytearray(random.choices(few, k=length))


def _integer(lo, hi, random):
    if random.random() < 0.5:
        return random.randint(lo, hi)
    bits = max(lo.bit_length(), hi.bit_length())
    power = 1 << random.choice([random.randint(0, bits), random.randint(0, bits) // 32 * 32])
    near = random.choice([lo, hi, 0, power, -power, random.randrange(power)])
    return min(max(near + random.choice([-1, 0, 0, 1]), lo), hi)
