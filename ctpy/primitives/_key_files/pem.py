"""PEM (RFC 7468): base64 between two lines that say what it is."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from typing import TypeVar

import ctpy as ct
from ctpy import Protected, Public, Secret

_Digits = TypeVar("_Digits", bytes, Protected)

_BEGIN = b"-----BEGIN "
_BYTE_ORDER_MARK = "\ufeff".encode()
_LINE = 64  # characters

# What else a file may hold, for the message that says so.
_OTHER_LABELS = {
    "PRIVATE KEY": "a private key: load it with load_pem_private_key",
    "EC PRIVATE KEY": "a private key: load it with load_pem_private_key",
    "PUBLIC KEY": "a public key: load it with load_pem_public_key",
    "ENCRYPTED PRIVATE KEY": "an encrypted private key",
    "OPENSSH PRIVATE KEY": "a key in OpenSSH's format, which is not supported",
    "RSA PRIVATE KEY": "an RSA key, which is not supported",
    "RSA PUBLIC KEY": "an RSA key, which is not supported",
    "DSA PRIVATE KEY": "a DSA key, which is not supported",
    "CERTIFICATE": "a certificate, whose key `openssl x509 -pubkey` extracts",
}
ENCRYPTED = "the key is encrypted, which is not supported: decrypt it with `openssl pkey`"


def read(text: Protected, labels: Sequence[str]) -> Protected:
    """The DER of the first block that has one of these labels."""
    starts = list(_places(text, _BEGIN))
    blocks = [
        (start, label)
        for start in starts
        for label in labels
        if _is_at(text, start, _marker("BEGIN", label))
    ]
    if not blocks:
        raise ValueError(_why_none(text, starts, labels[0]))
    real = [block for block in blocks if not _is_only_mentioned(text, *block)]
    return _contents(text, *(real or blocks)[0])


def write(label: str, der: Protected) -> Protected:
    return Protected.join(_block(label, _encode(der)))


def write_public(label: str, der: bytes) -> bytes:
    return b"".join(_block(label, base64.b64encode(der)))


def is_pem(data: Protected) -> bool:
    return _find(data, _BEGIN, 0) >= 0


def _block(label: str, digits: _Digits) -> Iterator[_Digits | bytes]:
    yield _marker("BEGIN", label) + b"\n"
    for at in range(0, len(digits), _LINE):
        yield digits[at : at + _LINE]
        yield b"\n"
    yield _marker("END", label) + b"\n"


def _marker(side: str, label: str) -> bytes:
    return f"-----{side} {label}-----".encode()


def _contents(text: Protected, start: int, label: str) -> Protected:
    if label == "ENCRYPTED PRIVATE KEY":
        raise ValueError(ENCRYPTED)
    start += len(_marker("BEGIN", label))
    stop = _find(text, _marker("END", label), start)
    if stop < 0:
        raise ValueError(f"the PEM block is cut short: it has no `-----END {label}-----` line")
    body = text[start:stop]
    if _find(body, b"Proc-Type: 4,ENCRYPTED", 0) >= 0:
        raise ValueError(ENCRYPTED)
    if _find(body, b"\\n", 0) >= 0:
        raise ValueError("the PEM block has `\\n` where its line breaks should be")
    return _decode(_without_headers(body))


def _without_headers(body: Protected) -> Protected:
    """From its first line that is neither blank nor a header, such as `Comment: my key`."""
    start = 0
    while True:
        while _has(body, start, b" \t\r\n"):
            start += 1
        stop = _find(body, b"\n", start)
        if stop < 0 or _find(body[start:stop], b": ", 0) < 0:
            return body[start:]
        start = stop


def _why_none(text: Protected, starts: list[int], wanted: str) -> str:
    for label, what in _OTHER_LABELS.items():
        if any(_is_at(text, start, _marker("BEGIN", label)) for start in starts):
            return f"the PEM data holds {what}"
    missing = f"it has no `-----BEGIN {wanted}-----` line"
    if not len(text):
        return "the PEM data is empty"
    if _find(text, _BEGIN.decode().encode("utf-16-le")[:-1], 0) >= 0:
        return "the PEM data is in UTF-16: save it as UTF-8"
    if starts:
        return f"the PEM data holds no key: {missing}"
    return f"the data is not PEM: {missing}. If it is DER, use the load_der function"


def _places(text: Protected, marker: bytes) -> Iterator[int]:
    at = -1
    while (at := _find(text, marker, at + 1)) >= 0:
        yield at


def _is_at(text: Protected, at: int, expected: bytes) -> bool:
    return at >= 0 and text[at : at + len(expected)].equals(expected)


def _has(text: Protected, at: int, characters: bytes) -> bool:
    return any(_is_at(text, at, bytes([each])) for each in characters)


def _is_only_mentioned(text: Protected, start: int, label: str) -> bool:
    """Whether a BEGIN marker is part of a sentence, or of a block that is commented out."""
    before, after = start - 1, start + len(_marker("BEGIN", label))
    while _has(text, before, b" \t"):
        before -= 1
    while _has(text, after, b" \t"):
        after += 1
    if not _has(text, after, b"\r\n"):
        return True
    is_first = before < 0 or _is_at(text, before + 1 - len(_BYTE_ORDER_MARK), _BYTE_ORDER_MARK)
    if is_first or _has(text, before, b"\r\n"):
        return False
    try:  # after `KEY="`, or a file with no last line break, it may still start a block
        _contents(text, start, label)
    except ValueError:
        return True
    return False


@ct.jit(frozen=True)
def _find(text: Secret[bytes], marker: Public[bytes], start: Public[ct.Range[1 << 48]]) -> int:
    """As `text.find(marker, start)`."""
    for at in range(start, len(text) - len(marker) + 1):
        difference = 0
        for i in range(len(marker)):
            difference |= text[at + i] ^ marker[i]
        if ct.declassify(difference == 0):  # a marker is layout, and base64 cannot spell one
            return at
    return -1


def _is_space(character: int) -> bool:
    return character == ord(" ") or ord("\t") <= character <= ord("\r")


def _digit(character: int) -> int:
    """The value of a base64 digit, or -1."""
    if ord("A") <= character <= ord("Z"):
        return character - ord("A")
    if ord("a") <= character <= ord("z"):
        return character - ord("a") + 26
    if ord("0") <= character <= ord("9"):
        return character - ord("0") + 52
    return 62 if character == ord("+") else 63 if character == ord("/") else -1


@ct.jit(frozen=True)
def _decode(body: Secret[bytes]) -> Protected:
    """Base64, with white space anywhere."""
    has_stray = False
    for character in body:
        has_stray |= not (_digit(character) >= 0 or _is_space(character) or character == ord("="))
    if ct.declassify(has_stray):  # no key gives one
        raise ValueError("the PEM block has a character that is not base64")

    decoded = bytearray(len(body))
    digits = padding = bits = 0
    for character in body:
        if ct.declassify(_is_space(character)):  # layout, which is the same for every key
            continue
        if ct.declassify(character == ord("=")):  # it follows from the length
            padding += 1
            continue
        if padding:
            raise ValueError("the PEM block's base64 goes on after its padding")
        bits = (bits << 6 | _digit(character) & 0x3F) & 0xFFF
        digits += 1
        if digits % 4 != 1:  # each digit but the first of four completes a byte
            decoded[digits * 6 // 8 - 1] = bits >> digits * 6 % 8 & 0xFF
    if padding > 2 or (digits + padding) % 4:
        raise ValueError("the PEM block's base64 has a character too few or too many")
    return decoded[: digits * 6 // 8]  # type: ignore[return-value]


@ct.jit(frozen=True)
def _encode(data: Secret[bytes]) -> Protected:
    return base64.b64encode(data)  # type: ignore[return-value]
