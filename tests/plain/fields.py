"""Binary fields: Shamir's secret sharing with logarithm tables, and GHASH."""

EXP, LOG = [1] * 255, [0] * 256
for _i in range(1, 255):
    _x = EXP[_i - 1] << 1 ^ EXP[_i - 1]
    EXP[_i] = _x ^ 0x11B if _x > 255 else _x
    LOG[EXP[_i]] = _i


def mul(a, b):
    if a == 0 or b == 0:
        return 0
    return EXP[(LOG[a] + LOG[b]) % 255]


def shares(coefficients, count=5):
    out = []
    for x in range(1, count + 1):
        y = 0
        for c in reversed(coefficients):
            y = mul(y, x) ^ c
        out.append((x, y))
    return out


def gf128_mul(x, y):
    z = 0
    for i in range(127, -1, -1):
        if y >> i & 1:
            z ^= x
        x = (x >> 1) ^ (0xE1 << 120) if x & 1 else x >> 1
    return z


def ghash(key, data):
    h, y = int.from_bytes(key, "big"), 0
    data = bytes(data) + bytes(-len(data) % 16)
    for i in range(0, len(data), 16):
        y = gf128_mul(y ^ int.from_bytes(data[i:i + 16], "big"), h)
    return y.to_bytes(16, "big")
