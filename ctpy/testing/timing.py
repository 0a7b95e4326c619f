"""`ct.timing_test`: dudect's method (Reparaz, Balasch and Verbauwhede, 2017).

Calls on two classes of input are timed in random order, and Welch's t-test asks whether their
means differ, on all the times and again with the slowest cut off at several percentiles. It can
show a leak. Finding none is evidence, and not proof.
"""

from __future__ import annotations

import gc
import inspect
import itertools
import math
import random
import statistics
import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ctpy.function import Function
from ctpy.testing import extra

THRESHOLD = 10.0  # dudect's, for "probably not constant time"
_BATCH = 200
_CUTS = (0.5, 0.75, 0.9, 0.97, 0.99, 1.0)


@dataclass(frozen=True, repr=False)
class Timing:
    name: str
    t: float  # the largest |t| over the cuts
    times: tuple[list[int], list[int]]  # nanoseconds, for class 0 and class 1
    converted: tuple[str, ...] = ()  # the integers and lists that CPython handles for compiled code

    @property
    def leaks(self) -> bool:
        return self.t > THRESHOLD

    @property
    def verdict(self) -> str:
        if not self.leaks:
            return "no leak found"
        if self.converted:
            names = " and ".join(self.converted)
            return f"inconclusive: the times differ, but include CPython's conversion of {names}"
        return "leaks"

    def __repr__(self) -> str:
        medians = " and ".join(f"{statistics.median(each):,.0f}" for each in self.times)
        return (
            f"{self.name}: {self.verdict} (|t| = {self.t:.1f}, threshold {THRESHOLD:g}; "
            f"medians {medians} ns over {sum(map(len, self.times)):,} calls)"
        )

    def plot(self, axes: Any = None) -> Any:
        """Draw the two distributions with matplotlib, and return the axes."""
        if axes is None:
            pyplot = extra("matplotlib.pyplot", "Plotting a timing test")
            axes = pyplot.subplots(figsize=(7, 2.8), layout="constrained")[1]
        lows, highs = zip(*map(_bulk, self.times), strict=True)
        low, high = min(lows), max(highs)
        # Whole ticks of the clock to a bin, or the histogram would be a comb.
        tick = _tick([t for each in self.times for t in each if low <= t <= high])
        width = tick * max(1, round((high - low) / tick / 80))
        edges = [low - tick / 2 + width * step for step in range(int((high - low) / width) + 3)]
        for kind, colour in enumerate(("#2b7fc4", "#e07b00")):
            label = f"make_args({kind})"
            axes.hist(self.times[kind], edges, alpha=0.6, color=colour, label=label)
        title = f"{self.name}: {self.verdict}, |t| = {self.t:.1f}"
        axes.set_title(textwrap.fill(title, 70), parse_math=False)
        outside = sum(not edges[0] <= t <= edges[-1] for each in self.times for t in each)
        left_out = f" ({outside:,} outside this range)" if outside else ""
        axes.set(xlabel=f"nanoseconds a call{left_out}", ylabel="calls")
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
        return axes


def timing_test(
    function: Callable[..., Any],
    make_args: Callable[[int], Sequence[Any]],
    *,
    samples: int = 20_000,
    seconds: float = 10.0,
) -> Timing:
    """Test whether `function`, compiled or plain, takes longer on one class of input.

    `make_args(0)` and `make_args(1)` each give a tuple of arguments: classically a fixed secret
    and a random one. It stops after `samples` calls, or sooner once `seconds` have passed.
    """
    if samples < _BATCH:
        raise ValueError(f"ct.timing_test needs at least {_BATCH} samples")
    _measure(function, make_args, [0, 1] * 5)  # compiles, and warms the caches
    times: tuple[list[int], list[int]] = ([], [])
    deadline = time.monotonic() + seconds
    for _ in range(samples // _BATCH):
        kinds = random.Random().sample([0, 1] * (_BATCH // 2), _BATCH)
        for kind, elapsed in zip(kinds, _measure(function, make_args, kinds), strict=True):
            times[kind].append(elapsed)
        if time.monotonic() > deadline:
            break
    name = getattr(function, "__name__", "the function")
    return Timing(name, largest_t(*times), times, _converted(function, make_args))


def _converted(
    function: Callable[..., Any], make_args: Callable[[int], Sequence[Any]]
) -> tuple[str, ...]:
    """What differs between the classes, and takes CPython a time that depends on its value."""
    if not isinstance(function, Function):
        return ()
    signature = inspect.signature(function)
    calls = [signature.bind(*make_args(kind)).arguments for kind in [0, 1] * 8]
    found = [
        f"`{name}`"
        for name, first in calls[0].items()
        if isinstance(first, int | list | tuple) and any(call[name] != first for call in calls)
    ]
    if _holds_integers(function(*map(_fresh, make_args(0)))):
        found.append("the result")
    return tuple(found)


def _holds_integers(result: object) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_holds_integers, result))
    return type(result) is int


def largest_t(first: Sequence[int], second: Sequence[int]) -> float:
    pooled = sorted([*first, *second])
    limits = [_percentile(pooled, cut) for cut in _CUTS]
    # Slow calls are clipped and not dropped: dropping would empty a class that is always slower.
    return max(
        _welch([min(x, top) for x in first], [min(x, top) for x in second]) for top in limits
    )


def _welch(first: list[int], second: list[int]) -> float:
    gap = abs(statistics.fmean(first) - statistics.fmean(second))
    spread = math.sqrt(sum(statistics.variance(each) / len(each) for each in (first, second)))
    return gap / spread if spread else math.inf if gap else 0.0


def _percentile(ordered: list[int], fraction: float) -> int:
    return ordered[round(fraction * (len(ordered) - 1))]


def _bulk(times: list[int]) -> tuple[int, int]:
    """The least and the greatest time that is no outlier, by Tukey's outer fences."""
    ordered = sorted(times)
    first, third = _percentile(ordered, 0.25), _percentile(ordered, 0.75)
    reach = max(3 * (third - first), third // 10)  # most calls may take the very same time
    kept = [each for each in ordered if first - reach <= each <= third + reach]
    return kept[0], kept[-1]


def _tick(times: list[int]) -> float:
    """The clock's step. A reading is rounded, so each step may show as two neighbouring times."""
    seen = set(times)
    steps = sorted(each for each in seen if each - 1 not in seen)
    gaps = [b - a for a, b in itertools.pairwise(steps)]
    return statistics.median_low(gaps) if len(gaps) > 5 and len(seen) < 3 * len(steps) else 1


def _measure(
    function: Callable[..., Any], make_args: Callable[[int], Sequence[Any]], kinds: list[int]
) -> list[int]:
    made = [make_args(kind) for kind in kinds]
    if not all(isinstance(arguments, tuple | list) for arguments in made):
        raise TypeError("make_args must return a tuple of arguments")
    # A fixed input that is one object would always be in the cache, and so look like a leak.
    batch = [tuple(map(_fresh, arguments)) for arguments in made]
    clock, times, collecting = time.perf_counter_ns, [], gc.isenabled()
    gc.disable()
    try:
        for arguments in batch:
            start = clock()
            function(*arguments)
            times.append(clock() - start)
    finally:
        if collecting:
            gc.enable()
    return times


def _fresh(value: Any) -> Any:
    if type(value) is bytes:
        return memoryview(value).tobytes()
    return value.copy() if type(value) in (bytearray, list) else value
