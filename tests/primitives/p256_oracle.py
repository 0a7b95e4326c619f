"""P-256's group law by chords and tangents, on pairs (x, y). The point at infinity is None."""

from ctpy.primitives.p256._curve import GX, GY, B, P

G = GX, GY


def plus(first, second):
    if first is None or second is None:
        return first or second
    (x1, y1), (x2, y2) = first, second
    if x1 == x2 and y1 != y2:
        return None
    rise, run = (3 * x1 * x1 - 3, 2 * y1) if x1 == x2 else (y2 - y1, x2 - x1)
    slope = rise * pow(run, -1, P)
    x3 = (slope * slope - x1 - x2) % P
    return x3, (slope * (x1 - x3) - y1) % P


def negated(point):
    return point and (point[0], -point[1] % P)


def times(scalar, point):
    total = None
    for bit in f"{scalar:b}":
        total = plus(plus(total, total), point if bit == "1" else None)
    return total


def points_at(xs):
    """A point for each x that has one."""
    squares = [(x, (x**3 - 3 * x + B) % P) for x in xs]
    roots = [(x, pow(square, (P + 1) // 4, P), square) for x, square in squares]
    return [(x, y) for x, y, square in roots if y * y % P == square]


def encoded(point):
    return b"\x04" + point[0].to_bytes(32) + point[1].to_bytes(32)
