/* Time a native function with no Python between the calls. */
#include <stdint.h>
#include <time.h>

typedef uint64_t word;
typedef int (*function)(word, word, word, word, word, word, word, word, word, word, word, word);

/* The seconds that `calls` calls take. A function ignores the words that it does not need.
 * A result of free length overwrites `*length`, so that is set to `capacity` for each call. */
double time_calls(function f, const word w[12], word *length, word capacity, long calls) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    while (calls--) {
        *length = capacity;
        f(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec);
}
