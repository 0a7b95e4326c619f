/* OpenSSL, libsodium and libgcrypt, behind one signature.
 *
 * `key` is 32 bytes, and a nonce follows it. As ctpy's functions do, each call starts from the raw
 * key; contexts and algorithms are made once. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <gcrypt.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define PEER(name) void name(uint8_t *out, const uint8_t *in, size_t n, const uint8_t *key)
#define NONCE (key + 32)

static EVP_CIPHER_CTX *chacha, *chacha_poly, *gcm;
static EVP_MAC_CTX *poly;
static HMAC_CTX *hmac;
static EVP_MD_CTX *hash;
static EVP_MD *sha3;
static gcry_cipher_hd_t g_chacha, g_chacha_poly, g_gcm;
static gcry_mac_hd_t g_poly;

static EVP_CIPHER_CTX *cipher(const char *name) {
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    EVP_EncryptInit_ex2(context, EVP_CIPHER_fetch(NULL, name, NULL), NULL, NULL, NULL);
    return context;
}

const char *versions(void) {
    static char text[100];
    snprintf(text, sizeof text, "OpenSSL %s, libsodium %s, libgcrypt %s",
             OpenSSL_version(OPENSSL_VERSION_STRING), sodium_version_string(),
             gcry_check_version(NULL));
    return text;
}

int set_up(bool avx512) {
    if (!avx512)
        gcry_control(GCRYCTL_DISABLE_HWF, "intel-avx512", NULL);
    chacha = cipher("ChaCha20");
    chacha_poly = cipher("ChaCha20-Poly1305");
    gcm = cipher("AES-256-GCM");
    poly = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "Poly1305", NULL));
    hmac = HMAC_CTX_new();
    HMAC_Init_ex(hmac, "", 0, EVP_MD_fetch(NULL, "SHA256", NULL), NULL);
    hash = EVP_MD_CTX_new();
    sha3 = EVP_MD_fetch(NULL, "SHA3-256", NULL);
    gcry_check_version(NULL);
    gcry_cipher_open(&g_chacha, GCRY_CIPHER_CHACHA20, GCRY_CIPHER_MODE_STREAM, 0);
    gcry_cipher_open(&g_chacha_poly, GCRY_CIPHER_CHACHA20, GCRY_CIPHER_MODE_POLY1305, 0);
    gcry_cipher_open(&g_gcm, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM, 0);
    gcry_mac_open(&g_poly, GCRY_MAC_POLY1305, 0, NULL);
    return sodium_init();
}

static void openssl_seal(EVP_CIPHER_CTX *context, uint8_t *out, const uint8_t *in, size_t n,
                         const uint8_t *key) {
    int length;
    EVP_EncryptInit_ex2(context, NULL, key, NONCE, NULL);
    EVP_EncryptUpdate(context, out, &length, in, n);
    EVP_EncryptFinal_ex(context, out + n, &length);
    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, out + n);
}

PEER(openssl_chacha20poly1305) { openssl_seal(chacha_poly, out, in, n, key); }
PEER(openssl_aes_gcm) { openssl_seal(gcm, out, in, n, key); }

PEER(openssl_chacha20) {
    uint8_t iv[16] = {0};
    int length;
    memcpy(iv + 4, NONCE, 12);
    EVP_EncryptInit_ex2(chacha, NULL, key, iv, NULL);
    EVP_EncryptUpdate(chacha, out, &length, in, n);
}

PEER(openssl_poly1305) {
    size_t length;
    EVP_MAC_init(poly, key, 32, NULL);
    EVP_MAC_update(poly, in, n);
    EVP_MAC_final(poly, out, &length, 16);
}

PEER(openssl_sha256) {
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, in, n);
    SHA256_Final(out, &context);
}

PEER(openssl_sha512) {
    SHA512_CTX context;
    SHA512_Init(&context);
    SHA512_Update(&context, in, n);
    SHA512_Final(out, &context);
}

PEER(openssl_hmac_sha256) {
    HMAC_Init_ex(hmac, key, 32, NULL, NULL);
    HMAC_Update(hmac, in, n);
    HMAC_Final(hmac, out, NULL);
}

PEER(openssl_sha3_256) {
    EVP_DigestInit_ex2(hash, sha3, NULL);
    EVP_DigestUpdate(hash, in, n);
    EVP_DigestFinal_ex(hash, out, NULL);
}

/* Loading a private key computes its public key too, so only the first call loads the keys. */
PEER(openssl_x25519) {
    static EVP_PKEY_CTX *exchange;
    size_t length = 32;
    if (!exchange) {
        EVP_PKEY *ours = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, key, 32);
        exchange = EVP_PKEY_CTX_new(ours, NULL);
        EVP_PKEY_derive_init(exchange);
        EVP_PKEY_derive_set_peer(exchange, EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, in, n));
    }
    EVP_PKEY_derive(exchange, out, &length);
}

