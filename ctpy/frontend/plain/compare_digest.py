"""`hmac.compare_digest`. Compiled, `==` on bytes takes the same time whatever they hold."""

from __future__ import annotations

import _operator
import hmac

from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import codes, stands_for


@stands_for(hmac.compare_digest, _operator._compare_digest)
def compare_digest(a: str | Buffer, b: str | Buffer, /) -> bool:
    if isinstance(a, str) and isinstance(b, str):
        if not a.isascii() & b.isascii():
            raise TypeError("comparing strings with non-ASCII characters is not supported")
        return codes(a) == codes(b)
    if isinstance(a, str) or isinstance(b, str):
        raise TypeError("a bytes-like object is required, not 'str'")
    return memoryview(a) == memoryview(b)
