"""What `ctpy build` once wrote still runs, on every Python.

`stored/` has a module for each released format, and the build that its release made of it. If this
fails, users' packages have stopped working: mend ctpy, and never build the module again.
"""

import hashlib
import importlib.util
from pathlib import Path

import pytest

from ctpy.primitives import InvalidTag

STORED = Path(__file__).with_name("stored")

# RFC 8439, A.3, test vector 5.
KEY, MESSAGE, TAG = b"\2" + bytes(31), b"\xff" * 16, b"\3" + bytes(15)


def test_format_1(compiles):
    data = (STORED / "__ctpy__/format1.ctpy").read_bytes()
    assert hashlib.sha256(data).hexdigest()[:32] == "c155dbe5958ae95361e6fc731838fbfe"
    spec = importlib.util.spec_from_file_location("renamed", STORED / "format1.py")
    spec.loader.exec_module(old := importlib.util.module_from_spec(spec))

    after = old.count(old.Counter(100), 2)
    assert (type(after), after.total, after.calls) == (old.Counter, 100 + 16 + 16, 2)
    assert old.count(old.Counter(), 0, 2).calls == old.by_two(old.Counter(), 0).calls == 3
    with pytest.raises(old.Refused, match="too many calls"):
        old.count(old.Counter(0, 255), 0)
    with pytest.raises(ValueError, match="`at`"):
        old.count(old.Counter(), 4)
    assert old.mix([1, 2, 3, 1 << 31], b"abcd") == (2 + 4 + 6 + 1 + 4, b"bc")
    assert old.authenticate(KEY, MESSAGE, TAG) is None
    with pytest.raises(InvalidTag):
        old.authenticate(KEY, MESSAGE, bytes(16))
    assert "square(TABLE[at])" in str(old.count.report())
    assert compiles == []
