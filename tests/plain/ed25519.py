"""An Ed25519 public key from its scalar, in extended coordinates (RFC 8032)."""

p = 2**255 - 19
d = -121665 * pow(121666, -1, p) % p
BX = 15112221349535400772501151409588531511454012693041857206046113283949847762202
BY = 4 * pow(5, -1, p) % p
BASE = (BX, BY, 1, BX * BY % p)


def point_add(P, Q):
    A, B = (P[1] - P[0]) * (Q[1] - Q[0]) % p, (P[1] + P[0]) * (Q[1] + Q[0]) % p
    C, D = 2 * P[3] * Q[3] * d % p, 2 * P[2] * Q[2] % p
    E, F, G, H = B - A, D - C, D + C, B + A
    return (E * F, G * H, F * G, E * H)


def point_mul(s, P):
    Q = (0, 1, 1, 0)
    while s > 0:
        if s & 1:
            Q = point_add(Q, P)
        P = point_add(P, P)
        s >>= 1
    return Q


def public_key(scalar):
    X, Y, Z, _ = point_mul(int.from_bytes(scalar, "little"), BASE)
    z_inverse = pow(Z, p - 2, p)
    x, y = X * z_inverse % p, Y * z_inverse % p
    return int.to_bytes(y | ((x & 1) << 255), 32, "little")
