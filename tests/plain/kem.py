"""ML-KEM-768 decapsulation as FIPS 203 writes it: a large call graph, with a hash of its own."""

from tests.plain.keccak import permute

Q, K = 3329, 3
REVERSED = [int(f"{i:07b}"[::-1], 2) for i in range(128)]
ZETAS = [pow(17, i, Q) for i in REVERSED]
GAMMAS = [pow(17, 2 * i + 1, Q) for i in REVERSED]


def stir(state):
    lanes = [[int.from_bytes(state[8 * (x + 5 * y):][:8], "little") for y in range(5)]
             for x in range(5)]
    lanes = permute(lanes)
    state[:] = b"".join(lanes[x][y].to_bytes(8, "little") for y in range(5) for x in range(5))


def sponge(rate, suffix, message, length):
    state, padded = bytearray(200), bytearray(message) + bytes([suffix])
    padded += bytes(-len(padded) % rate)
    padded[-1] |= 0x80
    for start in range(0, len(padded), rate):
        for i in range(rate):
            state[i] ^= padded[start + i]
        stir(state)
    out = bytes(state[:rate])
    while len(out) < length:
        stir(state)
        out += state[:rate]
    return out[:length]


def ntt(f):
    f, i, length = list(f), 1, 128
    while length >= 2:
        for start in range(0, 256, 2 * length):
            zeta = ZETAS[i]
            i += 1
            for j in range(start, start + length):
                t = zeta * f[j + length] % Q
                f[j + length] = (f[j] - t) % Q
                f[j] = (f[j] + t) % Q
        length //= 2
    return f


def inverse_ntt(f):
    f, i, length = list(f), 127, 2
    while length <= 128:
        for start in range(0, 256, 2 * length):
            zeta = ZETAS[i]
            i -= 1
            for j in range(start, start + length):
                t = f[j]
                f[j] = (t + f[j + length]) % Q
                f[j + length] = zeta * (f[j + length] - t) % Q
        length *= 2
    return [x * 3303 % Q for x in f]


def multiply(f, g):
    h = [0] * 256
    for i in range(128):
        a0, a1, b0, b1 = f[2 * i], f[2 * i + 1], g[2 * i], g[2 * i + 1]
        h[2 * i] = (a0 * b0 + a1 * b1 * GAMMAS[i]) % Q
        h[2 * i + 1] = (a0 * b1 + a1 * b0) % Q
    return h


def add(f, g):
    return [(a + b) % Q for a, b in zip(f, g)]


def dot(fs, gs):
    total = [0] * 256
    for f, g in zip(fs, gs):
        total = add(total, multiply(f, g))
    return total


def sample_uniform(seed):
    stream, a, j = sponge(168, 0x1F, seed, 840), [0] * 256, 0
    for i in range(0, len(stream), 3):
        for d in (stream[i] + 256 * (stream[i + 1] % 16), stream[i + 1] // 16 + 16 * stream[i + 2]):
            if d < Q and j < 256:
                a[j] = d
                j += 1
    return a


def bit(data, i):
    return data[i // 8] >> i % 8 & 1


def sample_noise(seed, n):
    b = sponge(136, 0x1F, seed + bytes([n]), 128)
    return [(bit(b, i) + bit(b, i + 1) - bit(b, i + 2) - bit(b, i + 3)) % Q
            for i in range(0, 1024, 4)]


def encode(f, d):
    out = bytearray(32 * d)
    for i, a in enumerate(f):
        for j in range(d):
            out[(i * d + j) // 8] |= (a >> j & 1) << (i * d + j) % 8
    return bytes(out)


def decode(data, d):
    return [sum(bit(data, i * d + j) << j for j in range(d)) for i in range(256)]


def compress(f, d):
    return encode([((x << d) + Q // 2) // Q % 2**d for x in f], d)


def decompress(data, d):
    return [x * Q + 2 ** (d - 1) >> d for x in decode(data, d)]


def encrypt(ek, message, seed):
    t = [decode(ek[384 * i:384 * i + 384], 12) for i in range(K)]
    a = [[sample_uniform(ek[384 * K:] + bytes([i, j])) for j in range(K)] for i in range(K)]
    y = [ntt(sample_noise(seed, i)) for i in range(K)]
    u = [add(inverse_ntt(dot(a[i], y)), sample_noise(seed, K + i)) for i in range(K)]
    v = add(add(inverse_ntt(dot(t, y)), sample_noise(seed, 2 * K)), decompress(message, 1))
    return b"".join(compress(f, 10) for f in u) + compress(v, 4)


def decrypt(dk, c):
    u = [ntt(decompress(c[320 * i:320 * i + 320], 10)) for i in range(K)]
    s = [decode(dk[384 * i:384 * i + 384], 12) for i in range(K)]
    w = [(a - b) % Q for a, b in zip(decompress(c[320 * K:], 4), inverse_ntt(dot(s, u)))]
    return compress(w, 1)


def decapsulate(dk, c):
    message = decrypt(dk[:1152], c)
    both = sponge(72, 0x06, message + dk[2336:2368], 64)
    rejection = sponge(136, 0x1F, dk[2368:] + c, 32)
    return both[:32] if encrypt(dk[1152:2336], message, both[32:]) == c else rejection
