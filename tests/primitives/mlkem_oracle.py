"""FIPS 203 as it is written: slow and obvious."""

import hashlib

Q = 3329
PARAMETERS = {512: (2, 3, 10, 4), 768: (3, 2, 10, 4), 1024: (4, 2, 11, 5)}
ZETAS = [pow(17, int(f"{i:07b}"[::-1], 2), Q) for i in range(128)]


def encode(f, d):
    return sum(x << d * i for i, x in enumerate(f)).to_bytes(len(f) * d // 8, "little")


def decode(data, d):
    bits = int.from_bytes(data, "little")
    return [bits >> d * i & (1 << d) - 1 for i in range(8 * len(data) // d)]


def compress(f, d):
    return [((x % Q << d) + Q // 2) // Q % (1 << d) for x in f]


def decompress(f, d):
    return [(y * Q + (1 << d - 1)) >> d for y in f]


def ntt(f):
    f = list(f)
    for length in (128, 64, 32, 16, 8, 4, 2):
        for j in (j for j in range(256) if not j & length):
            t = ZETAS[(256 + j) // (2 * length)] * f[j + length]
            f[j], f[j + length] = (f[j] + t) % Q, (f[j] - t) % Q
    return f


def inverse_ntt(f):
    f = list(f)
    for length in (2, 4, 8, 16, 32, 64, 128):
        for j in (j for j in range(256) if not j & length):
            zeta = ZETAS[(511 - j) // (2 * length)]
            f[j], f[j + length] = f[j] + f[j + length], zeta * (f[j + length] - f[j]) % Q
    return [x * 3303 % Q for x in f]


def add(*terms):
    return [sum(column) % Q for column in zip(*terms)]


def multiply(f, g):
    h = []
    for i in range(0, 256, 2):
        gamma = pow(ZETAS[i // 2], 2) * 17
        h += [f[i] * g[i] + f[i + 1] * g[i + 1] * gamma, f[i] * g[i + 1] + f[i + 1] * g[i]]
    return h


def dot(row, vector):
    return add(*map(multiply, row, vector))


def accepted(rho, i, j, blocks):
    return [
        x for x in decode(hashlib.shake_128(rho + bytes([j, i])).digest(168 * blocks), 12) if x < Q
    ]


def noise(seed, nonce, eta):
    groups = decode(hashlib.shake_256(seed + bytes([nonce])).digest(64 * eta), 2 * eta)
    return [(x % (1 << eta)).bit_count() - (x >> eta).bit_count() for x in groups]


def split(data, d, k):
    return [decode(data[32 * d * i : 32 * d * (i + 1)], d) for i in range(k)]


def g(message):
    digest = hashlib.sha3_512(message).digest()
    return digest[:32], digest[32:]


def keygen(size, d, z):
    k, eta, _, _ = PARAMETERS[size]
    rho, sigma = g(d + bytes([k]))
    s = [ntt(noise(sigma, i, eta)) for i in range(k)]
    ek = b""
    for i in range(k):
        row = [accepted(rho, i, j, 6) for j in range(k)]
        ek += encode(add(dot(row, s), ntt(noise(sigma, k + i, eta))), 12)
    return ek + rho, assemble(b"".join(encode(f, 12) for f in s), ek + rho, z)


def assemble(s, ek, z):
    return s + ek + hashlib.sha3_256(ek).digest() + z


def encaps(size, ek, m):
    """Without the modulus check, as decapsulation uses it."""
    k, eta, du, dv = PARAMETERS[size]
    shared, r = g(m + hashlib.sha3_256(ek).digest())
    y, c = [ntt(noise(r, i, eta)) for i in range(k)], b""
    for i in range(k):
        column = [accepted(ek[-32:], j, i, 6) for j in range(k)]
        c += encode(compress(add(inverse_ntt(dot(column, y)), noise(r, k + i, 2)), du), du)
    v = add(inverse_ntt(dot(split(ek, 12, k), y)), noise(r, 2 * k, 2), decompress(decode(m, 1), 1))
    return shared, c + encode(compress(v, dv), dv)


def decaps(size, dk, c):
    k, _, du, dv = PARAMETERS[size]
    u = [ntt(decompress(f, du)) for f in split(c, du, k)]
    v, product = decompress(decode(c[32 * du * k :], dv), dv), inverse_ntt(dot(split(dk, 12, k), u))
    m = encode(compress([a - b for a, b in zip(v, product)], 1), 1)
    shared, again = encaps(size, dk[384 * k : -64], m)
    return shared if again == c else hashlib.shake_256(dk[-32:] + c).digest(32)
