/* Dependent secret look-ups in 256 words by a masked scan, for gcc -O3 -march=native. */
#include <stdint.h>
#include <string.h>

void gcc_lookup(uint8_t *out, const uint8_t *in, size_t n, const uint32_t *table) {
    uint32_t word = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t index = (word ^ in[i]) & 255;
        word = 0;
        for (uint32_t j = 0; j < 256; j++) word |= table[j] & -(uint32_t)(j == index);
    }
    memcpy(out, &word, 4);
}
