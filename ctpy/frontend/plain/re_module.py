"""The functions of `re`, each by the method of a compiled pattern."""

from __future__ import annotations

import re

from ctpy.language.stand_ins import stands_for


@stands_for(re.match)
def match(pattern: str, string: str, flags: int = 0) -> re.Match[str] | None:
    return re.compile(pattern, flags).match(string)


@stands_for(re.fullmatch)
def fullmatch(pattern: str, string: str, flags: int = 0) -> re.Match[str] | None:
    return re.compile(pattern, flags).fullmatch(string)


@stands_for(re.search)
def search(pattern: str, string: str, flags: int = 0) -> re.Match[str] | None:
    return re.compile(pattern, flags).search(string)


@stands_for(re.findall)
def findall(pattern: str, string: str, flags: int = 0) -> list[str | tuple[str, ...]]:
    return re.compile(pattern, flags).findall(string)


@stands_for(re.split)
def split(pattern: str, string: str, maxsplit: int = 0, flags: int = 0) -> list[str | None]:
    return re.compile(pattern, flags).split(string, maxsplit)


@stands_for(re.sub)
def sub(pattern: str, repl: str, string: str, count: int = 0, flags: int = 0) -> str:
    return re.compile(pattern, flags).sub(repl, string, count)
