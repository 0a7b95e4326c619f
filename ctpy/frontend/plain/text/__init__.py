"""The methods of `bytes`, `bytearray` and `str` on data that is not known when compiling.

The tracer has already asked CPython whether a call's types are right. A scan reads all of its
text, and a length depends on the data only where the real method's does.
"""

from ctpy.frontend.plain.text import case, encodings, padding, predicates, replacing, splitting
from ctpy.frontend.plain.text.hex_digits import hex_digits
from ctpy.frontend.plain.text.parsing import parse_integer

__all__ = [
    "case", "encodings", "hex_digits", "padding", "parse_integer", "predicates", "replacing",
    "splitting",
]  # fmt: skip
