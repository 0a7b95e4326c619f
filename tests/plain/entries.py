"""A typed entry for each program in this folder."""

import ctpy as ct
from ctpy import Array, Bytes, Public, Range
from tests.plain import (
    aes128,
    blowfish,
    chacha20,
    ed25519,
    fields,
    keccak,
    kem,
    kyberbits,
    md5,
    ntt,
    p256,
    pkcs7,
    poly1305,
    puzzles,
    rc4,
    rsa,
    searchsort,
    sha256,
    textcodes,
    tlscbc,
    tlspadding,
    x25519,
    xtea,
)

Word = Range[2**32]
Half = Range[2**128]
Prime = Range[2**127, 2**128]


@ct.jit
def aes128_encrypt_block(key: Bytes[16], block: Bytes[16]):
    return aes128.encrypt_block(key, block)


@ct.jit
def chacha20_chacha20(key: Bytes[32], nonce: Public[Bytes[12]], counter: Public[Word], data: bytes):
    return chacha20.chacha20(key, nonce, counter, data)


@ct.jit
def sha256_sha256(message: bytes):
    return sha256.sha256(message)


@ct.jit
def x25519_x25519(scalar: Bytes[32], point: Public[Bytes[32]]):
    return x25519.x25519(scalar, point)


@ct.jit(secret_errors="defer")
def p256_scalar_mult(k: Range[2**256]):
    return p256.scalar_mult(k)


@ct.jit
def pkcs7_padding_length(block: Bytes[16]):
    return pkcs7.padding_length(block)


@ct.jit
def tlscbc_extract_mac(record: bytes):
    return tlscbc.extract_mac(record)


@ct.jit
def kyberbits_encode_and_compress(message: Bytes[32], noise: Array[Range[-2, 3], 256]):
    return kyberbits.encode_and_compress(message, noise)


@ct.jit(max_iterations=9, secret_errors="defer")
def searchsort_binary_search(items: Array[Word, 256], key: Word):
    return searchsort.binary_search(items, key)


@ct.jit
def searchsort_insertion_sort(items: Array[Word, 32]):
    return searchsort.insertion_sort(items)


@ct.jit
def searchsort_histogram(data: bytes):
    return searchsort.histogram(data)


@ct.jit
def searchsort_dijkstra(matrix: Array[Array[Range[1000], 16], 16]):
    return searchsort.dijkstra(matrix)


@ct.jit(max_iterations=47)
def searchsort_gcd(a: Word, b: Word):
    return searchsort.gcd(a, b)


@ct.jit
def blowfish_encrypt_block(key: Bytes[8], block: Bytes[8]):
    return blowfish.encrypt_block(key, block)


@ct.jit
def ed25519_public_key(scalar: Bytes[32]):
    return ed25519.public_key(scalar)


@ct.jit
def fields_shares(coefficients: Bytes[3]):
    return fields.shares(coefficients)


@ct.jit
def fields_ghash(key: Bytes[16], data: bytes):
    return fields.ghash(key, data)


@ct.jit
def keccak_sha3_256(message: bytes):
    return keccak.sha3_256(message)


@ct.jit
def kem_decapsulate(dk: Bytes[2400], c: Public[Bytes[1088]]):
    return kem.decapsulate(dk, c)


@ct.jit
def md5_md5(message: bytes):
    return md5.md5(message)


@ct.jit
def ntt_noise_in_ntt_domain(seed: Bytes[128]):
    return ntt.noise_in_ntt_domain(seed)


@ct.jit
def poly1305_poly1305(key: Bytes[32], message: bytes):
    return poly1305.poly1305(key, message)


@ct.jit
def puzzles_edit_distance(a: Bytes[8], b: Bytes[6]):
    return puzzles.edit_distance(a, b)


@ct.jit
def puzzles_shuffle(randomness: Bytes[20]):
    return puzzles.shuffle(randomness)


@ct.jit
def puzzles_bubble_sort(items: Array[Range[-9, 9], 12]):
    return puzzles.bubble_sort(items)


@ct.jit
def puzzles_find(haystack: bytes, needle: Bytes[2]):
    return puzzles.find(haystack, needle)


@ct.jit(max_iterations=32)
def puzzles_isqrt(n: Range[2**64]):
    return puzzles.isqrt(n)


@ct.jit(max_depth=5)
def puzzles_power(x: Range[65521], n: Range[16]):
    return puzzles.power(x, n)


@ct.jit
def puzzles_hotp_truncate(mac: Bytes[20]):
    return puzzles.hotp_truncate(mac)


@ct.jit
def puzzles_find_max(items: Array[Word, 100]):
    return puzzles.find_max(items)


@ct.jit
def puzzles_matrix_product(a: Array[Array[Word, 8], 8], b: Array[Array[Word, 8], 8]):
    return puzzles.matrix_product(a, b)


@ct.jit
def puzzles_radix_sort(items: Array[Word, 16]):
    return puzzles.radix_sort(items)


@ct.jit
def rc4_rc4(key: Bytes[16], data: bytes):
    return rc4.rc4(key, data)


@ct.jit
def rsa_square_and_multiply(base: Range[2**256], exponent: Range[2**234]):
    return rsa.square_and_multiply(base, exponent)


@ct.jit
def rsa_decrypt_crt(c: Range[2**256], p: Prime, q: Prime, dp: Half, dq: Half, q_inverse: Half):
    return rsa.decrypt_crt(c, p, q, dp, dq, q_inverse)


@ct.jit
def rsa_message_offset(block: Bytes[64]):
    return rsa.message_offset(block)


@ct.jit
def textcodes_base64_encode(data: bytes):
    return textcodes.base64_encode(data)


@ct.jit
def textcodes_base64_decode_group(text: Bytes[4]):
    return textcodes.base64_decode_group(text)


@ct.jit
def textcodes_hex_decode(text: Bytes[8]):
    return textcodes.hex_decode(text)


@ct.jit
def textcodes_crc32(data: bytes):
    return textcodes.crc32(data)


@ct.jit
def textcodes_luhn(number: Range[10**16]):
    return textcodes.luhn(number)


@ct.jit
def tlspadding_unpadded_length(record: Bytes[300]):
    return tlspadding.unpadded_length(record)


@ct.jit
def xtea_cbc_encrypt(key: Bytes[16], iv: Public[Bytes[8]], message: bytes):
    return xtea.cbc_encrypt(key, iv, message)


ENTRIES = {name: value for name, value in globals().items() if hasattr(value, "py_func")}
