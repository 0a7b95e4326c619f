"""The Poly1305 one-time authenticator of RFC 8439."""

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives import _poly, _poly_lanes
from ctpy.primitives._results import returns_bytes

__all__ = ["tag"]


@returns_bytes
@ct.jit(frozen=True)
def tag(key: Secret[Bytes[32]], message: Secret[bytes]) -> Bytes[16]:
    """The tag of `message`. A key must authenticate only one message."""
    r, s = _poly.split_key(key)
    return _poly.finish(_poly_lanes.absorb(0, r, message), s).to_bytes(16, "little")