/* `key` is a big-endian scalar, and `in` a point's two coordinates. The first call loads them. */
PEER(openssl_p256) {
    static EC_KEY *ours;
    static EC_POINT *theirs;
    if (!ours) {
        uint8_t point[65] = {POINT_CONVERSION_UNCOMPRESSED};
        memcpy(point + 1, in, 64);
        ours = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
        EC_KEY_set_private_key(ours, BN_bin2bn(key, 32, NULL));
        theirs = EC_POINT_new(EC_KEY_get0_group(ours));
        EC_POINT_oct2point(EC_KEY_get0_group(ours), theirs, point, sizeof point, NULL);
    }
    ECDH_compute_key(out, 32, theirs, ours, NULL);
}

/* `in` is the base, the exponent and an odd modulus, little-endian and of one length. */
PEER(openssl_pow) {
    static BN_CTX *context;
    context = context ? context : BN_CTX_new();
    BN_CTX_start(context);
    BIGNUM *numbers[3], *result = BN_CTX_get(context);
    for (int i = 0; i < 3; i++)
        numbers[i] = BN_lebin2bn(in + i * n / 3, n / 3, BN_CTX_get(context));
    BN_mod_exp_mont_consttime(result, numbers[0], numbers[1], numbers[2], context, NULL);
    BN_bn2lebinpad(result, out, n / 3);
    BN_CTX_end(context);
}

PEER(libsodium_chacha20) { crypto_stream_chacha20_ietf_xor(out, in, n, NONCE, key); }
PEER(libsodium_poly1305) { crypto_onetimeauth_poly1305(out, in, n, key); }
PEER(libsodium_secretbox) { crypto_secretbox_easy(out, in, n, NONCE, key); }
PEER(libsodium_sha256) { crypto_hash_sha256(out, in, n); }
PEER(libsodium_sha512) { crypto_hash_sha512(out, in, n); }
PEER(libsodium_hmac_sha256) { crypto_auth_hmacsha256(out, in, n, key); }
PEER(libsodium_x25519) { (void)!crypto_scalarmult_curve25519(out, key, in); }
PEER(libsodium_x25519_public_key) { crypto_scalarmult_curve25519_base(out, key); }
PEER(libsodium_ed25519_keypair) { crypto_sign_seed_keypair(out, out + 32, key); }
PEER(libsodium_ed25519_sign) { crypto_sign_detached(out, NULL, in, n, key); }
PEER(libsodium_ed25519_verify) { *out = !crypto_sign_verify_detached(key + 32, in, n, key); }

PEER(libsodium_chacha20poly1305) {
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, in, n, NULL, 0, NULL, NONCE, key);
}

PEER(libsodium_xchacha20poly1305) {
    crypto_aead_xchacha20poly1305_ietf_encrypt(out, NULL, in, n, NULL, 0, NULL, NONCE, key);
}

/* One chunk. `key` is a stream's state. */
PEER(libsodium_secretstream) {
    crypto_secretstream_xchacha20poly1305_state state = {0};
    memcpy(&state, key, sizeof state.k + sizeof state.nonce);
    crypto_secretstream_xchacha20poly1305_push(&state, out, NULL, in, n, NULL, 0, 0);
}

/* `in` is the salt. It derives 32 bytes, with no info. */
PEER(libsodium_hkdf_sha256) {
    uint8_t prk[32];
    crypto_kdf_hkdf_sha256_extract(prk, in, n, key, 32);
    crypto_kdf_hkdf_sha256_expand(out, 32, "", 0, prk);
}

PEER(libsodium_aes_gcm) {
    crypto_aead_aes256gcm_encrypt(out, NULL, in, n, NULL, 0, NULL, NONCE, key);
}

static void gcrypt_encrypt(gcry_cipher_hd_t context, uint8_t *out, const uint8_t *in, size_t n,
                           const uint8_t *key) {
    gcry_cipher_setkey(context, key, 32);
    gcry_cipher_setiv(context, NONCE, 12);
    gcry_cipher_encrypt(context, out, n, in, n);
}

PEER(libgcrypt_chacha20) { gcrypt_encrypt(g_chacha, out, in, n, key); }
PEER(libgcrypt_sha256) { gcry_md_hash_buffer(GCRY_MD_SHA256, out, in, n); }
PEER(libgcrypt_sha512) { gcry_md_hash_buffer(GCRY_MD_SHA512, out, in, n); }
PEER(libgcrypt_sha3_256) { gcry_md_hash_buffer(GCRY_MD_SHA3_256, out, in, n); }

PEER(libgcrypt_chacha20poly1305) {
    gcrypt_encrypt(g_chacha_poly, out, in, n, key);
    gcry_cipher_gettag(g_chacha_poly, out + n, 16);
}

PEER(libgcrypt_aes_gcm) {
    gcrypt_encrypt(g_gcm, out, in, n, key);
    gcry_cipher_gettag(g_gcm, out + n, 16);
}

PEER(libgcrypt_poly1305) {
    size_t length = 16;
    gcry_mac_setkey(g_poly, key, 32);
    gcry_mac_write(g_poly, in, n);
    gcry_mac_read(g_poly, out, &length);
}
