"""Points as SEC 1 writes them, and signatures in DER. All of this is public, and runs in Python."""

from __future__ import annotations

from ctpy.primitives.p256._curve import P, is_on_curve, y_squared

UNCOMPRESSED = b"\x04"  # the first byte of a point
_EVEN, _ODD = b"\x02", b"\x03"  # that of a compressed one, by its y
_INTEGER, _SEQUENCE = 0x02, 0x30


def compressed(point: bytes) -> bytes:
    """SEC 1, 2.3.3."""
    return (_ODD if point[64] & 1 else _EVEN) + point[1:33]


def uncompressed(point: bytes) -> bytes:
    """From either form (SEC 1, 2.3.4). Anything but a point of the curve is a ValueError."""
    form, x = point[:1], int.from_bytes(point[1:33], "big")
    if len(point) == 65 and form == UNCOMPRESSED:
        y = int.from_bytes(point[33:], "big")
    elif len(point) == 33 and form in (_EVEN, _ODD):
        y = pow(y_squared(x), (P + 1) // 4, P)  # a square root, if there is one
        if y & 1 != (form == _ODD):
            y = P - y
    else:
        raise ValueError(
            "a P-256 point is 65 bytes that start with 4, or 33 that start with 2 or 3"
        )
    if not is_on_curve(x, y):
        raise ValueError("the point is not on the curve P-256")
    return UNCOMPRESSED + x.to_bytes(32, "big") + y.to_bytes(32, "big")


def signature_to_der(signature: bytes) -> bytes:
    """From 32 bytes of r and 32 of s, to RFC 3279's Ecdsa-Sig-Value."""
    body = _integer(signature[:32]) + _integer(signature[32:])
    return bytes([_SEQUENCE, len(body)]) + body


def signature_from_der(der: bytes) -> bytes | None:
    """The reverse. A signature has only one encoding, and any other bytes give None."""
    if len(der) < 8:
        return None
    end_of_r = 4 + der[3]
    numbers = der[4:end_of_r], der[end_of_r + 2 :]
    signature = b"".join(number[-32:].rjust(32, b"\x00") for number in numbers)
    return signature if signature_to_der(signature) == der else None


def _integer(number: bytes) -> bytes:
    digits = number.lstrip(b"\x00")
    if not digits or digits[0] & 0x80:
        digits = b"\x00" + digits
    return bytes([_INTEGER, len(digits)]) + digits
