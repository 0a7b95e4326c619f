"""`encode` and `decode`, where each character is one byte."""

from __future__ import annotations

from ctpy.frontend.plain.text.text_helpers import method
from ctpy.language.stand_ins import (
    all_ascii,
    codes,
    is_known_ascii,
    like,
    require_ascii,
    unsupported,
)

_ASCII = ("ascii", "us-ascii")
_LATIN_1 = ("latin-1", "latin1", "latin", "l1", "iso-8859-1", "iso8859-1")
_UTF_8 = ("utf-8", "utf8")
_REASON = "ordinal not in range(128)"


def _converted(data: bytes, encoding: str, errors: str, decoding: bool) -> bytes:
    name = encoding.lower().replace("_", "-")
    if name not in _ASCII + _LATIN_1 + _UTF_8:
        unsupported(
            f"the encoding {encoding!r} is not supported",
            "Use ASCII or Latin-1, or UTF-8 for text that is ASCII.",
        )
    if name in _LATIN_1 or is_known_ascii(data):
        return data
    if name in _UTF_8 or errors != "strict":
        require_ascii(data)
        return data
    if not data.isascii():
        # The errors hold no data, since it may be secret.
        if decoding:
            raise UnicodeDecodeError("ascii", b"", 0, 1, _REASON)
        raise UnicodeEncodeError("ascii", "", 0, 1, _REASON)
    return all_ascii(bytes([code & 127 for code in data]))  # a deferred error runs on


@method("encode")
def encode(text: str, /, encoding: str = "utf-8", errors: str = "strict") -> bytes:
    return _converted(codes(text), encoding, errors, decoding=False)


@method("decode")
def decode(data: bytes | bytearray, /, encoding: str = "utf-8", errors: str = "strict") -> str:
    return like("", _converted(codes(data), encoding, errors, decoding=True))
