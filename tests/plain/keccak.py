"""SHA3-256 on a five-by-five list of lanes (FIPS 202)."""

RATE = 136


def rol(a, n):
    n %= 64
    return ((a >> (64 - n)) + (a << n)) % (1 << 64)


def round_constants():
    r = 1
    for _ in range(24):
        constant = 0
        for j in range(7):
            r = ((r << 1) ^ ((r >> 7) * 0x71)) % 256
            if r & 2:
                constant ^= 1 << ((1 << j) - 1)
        yield constant


CONSTANTS = list(round_constants())


def permute(lanes):
    for constant in CONSTANTS:
        c = [row[0] ^ row[1] ^ row[2] ^ row[3] ^ row[4] for row in lanes]
        d = [c[x - 1] ^ rol(c[(x + 1) % 5], 1) for x in range(5)]
        lanes = [[lanes[x][y] ^ d[x] for y in range(5)] for x in range(5)]
        x, y = 1, 0
        current = lanes[x][y]
        for t in range(24):
            x, y = y, (2 * x + 3 * y) % 5
            current, lanes[x][y] = lanes[x][y], rol(current, (t + 1) * (t + 2) // 2)
        for y in range(5):
            row = [lanes[x][y] for x in range(5)]
            for x in range(5):
                lanes[x][y] = row[x] ^ (~row[(x + 1) % 5] & row[(x + 2) % 5])
        lanes[0][0] ^= constant
    return lanes


def sha3_256(message):
    padded = bytearray(message) + b"\x06" + bytes(-(len(message) + 1) % RATE)
    padded[-1] |= 0x80
    lanes = [[0] * 5 for _ in range(5)]
    for start in range(0, len(padded), RATE):
        for i in range(RATE // 8):
            at = start + 8 * i
            lanes[i % 5][i // 5] ^= int.from_bytes(padded[at:at + 8], "little")
        lanes = permute(lanes)
    return b"".join(lanes[x][0].to_bytes(8, "little") for x in range(4))
