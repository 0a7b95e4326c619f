"""Checksums and text encodings of secret bytes."""

ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
VALUES = {c: i for i, c in enumerate(ALPHABET)}


def base64_encode(data):
    out = bytearray()
    for i in range(0, len(data), 3):
        chunk = data[i:i + 3]
        n = int.from_bytes(chunk + bytes(3 - len(chunk)), "big")
        for k, shift in enumerate((18, 12, 6, 0)):
            out.append(ALPHABET[n >> shift & 63] if k <= len(chunk) else ord("="))
    return bytes(out)


def base64_decode_group(text):
    """Three bytes from four characters, or None."""
    n = 0
    for c in text:
        if c not in VALUES:
            return None
        n = n << 6 | VALUES[c]
    return n.to_bytes(3, "big")


def hex_digit(c):
    if 48 <= c <= 57:
        return c - 48
    elif 97 <= c | 32 <= 102:
        return (c | 32) - 87
    return -1


def hex_decode(text):
    digits = [hex_digit(c) for c in text]
    if -1 in digits:
        return False, bytes(len(text) // 2)
    return True, bytes((high << 4 | low) & 255 for high, low in zip(digits[::2], digits[1::2]))


def crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xEDB88320 if crc & 1 else crc >> 1
    return crc ^ 0xFFFFFFFF


def luhn(number):
    total, double = 0, False
    while number:
        number, digit = divmod(number, 10)
        if double:
            digit *= 2
            if digit > 9:
                digit -= 9
        total += digit
        double = not double
    return total % 10 == 0
