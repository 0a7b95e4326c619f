"""Compile a cipher written in Python, encrypt a file with it, and compare with OpenSSL.

Usage: python examples/demo.py [FILE]
"""

import inspect
import os
import sys
import time
import timeit
from pathlib import Path
from pydoc_data import topics

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from ctpy.primitives import InvalidTag, chacha20poly1305


def main() -> None:
    # The default is a large file that every Python has.
    path = Path(sys.argv[1] if len(sys.argv) > 1 else topics.__file__)
    try:
        data = path.read_bytes()
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}")
    encrypt = chacha20poly1305.encrypt
    print(f"This is ChaCha20-Poly1305, from {inspect.getsourcefile(encrypt.__wrapped__)}:\n")
    print(inspect.getsource(encrypt.__wrapped__))

    start = time.perf_counter()
    report = encrypt.report()
    print(f"Compiled and verified, or found in the cache, in {time.perf_counter() - start:.2f} s.")
    print(f"  constant time:           {report.constant_time}")
    print(f"  under speculation too:   {report.speculative}")
    print(f"  isolation of its stack:  {report.isolation}\n")

    key, nonce = os.urandom(32), os.urandom(12)
    openssl = ChaCha20Poly1305(key)
    sealed = encrypt(key, nonce, data, b"")
    if sealed != openssl.encrypt(nonce, data, b""):
        sys.exit("ctpy and `cryptography` disagree")
    if chacha20poly1305.decrypt(key, nonce, sealed, b"") != data:
        sys.exit("decryption did not give the file back")
    print(f"Encrypted {path}, {len(data):,} bytes: the same output as `cryptography`.")
    try:
        chacha20poly1305.decrypt(key, nonce, bytes([sealed[0] ^ 1]) + sealed[1:], b"")
    except InvalidTag:
        print("It decrypts again, and with one bit changed it is refused.\n")
    else:
        sys.exit("a forgery was accepted")

    jobs = {
        "ctpy": lambda: encrypt(key, nonce, data, b""),
        "cryptography (OpenSSL)": lambda: openssl.encrypt(nonce, data, b""),
    }
    turns = range(max(3, min(200, 2**27 // (len(data) + 1))))
    times = [[timeit.timeit(job, number=1) for job in jobs.values()] for _ in turns]
    for name, seconds in zip(jobs, map(min, zip(*times))):
        print(f"  {name:24} {len(data) / seconds / 1e6:6,.0f} MB/s")


if __name__ == "__main__":
    main()
