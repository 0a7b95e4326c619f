"""Ctrl-C, around code that cannot take it.

Z3 and LLVM are reached through ctypes, and their objects have finalisers. Python discards a
`KeyboardInterrupt` that is raised in a finaliser, and ctypes makes an `ArgumentError` of one that
is raised while it converts an argument.
"""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """A SIGINT during the block is handled at its end. Drop such objects before then."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived = False

    def record(number: int, frame: FrameType | None) -> None:
        nonlocal arrived
        arrived = True  # not the frame, which would keep its objects alive

    signal.signal(signal.SIGINT, record)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            signal.raise_signal(signal.SIGINT)
