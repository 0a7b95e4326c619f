/* Seal and open a message with a key that this program cannot itself read. */
#include <stdio.h>
#include <stdlib.h>

#include "libbox.h"

static void check(int status, const char *step) {
    if (status != BOX_OK) {
        fprintf(stderr, "%s failed with status %d\n", step, status);
        exit(1);
    }
}

int main(void) {
    const uint8_t message[] = "attack at dawn";
    const uint8_t nonce[12] = {0}; /* enough for a key that seals one message */
    uint8_t sealed[sizeof message + 16], opened[sizeof sealed];
    size_t sealed_len = sizeof sealed, opened_len = sizeof opened;

    uint8_t *key = box_protected_alloc(32);
    check(key ? BOX_OK : BOX_ERROR_MEMORY, "allocating the key");
    check(box_protected_random(key, 32), "drawing the key");

    check(box_seal(key, nonce, message, sizeof message, sealed, &sealed_len), "sealing");
    check(box_unseal(key, nonce, sealed, sealed_len, opened, &opened_len), "opening");
    printf("sealed: %zu bytes\nopened: %s\n", sealed_len, (const char *)opened);

    sealed[0] ^= 1;
    int status = box_unseal(key, nonce, sealed, sealed_len, opened, &opened_len);
    puts(status == BOX_ERROR_INVALID_TAG ? "forgery refused" : "FORGERY ACCEPTED");

    box_protected_free(key);
    return status != BOX_ERROR_INVALID_TAG;
}
