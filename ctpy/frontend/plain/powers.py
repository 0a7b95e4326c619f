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
