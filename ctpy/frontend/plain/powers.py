"""Powers."""


def power(base: int, exponent: int) -> int:
    result = 1
    for _ in range(exponent):
        result *= base
    return result


def power_modulo(base: int, exponent: int, modulus: int) -> int:
    result, base = 1 % modulus, base % modulus
    for _ in range(exponent.bit_length()):
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


def power_by_table(base: int, exponent: int, modulus: int, width: int, most_windows: int) -> int:
    """The exponent is read from the top, in windows of `width` bits."""
    powers = [1 % modulus, base % modulus]
    for _ in range((1 << width) - 2):
        powers.append(powers[-1] * powers[1] % modulus)
    result, bits = powers[0], width * most_windows
    windows = -(-exponent.bit_length() // width)  # a public exponent costs only its own length
    exponent = exponent << bits - width * windows & (1 << bits) - 1
    for _ in range(windows):
        for _ in range(width):
            result = result * result % modulus
        result = result * powers[exponent >> bits - width] % modulus
        exponent = exponent << width & (1 << bits) - 1
    return result % modulus


def power_by_windows(
    base: int,
    modulus: int,
    powers: int,
    first: int,
    squarings: tuple[int, ...],
    indices: tuple[int, ...],
    trailing: int,
) -> int:
    odd = [base % modulus]
    square = odd[0] * odd[0] % modulus
    for _ in range(powers - 1):
        odd.append(odd[-1] * square % modulus)
    result = odd[first]
    for count, index in zip(squarings, indices, strict=True):
        for _ in range(count):
            result = result * result % modulus
        result = result * odd[index] % modulus
    for _ in range(trailing):
        result = result * result % modulus
    return result % modulus
