"""The exceptions, each a subclass of its namesake in `cryptography` where that is installed."""

from typing import TYPE_CHECKING

from ctpy.primitives._cryptography import counterpart

if TYPE_CHECKING:
    _InvalidTag = Exception
    _InvalidSignature = Exception
else:
    _InvalidTag = counterpart("exceptions.InvalidTag") or Exception
    _InvalidSignature = counterpart("exceptions.InvalidSignature") or Exception


class InvalidTag(_InvalidTag):
    """A message failed authentication: it was changed, or the key, nonce or aad is wrong."""

    __module__ = "ctpy.primitives"


class InvalidSignature(_InvalidSignature):
    """A signature is malformed, or is not of this message under this key."""

    __module__ = "ctpy.primitives"
