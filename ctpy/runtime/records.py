"""A `Build` as bytes: a line of JSON, and then the library.

A tuple is a JSON list, and a dataclass is `{"Name": {"field": value}}`. What `ctpy build` stored is
read by every later release, so the classes of `ctpy.build` keep their names and fields, and a new
field has a default.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from typing import Any

import ctpy.build
from ctpy.abi.entry import Entry
from ctpy.abi.note import entry_from_json, entry_to_json
from ctpy.build import Build

# Translates each field called `file`, to what is stored for it or back.
Relocate = Callable[[Any], Any]


def to_bytes(build: Build, relocate: Relocate = str) -> bytes:
    def encode(value: Any, name: str = "") -> object:
        if value is None or type(value) in (bool, int, float, str):
            return relocate(value) if name == "file" else value
        if isinstance(value, Entry):
            return {"Entry": entry_to_json(value)}
        if dataclasses.is_dataclass(value):
            names = (field.name for field in dataclasses.fields(value) if field.name != "library")
            return {type(value).__name__: {n: encode(getattr(value, n), n) for n in names}}
        if type(value) is tuple:
            return list(map(encode, value))
        raise TypeError(f"a Build cannot be stored with a {type(value).__name__} in it")

    return json.dumps(encode(build), separators=(",", ":")).encode() + b"\n" + build.library


def from_bytes(data: bytes, relocate: Relocate = str) -> Build:
    """It is a ValueError if the record has a class or a field that this release lacks."""
    text, _, library = data.partition(b"\n")

    def decode(value: Any) -> Any:
        if type(value) is list:
            return tuple(map(decode, value))
        if type(value) is not dict:
            return value
        ((kind, stored),) = value.items()
        if kind == "Entry":
            return entry_from_json(stored)
        fields = {name: decode(each) for name, each in stored.items()}
        if "file" in fields:
            fields["file"] = relocate(fields["file"])
        if kind == "Build":
            fields["library"] = library
        return vars(ctpy.build)[kind](**fields)

    try:
        build: Build = decode(json.loads(text))
    except (KeyError, TypeError) as error:
        raise ValueError(f"the build has a part that is not known: {error}") from None
    return build
