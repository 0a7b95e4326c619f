"""`isdigit` and its kin."""

from __future__ import annotations

from ctpy.frontend.plain.text.character_classes import (
    LOWER,
    UPPER,
    all_within,
    any_within,
    class_of,
    runs_where,
    within,
)
from ctpy.frontend.plain.text.text_helpers import Text, method
from ctpy.language.stand_ins import codes, is_known_ascii

_PRINTABLE = class_of("isprintable").in_str
_STARTS_NAME = class_of("isidentifier").in_str
_CONTINUES_NAME = runs_where(lambda code: f"_{code:c}".isidentifier())


def _stand_for_test_of_each(name: str) -> None:
    wanted = class_of(name)

    @method(name)
    def test(text: Text, /) -> bool:
        return (len(text) > 0) & all_within(codes(text), wanted.runs_for(text))


for _name in ("isalnum", "isalpha", "isdecimal", "isdigit", "isnumeric", "isspace"):
    _stand_for_test_of_each(_name)


@method("isascii")
def isascii(text: Text, /) -> bool:
    return is_known_ascii(text) or all_within(codes(text), ((0, 127),))


@method("isprintable")
def isprintable(text: str, /) -> bool:
    return all_within(codes(text), _PRINTABLE)


@method("isidentifier")
def isidentifier(text: str, /) -> bool:
    data = codes(text)
    return any_within(data[:1], _STARTS_NAME) & all_within(data, _CONTINUES_NAME)


@method("islower")
def islower(text: Text, /) -> bool:
    data = codes(text)
    return any_within(data, LOWER.runs_for(text)) & (not any_within(data, UPPER.runs_for(text)))


@method("isupper")
def isupper(text: Text, /) -> bool:
    data = codes(text)
    return any_within(data, UPPER.runs_for(text)) & (not any_within(data, LOWER.runs_for(text)))


@method("istitle")
def istitle(text: Text, /) -> bool:
    in_word = has_word = wrong = False
    for code in codes(text):
        upper, lower = within(code, UPPER.runs_for(text)), within(code, LOWER.runs_for(text))
        wrong |= upper & in_word | lower & (not in_word)
        in_word = upper | lower
        has_word |= in_word
    return has_word & (not wrong)
