/* The loops of steering.py, with the same bounds checks and no protection, for gcc -O2. */
#include <stdint.h>
#include <string.h>

enum { TABLE_BYTES = 256 * 16, Q = 3329 };

int gcc_walk(uint8_t *out, const uint8_t *text, size_t n, const uint8_t *table) {
    uint32_t state = 0;
    for (size_t i = 0; i < n; i++) {
        size_t at = 256 * state + text[i];
        if (at >= TABLE_BYTES) return 1;
        state = table[at];
    }
    memcpy(out, &state, 4);
    return 0;
}

int gcc_parse(uint8_t *out, const uint8_t *records, size_t n) {
    uint32_t total = 0;
    for (size_t at = 0; at + 3 <= n;) {
        uint32_t tag = records[at], length = records[at + 1] << 8 | records[at + 2];
        at += 3 + length;
        if (at > n) return 1;
        if (tag == 1) total += length;
    }
    memcpy(out, &total, 4);
    return 0;
}

int gcc_sample(uint16_t *out, const uint8_t *stream, size_t n) {
    size_t kept = 0;
    memset(out, 0, 256 * sizeof *out);
    for (size_t at = 0; at + 1 < n; at += 2) {
        uint16_t candidate = stream[at] | (stream[at + 1] & 15) << 8;
        if (candidate < Q) {
            out[kept++] = candidate;
            if (kept == 256) break;
        }
    }
    return 0;
}
