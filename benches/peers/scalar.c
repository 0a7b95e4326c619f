/* The scalar algorithms of tests/plain, as a C programmer would write them, for gcc -O2. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define PEER(name) void name(uint8_t *out, const uint8_t *in, size_t n, const uint8_t *key)

static uint32_t initial[8], constants[64];

void set_up(void) {
    for (int prime = 2, found = 0; found < 64; prime++) {
        int divisor = 2;
        while (prime % divisor) divisor++;
        if (divisor < prime) continue;
        if (found < 8) initial[found] = (uint64_t)ldexpl(sqrtl(prime), 32);
        constants[found++] = (uint64_t)ldexpl(cbrtl(prime), 32);
    }
}

static inline uint32_t rotr(uint32_t x, int n) { return x >> n | x << (32 - n); }

static void compress(uint32_t state[8], const uint8_t *block) {
    uint32_t w[64];
    memcpy(w, block, 64);
    for (int t = 0; t < 16; t++) w[t] = __builtin_bswap32(w[t]);
    for (int t = 16; t < 64; t++) {
        uint32_t s0 = rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ w[t - 15] >> 3;
        uint32_t s1 = rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ w[t - 2] >> 10;
        w[t] = w[t - 16] + s0 + w[t - 7] + s1;
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int t = 0; t < 64; t++) {
        uint32_t choose = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
        uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + choose + constants[t] + w[t];
        uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + majority;
        h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

PEER(gcc_sha256) {
    uint32_t state[8];
    uint8_t last[128] = {0};
    size_t rest = n % 64, padded = rest < 56 ? 64 : 128;
    uint64_t bits = __builtin_bswap64(8 * n);
    memcpy(state, initial, 32);
    for (size_t at = 0; at + 64 <= n; at += 64) compress(state, in + at);
    memcpy(last, in + n - rest, rest);
    last[rest] = 0x80;
    memcpy(last + padded - 8, &bits, 8);
    for (size_t at = 0; at < padded; at += 64) compress(state, last + at);
    for (int i = 0; i < 8; i++) state[i] = __builtin_bswap32(state[i]);
    memcpy(out, state, 32);
}

#define QUARTER_ROUND(a, b, c, d)                                                    \
    s[a] += s[b], s[d] = rotr(s[d] ^ s[a], 16), s[c] += s[d], s[b] = rotr(s[b] ^ s[c], 20), \
    s[a] += s[b], s[d] = rotr(s[d] ^ s[a], 24), s[c] += s[d], s[b] = rotr(s[b] ^ s[c], 25)

PEER(gcc_chacha20) {
    uint32_t start[16] = {0}, stream[16];
    memcpy(start, "expand 32-byte k", 16);
    memcpy(start + 4, key, 32);
    memcpy(start + 13, key + 32, 12);
    for (size_t at = 0; at < n; at += 64, start[12]++) {
        uint32_t s[16];
        memcpy(s, start, 64);
        for (int round = 0; round < 10; round++) {
            QUARTER_ROUND(0, 4, 8, 12), QUARTER_ROUND(1, 5, 9, 13);
            QUARTER_ROUND(2, 6, 10, 14), QUARTER_ROUND(3, 7, 11, 15);
            QUARTER_ROUND(0, 5, 10, 15), QUARTER_ROUND(1, 6, 11, 12);
            QUARTER_ROUND(2, 7, 8, 13), QUARTER_ROUND(3, 4, 9, 14);
        }
        for (int i = 0; i < 16; i++) stream[i] = s[i] + start[i];
        for (size_t i = 0; i < 64 && at + i < n; i++)
            out[at + i] = in[at + i] ^ ((uint8_t *)stream)[i];
    }
}
