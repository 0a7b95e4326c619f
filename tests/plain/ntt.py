"""ML-KEM's number-theoretic transform and noise sampling (FIPS 203)."""

Q = 3329


def bit_reverse(i):
    return sum((i >> k & 1) << (6 - k) for k in range(7))


ZETAS = [pow(17, bit_reverse(i), Q) for i in range(128)]


def sample_noise(seed, eta=2):
    bits = [byte >> j & 1 for byte in seed for j in range(8)]
    return [
        (sum(bits[2 * i * eta:(2 * i + 1) * eta]) - sum(bits[(2 * i + 1) * eta:(2 * i + 2) * eta])) % Q
        for i in range(256)
    ]


def ntt(f):
    f = list(f)
    k, length = 1, 128
    while length >= 2:
        for start in range(0, 256, 2 * length):
            zeta = ZETAS[k]
            k += 1
            for j in range(start, start + length):
                t = zeta * f[j + length] % Q
                f[j + length] = (f[j] - t) % Q
                f[j] = (f[j] + t) % Q
        length //= 2
    return f


def noise_in_ntt_domain(seed):
    return ntt(sample_noise(seed))
