"""`tls_cbc` again, with AES and SHA-1's compression taken from OpenSSL's libcrypto.

ctpy compiles and verifies the padding and MAC logic. The externs are trusted, and the report says
so: they choose their code at run time, by global state that the verifier cannot vouch for. EVP also
copies the key to the heap, which is not protected, until `EVP_CIPHER_CTX_free` wipes it. The
simpler `AES_decrypt` is no alternative, since it looks up tables by secret indices.
"""

from tls_cbc import open_with

import ctpy as ct
from ctpy import Array, Bytes, Public, Secret, i32, u32, u64

LIBRARY = "libcrypto.so.3"
Pointer = Public[u64]  # to something of OpenSSL's own


@ct.extern(LIBRARY, writes=("context",), trusted=True)
def SHA1_Transform(context: Secret[Array[u32, 24]], block: Secret[Bytes[64]]) -> None: ...


@ct.extern(LIBRARY, trusted=True)
def EVP_aes_128_cbc() -> Pointer: ...


@ct.extern(LIBRARY, trusted=True)
def EVP_CIPHER_CTX_new() -> Pointer: ...


@ct.extern(LIBRARY, trusted=True)
def EVP_CIPHER_CTX_free(context: Pointer) -> None: ...


@ct.extern(LIBRARY, trusted=True)
def EVP_DecryptInit(
    context: Pointer, cipher: Pointer, key: Secret[Bytes[16]], iv: Bytes[16]
) -> Public[i32]: ...


@ct.extern(LIBRARY, writes=("out",), trusted=True)
def EVP_Cipher(
    context: Pointer, out: Secret[bytearray], data: bytes, length: Public[u32]
) -> Public[i32]: ...


def sha1_compress(state, block):
    context = ct.zeros(u32, 24)  # a SHA_CTX, which starts with the state
    for i in range(5):
        context[i] = state[i]
    SHA1_Transform(context, block)
    return tuple(context[:5])


def cbc_decrypt(key, record):
    plain = bytearray(len(record) - 16)
    context = EVP_CIPHER_CTX_new()
    done = (
        context != 0
        and EVP_DecryptInit(context, EVP_aes_128_cbc(), key, record[:16]) == 1
        and EVP_Cipher(context, plain, record[16:], len(plain)) > 0
    )
    EVP_CIPHER_CTX_free(context)
    if not done:
        raise RuntimeError("libcrypto could not decrypt")
    return plain


@ct.jit
def open_record(
    key: Secret[Bytes[16]], mac_key: Secret[Bytes[20]], header: Bytes[11], record: bytes
) -> Secret[bytes]:
    """The record's data. The header is its sequence number, type and version."""
    return open_with(cbc_decrypt, sha1_compress, key, mac_key, header, record)
