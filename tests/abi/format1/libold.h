/* libold.so, written by ctpy. `ctpy verify libold.so` checks the library. */

#ifndef CTPY_LIBOLD_H
#define CTPY_LIBOLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a function returns. After an error in this group, nothing has been written. */
#define OLD_OK 0
#define OLD_ERROR_NULL 1 /* a pointer is null */
#define OLD_ERROR_LENGTH 2 /* a length is past the size of the address space */
#define OLD_ERROR_CAPACITY 3 /* an output buffer is too short */
#define OLD_ERROR_OVERLAP 4 /* a buffer that is written overlaps another */
#define OLD_ERROR_RANGE 5 /* a value is outside its declared range */
#define OLD_ERROR_MEMORY 6 /* memory could not be mapped */
#define OLD_ERROR_CPU 7 /* this CPU cannot run any variant of the function */
#define OLD_ERROR_ISOLATION 8 /* CTPY_REQUIRE_MPK=1 is set, and no protection key is free */
#define OLD_ERROR_SYSTEM 9 /* the kernel refused a system call */

/* Raised by the functions themselves. */
#define OLD_ERROR_VALUE 16
#define OLD_ERROR_FORGED 17
#define OLD_ERROR_INDEX 18

/*
 * tag: secret, Bytes[4], 4 bytes
 * data: secret, bytes, data_len bytes
 * pad: secret, Range[200]
 * result: secret, bytes, needs room for max(0, data_len - 4) bytes; *result_len is capacity in,
 *     length out, in bytes
 *
 * OLD_ERROR_VALUE: too short
 * OLD_ERROR_FORGED
 */
int old_unwrap(
    const uint8_t *tag,
    const uint8_t *data,
    size_t data_len,
    uint8_t pad,
    uint8_t *result,
    size_t *result_len);

/*
 * table: public, bytes, table_len bytes
 * secrets: secret, Bytes[256], 256 bytes
 * at: public, u8
 * result: secret, u8, 1 byte
 *
 * OLD_ERROR_INDEX: index out of range
 */
int old_walk(
    const uint8_t *table,
    size_t table_len,
    const uint8_t *secrets,
    uint8_t at,
    uint8_t *result);

/*
 * c: public, u8
 * result: public, u8, 1 byte
 */
int old_shout(uint8_t c, uint8_t *result);

/*
 * tag: secret, Bytes[4], 4 bytes
 * data: secret, bytes, data_len bytes
 * pad: secret, Range[200]
 * result: secret, bytes, needs room for max(0, data_len - 4) bytes; *result_len is capacity in,
 *     length out, in bytes
 *
 * OLD_ERROR_VALUE: too short
 * OLD_ERROR_FORGED
 */
int old_concurrent(
    const uint8_t *tag,
    const uint8_t *data,
    size_t data_len,
    uint8_t pad,
    uint8_t *result,
    size_t *result_len);

/*
 * tag: secret, Bytes[4], 4 bytes
 * data: secret, bytes, data_len bytes
 * pad: secret, Range[200]
 * result: secret, bytes, needs room for max(0, data_len - 4) bytes; *result_len is capacity in,
 *     length out, in bytes
 *
 * OLD_ERROR_VALUE: too short
 * OLD_ERROR_FORGED
 * It has no isolation, so it cannot be given protected memory.
 */
int old_bare(
    const uint8_t *tag,
    const uint8_t *data,
    size_t data_len,
    uint8_t pad,
    uint8_t *result,
    size_t *result_len);

/* Protected memory, which only ctpy functions can read. It starts as zeroes, and is
 * wiped when freed. Without protection keys it is only guarded, locked and wiped. */
void *old_protected_alloc(size_t size); /* NULL on failure */
int old_protected_write(void *dst, const void *src, size_t size);
int old_protected_random(void *dst, size_t size);
void old_protected_free(void *p);

#ifdef __cplusplus
}
#endif

#endif
