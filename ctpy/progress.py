"""A sign of life during a long compile: in a notebook or on a terminal, never in a pipe."""

from __future__ import annotations

import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator

QUIET_SECONDS = 1.0


@contextlib.contextmanager
def showing(activity: str) -> Iterator[None]:
    """Once the block has run for a second, show `activity` and a clock. Leave nothing behind."""
    draw = _notebook() or _terminal()
    if draw is None:
        yield
        return
    started, done = time.monotonic(), threading.Event()

    def tick() -> None:
        drawn = False
        while not done.wait(QUIET_SECONDS):
            draw(f"ctpy: {activity}, {time.monotonic() - started:.0f} s")
            drawn = True
        if drawn:
            draw("")

    # The context tells a notebook's kernel which cell the output belongs to.
    clock = threading.Thread(target=contextvars.copy_context().run, args=(tick,), daemon=True)
    clock.start()
    try:
        yield
    finally:
        done.set()
        clock.join()


def _notebook() -> Callable[[str], None] | None:
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    handle = ipython.display.DisplayHandle()
    shown = False

    def draw(text: str) -> None:
        nonlocal shown
        (handle.update if shown else handle.display)({"text/plain": text}, raw=True)
        shown = True

    return draw


def _terminal() -> Callable[[str], None] | None:
    stream = sys.stderr
    if stream is None or stream.closed or not stream.isatty():
        return None
    return lambda text: print(f"\r\x1b[K{text}", end="", file=stream, flush=True)
