"""Authenticated encryption for C. `ctpy export` takes every public ctpy function in this file."""

import ctpy as ct
from ctpy import Bytes, Public, Secret
from ctpy.primitives import chacha20poly1305


@ct.jit
def seal(key: Secret[Bytes[32]], nonce: Public[Bytes[12]], message: Secret[bytes]) -> bytes:
    """Encrypt and authenticate a message. Never use a nonce twice with one key."""
    return chacha20poly1305.encrypt(key, nonce, message, b"")


@ct.jit
def unseal(key: Secret[Bytes[32]], nonce: Public[Bytes[12]], sealed: Public[bytes]) -> bytes:
    """The message that was sealed. A forgery releases none of it."""
    return chacha20poly1305.decrypt(key, nonce, sealed, b"")
