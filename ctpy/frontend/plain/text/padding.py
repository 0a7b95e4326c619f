"""`ljust`, `rjust`, `center` and `zfill`."""

from __future__ import annotations

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.frontend.plain.text.text_helpers import Text, made_from, method
from ctpy.language.operations import select
from ctpy.language.stand_ins import AnyText, codes, like


def _margin(text: Text, width: int) -> int:
    return max(as_size(width) - len(text), 0)


def _between(text: AnyText, left: int, right: int, fillchar: Text) -> AnyText:
    if len(fillchar) != 1:
        raise TypeError("The fill character must be exactly one character long")
    fill = codes(fillchar)
    return like(text, fill * left + codes(text) + fill * right)


@method("ljust")
def ljust(text: AnyText, width: int, fillchar: Text = " ", /) -> AnyText:
    return _between(text, 0, _margin(text, width), fillchar)


@method("rjust")
def rjust(text: AnyText, width: int, fillchar: Text = " ", /) -> AnyText:
    return _between(text, _margin(text, width), 0, fillchar)


@method("center")
def center(text: AnyText, width: int, fillchar: Text = " ", /) -> AnyText:
    margin = _margin(text, width)
    left = margin // 2 + (margin & as_size(width) & 1)
    return _between(text, left, margin - left, fillchar)


@method("zfill")
def zfill(text: AnyText, width: int, /) -> AnyText:
    data, margin = codes(text), _margin(text, width)
    filled = bytearray(b"0" * margin + data)
    if len(data):
        first = data[0]
        signed = (first == ord("+")) | (first == ord("-"))
        filled[margin] = select(signed, ord("0"), first)
        filled[0] = select(signed, first, filled[0])
    return made_from(text, filled)
