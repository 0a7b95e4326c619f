"""libsodium's `crypto_secretstream_xchacha20poly1305`: a sequence of chunks under one key.

A chunk that is changed, dropped, repeated or moved is detected, and so is a stream that is cut off.
"""

from ctpy.primitives.secretstream._classes import Decryptor, Encryptor, Tag
from ctpy.primitives.secretstream._files import decrypt_file, encrypt_file

__all__ = ["Decryptor", "Encryptor", "Tag", "decrypt_file", "encrypt_file"]
