"""Integer arguments, as the functions that CPython writes in C take them."""

from __future__ import annotations

import operator
from typing import SupportsIndex


def as_size(number: SupportsIndex) -> int:
    """An exact `int`, which must fit a `Py_ssize_t`."""
    exact = operator.index(number)
    if not -(2**63) <= exact < 2**63:
        raise OverflowError("Python int too large to convert to C ssize_t")
    return exact
