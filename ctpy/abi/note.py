"""An `Entry` as JSON. Reading checks every field, since a library's note may hold anything."""

from __future__ import annotations

from typing import Any

from ctpy.abi.entry import (
    MAX_BYTES,
    MOST_RELEASES,
    Entry,
    Failure,
    Gate,
    Release,
    Size,
    Slot,
    slot_offset,
)
from ctpy.abi.formats import LATEST, recorded
from ctpy.abi.process import CPU_FEATURES
from ctpy.abi.sizes import OPERATORS

MOST_SLOTS = 256
_MOST_WORDS = 256  # of details, or of a gate's arguments
_LARGEST_FRAME = 1 << 29
_ROLES = ("parameter", "result", "scratch")
_LISTS = {"slots": Slot, "failures": Failure, "gates": Gate, "releases": Release}


def entry_to_json(entry: Entry) -> dict[str, Any]:
    record = recorded(entry, entry.format)
    for name in _LISTS.keys() & record.keys():
        record[name] = [recorded(item, entry.format) for item in record[name]]
    if entry.format == 1:
        del record["format"]
    return record


def entry_from_json(record: Any) -> Entry:
    """Raises ValueError unless the record is a well-formed entry."""
    try:
        fields = frozen_fields({"format": 1} | record)
        for name in _LISTS.keys() & fields.keys():
            fields[name] = tuple(_LISTS[name](**frozen_fields(item)) for item in fields[name])
        entry = Entry(**fields)
        check_entry(entry)
    except (TypeError, KeyError, IndexError, AttributeError, RecursionError) as error:
        raise ValueError(f"an entry has a missing or malformed field ({error})") from None
    return entry


def frozen_fields(record: dict[str, Any]) -> dict[str, Any]:
    return {name: _frozen(value) for name, value in record.items()}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def check_entry(entry: Entry) -> None:
    """Raise ValueError unless a wrapper can be built for this entry, within its frame."""
    roles = [_ROLES.index(slot.role) for slot in entry.slots]
    _require(within(entry.format, 1, LATEST), "format")
    _require(is_text(entry.name), "name")
    _require(set(entry.features) <= set(CPU_FEATURES), "list of CPU features")
    _require(len(roles) <= MOST_SLOTS and roles == sorted(roles), "list of slots")
    _require(within(entry.frame, slot_offset(len(roles)), _LARGEST_FRAME), "frame size")
    _require(within(entry.spills, 0, _LARGEST_FRAME), "spill size")
    _require(_is_span(entry.secret_locals, entry.frame), "range of secret locals")
    _require(_is_span(entry.zeroed, entry.frame), "range of zeroed locals")
    start, end = entry.zeroed
    _require(start == end or start >= slot_offset(len(roles)), "range of zeroed locals")
    _require(type(entry.vector_multiplies) is bool, "flag for vector multiplies")
    _require(type(entry.system_calls) is bool, "flag for system calls")
    _require(type(entry.spectre) is bool, "Spectre setting")
    _require(entry.store_bypass in ("allowed", "ssbd", "fenced"), "store bypass setting")
    _require(entry.isolation in ("stack", "concurrent", "none"), "isolation")
    _require(within(entry.stride, 1, 64) and entry.stride in (1, 4, 64), "stride")
    _require(within(entry.gate_arguments, 0, entry.frame), "place for arguments")
    for start, words in [entry.details, *((entry.gate_arguments, g.words) for g in entry.gates)]:
        lowest = slot_offset(len(roles)) if words else 0
        fits = within(words, 0, _MOST_WORDS) and within(start, lowest, entry.frame - 8 * words)
        _require(fits, "place for details or arguments")
    for gate in entry.gates:
        texts = is_text(gate.library) and is_text(gate.symbol)
        texts = texts and (gate.version == "" or is_text(gate.version))
        _require(texts and type(gate.secret_result) is bool, "gate")
    for failure in entry.failures:
        texts = is_text(failure.exception) and type(failure.message) is str
        _require(texts and type(failure.argument) is bool, "failure")
    _require(len(entry.releases) <= MOST_RELEASES, "list of releases")
    for release in entry.releases:
        texts = is_text(release.kind) and type(release.detail) is str
        _require(texts and within(release.line, 0, 1 << 32), "release")
    for index, slot in enumerate(entry.slots):
        _require(_is_slot(slot, entry.slots[:index]), f"slot {index}")


def _is_slot(slot: Slot, earlier: tuple[Slot, ...]) -> bool:
    flags = (slot.scalar, slot.signed, slot.secret, slot.written, slot.streamed, slot.zeroed)
    if type(slot.name) is not str or any(type(flag) is not bool for flag in (*flags, slot.counted)):
        return False
    if slot.counted and (slot.capacity is None or slot.size is not None or slot.role == "scratch"):
        return False
    if not within(slot.item, 1, MAX_BYTES - 1):
        return False
    if slot.streamed and (slot.written or slot.role != "parameter"):
        return False
    if slot.zeroed and slot.role == "parameter":
        return False
    if slot.scalar:
        return slot.role == "parameter" and slot.item in (1, 2, 4, 8) and slot.capacity is None
    if not (slot.capacity is None or _is_size(slot.capacity, earlier)):
        return False
    if slot.size is not None:
        return within(slot.size, 0, MAX_BYTES - 1) and all(
            _is_span(span, slot.size) for span in slot.public
        )
    if slot.public or slot.capacity is None:
        return not slot.public and slot.role == "parameter"
    return slot.role != "parameter" or slot.counted


def _is_size(size: Size, earlier: tuple[Slot, ...]) -> bool:
    match size:
        case int():
            return True
        case ("slot", int(index)) if 0 <= index < len(earlier):
            return not (earlier[index].scalar and earlier[index].secret)
        case ("div", left, right):
            return type(right) is int and right > 0 and _is_size(left, earlier)
        case (operator, left, right) if operator in OPERATORS:
            return _is_size(left, earlier) and _is_size(right, earlier)
    return False


def _is_span(span: tuple[int, int], limit: int) -> bool:
    start, end = span
    return within(start, 0, limit) and within(end, start, limit)


def within(value: object, lowest: int, highest: int) -> bool:
    return type(value) is int and lowest <= value <= highest


def is_text(value: object) -> bool:
    return type(value) is str and value != "" and "\0" not in value


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"an entry's {what} is not valid")
