/* Intel's ipsec-mb, behind the signature of common.c. */
#include <intel-ipsec-mb.h>
#include <stdbool.h>
#include <string.h>

#define PEER(name) void name(uint8_t *out, const uint8_t *in, size_t n, const uint8_t *key)
#define NONCE (key + 32)

static IMB_MGR *manager;

void set_up(bool avx512) {
    manager = alloc_mb_mgr(0);
    if (avx512)
        init_mb_mgr_auto(manager, NULL);
    else
        init_mb_mgr_avx2(manager);
}

const char *versions(void) { return "ipsec-mb " IMB_VERSION_STR; }

static IMB_JOB *begin(IMB_CIPHER_MODE cipher, IMB_HASH_ALG hash, const uint8_t *in, size_t n,
                      const uint8_t *key) {
    IMB_JOB *job = IMB_GET_NEXT_JOB(manager);
    job->cipher_mode = cipher;
    job->hash_alg = hash;
    job->cipher_direction = IMB_DIR_ENCRYPT;
    job->chain_order = IMB_ORDER_CIPHER_HASH;
    job->enc_keys = key;
    job->key_len_in_bytes = 32;
    job->iv = NONCE;
    job->iv_len_in_bytes = 12;
    job->src = in;
    job->cipher_start_src_offset_in_bytes = job->hash_start_src_offset_in_bytes = 0;
    job->msg_len_to_cipher_in_bytes = job->msg_len_to_hash_in_bytes = n;
    job->auth_tag_output_len_in_bytes = 16;
    return job;
}

static void finish(void) {
    if (!IMB_SUBMIT_JOB_NOCHECK(manager))
        IMB_FLUSH_JOB(manager);
}

PEER(ipsec_mb_chacha20poly1305) {
    IMB_JOB *job = begin(IMB_CIPHER_CHACHA20_POLY1305, IMB_AUTH_CHACHA20_POLY1305, in, n, key);
    job->dst = out;
    job->auth_tag_output = out + n;
    job->u.CHACHA20_POLY1305.aad = key;
    job->u.CHACHA20_POLY1305.aad_len_in_bytes = 0;
    finish();
}

/* Its ChaCha20 always starts at block 1. */
PEER(ipsec_mb_chacha20_from_1) {
    begin(IMB_CIPHER_CHACHA20, IMB_AUTH_NULL, in, n, key)->dst = out;
    finish();
}

PEER(ipsec_mb_poly1305) {
    IMB_JOB *job = begin(IMB_CIPHER_NULL, IMB_AUTH_POLY1305, in, n, key);
    job->auth_tag_output = out;
    job->u.POLY1305._key = key;
    finish();
}

PEER(ipsec_mb_aes_gcm) {
    static struct gcm_key_data expanded;
    struct gcm_context_data context;
    IMB_AES256_GCM_PRE(manager, key, &expanded);
    IMB_AES256_GCM_ENC(manager, &expanded, &context, out, in, n, NONCE, key, 0, out + n, 16);
}

PEER(ipsec_mb_sha256) { IMB_SHA256(manager, in, n, out); }
PEER(ipsec_mb_sha512) { IMB_SHA512(manager, in, n, out); }
