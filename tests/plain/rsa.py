"""Textbook RSA decryption, and PKCS#1 v1.5 padding."""

N = (2**127 - 1) * (2**107 - 1)


def square_and_multiply(base, exponent, modulus=N):
    result = 1
    base %= modulus
    while exponent > 0:
        if exponent % 2 == 1:
            result = result * base % modulus
        exponent //= 2
        base = base * base % modulus
    return result


def decrypt_crt(c, p, q, dp, dq, q_inverse):
    m1, m2 = pow(c, dp, p), pow(c, dq, q)
    return m2 + q_inverse * (m1 - m2) % p * q


def message_offset(block):
    """Where the message starts in 00 02 padding 00 message, or 0."""
    if block[0] != 0 or block[1] != 2:
        return 0
    for i in range(2, len(block)):
        if block[i] == 0:
            break
    else:
        return 0
    return i + 1 if i >= 10 else 0
