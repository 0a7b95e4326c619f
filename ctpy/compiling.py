"""What the compiler needs of the process: its tools, to run alone, and a deep stack.

LLVM and Z3 each have state for the whole process, so one compile runs at a time. A fork waits for
it, since a child would otherwise inherit that state, and perhaps an import, half done.
"""

from __future__ import annotations

import contextlib
import contextvars
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ctpy.errors import UnsupportedError
from ctpy.runtime import cache, cpu

_R = TypeVar("_R")

_STACK_BYTES = 64 << 20
_EXTRA_FRAMES = 6000  # the tracer takes some tens of frames for each call that it follows
_FRAME_WORDS = 1 << 17

_thread = threading.local()  # `stays` is set while it does the work of `on_large_stack`
_alone = threading.RLock()
_starting = threading.RLock()  # the size of a new thread's stack is a setting of the process

if hasattr(os, "register_at_fork"):
    for _lock in (_starting, _alone):
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )


def require(subject: str, problems: Sequence[str] = ()) -> None:
    """Raise unless the compiler is installed. `problems` say why no stored build would do."""
    cpu.check_platform()
    missing = [tool for tool, file in cache.compiler_tools().items() if file is None]
    if not missing:
        return
    import sysconfig  # only here, to keep `import ctpy` quick

    problem = f"{subject} needs the compiler, and these are not installed: {', '.join(missing)}"
    fix = "Install ctpy in full, or else have `ctpy build` compile it where ctpy is."
    if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
        fix = "They have no wheels for musl. Have `ctpy build` compile it on a glibc machine."
    raise UnsupportedError("\n  ".join([problem, *problems]), fix=fix)


def run(work: Callable[[], _R]) -> _R:
    """Call `work`, which may use the compiler."""

    def alone() -> _R:
        with _alone, _room():
            return _with_spare_frames(work)

    return on_large_stack(alone)


def _with_spare_frames(work: Callable[[], _R]) -> _R:
    """Call `work` from a frame so large that CPython leaves room after it for all the others.

    It otherwise keeps frames in small blocks, and maps and unmaps one whenever a call crosses from
    one block to the next. A block's size is a power of two.
    """

    def call() -> _R:
        return work()

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_WORDS)
    return call()


def on_large_stack(work: Callable[[], _R]) -> _R:
    """Call `work`, which may import modules or compile.

    The main thread runs it itself, so that Ctrl-C stops it. Any other may have a small stack, and
    waits for a thread that has a large one.
    """
    if threading.current_thread() is threading.main_thread() or getattr(_thread, "stays", False):
        return work()
    results: list[_R] = []
    errors: list[BaseException] = []

    def attempt() -> None:
        _thread.stays = True
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        finally:
            _thread.stays = False

    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=(attempt,), name="ctpy")
    try:
        _start_with_large_stack(thread)
    except RuntimeError:  # Python is exiting, or the process may have no more threads
        attempt()
    else:
        thread.join()
    if errors:
        raise errors.pop()
    return results.pop()


def _start_with_large_stack(thread: threading.Thread) -> None:
    with _starting:
        before = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(before)


@contextlib.contextmanager
def _room() -> Iterator[None]:
    """Allow deep recursion, and collect seldom: going over the IR takes a third of the time."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(limit + _EXTRA_FRAMES)
    gc.set_threshold(thresholds[0] and max(thresholds[0], 200_000), *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setrecursionlimit(limit)
