"""`replace` and `translate`."""

from __future__ import annotations

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.frontend.plain.text.finding import Part, matches
from ctpy.frontend.plain.text.text_helpers import gathered, made_from, method
from ctpy.language.operations import select
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import AnyText, codes, is_known, stands_for


def _overwritten(data: bytes, old: bytes, new: bytes, most: int) -> bytearray:
    """A replacement by as many bytes, which keeps the length."""
    result, free, done = bytearray(data), 0, 0
    for at in range(len(data) - len(old) + 1):
        hit = (at >= free) & (done != most) & matches(data, old, at)
        for i in range(len(old)):
            result[at + i] = select(hit, new[i], result[at + i])
        free = select(hit, at + len(old), free)
        done += hit
    return result


def _rebuilt(data: bytes, old: bytes, new: bytes, most: int) -> bytearray:
    result, free, done = bytearray(), 0, 0
    for at in range(len(data) + 1):
        if (at >= free) & (done != most) & (data[at : at + len(old)] == old):
            result += new
            free = at + len(old)
            done += 1
        if free <= at < len(data):
            result.append(data[at])
    return result


@method("replace")
def replace(text: AnyText, old: Part, new: Part, /, count: int = -1) -> AnyText:
    data, wanted, substitute, most = codes(text), codes(old), codes(new), as_size(count)
    sizes = len(wanted), len(substitute)
    if is_known(sizes) and len(wanted) == len(substitute):
        return made_from(text, _overwritten(data, wanted, substitute, most), substitute)
    if is_known((sizes, most)) and sizes == (1, 0) and most < 0:
        kept, length = gathered(data, lambda at: data[at] != wanted[0])
        return made_from(text, kept)[:length]
    return made_from(text, _rebuilt(data, wanted, substitute, most), substitute)


@stands_for(bytes.translate, bytearray.translate)
def translate(text: AnyText, table: Buffer | None, /, delete: Buffer = b"") -> AnyText:
    data, unwanted = codes(text), codes(delete)
    if table is None:
        images, mapped = b"", data
    else:
        images = codes(table)
        if len(images) != 256:
            raise ValueError("translation table must be 256 characters long")
        mapped = bytes([images[code] for code in data])
    if not len(unwanted):
        return made_from(text, mapped, images[:128])
    kept, length = gathered(mapped, lambda at: data[at] not in unwanted)
    return made_from(text, kept, images[:128])[:length]
