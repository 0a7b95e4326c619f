"""Time several implementations of one job, in turns, so that noise falls on all alike."""

import statistics
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

SLICE = 0.0005  # seconds that one implementation runs before the next has its turn
SECONDS = 0.25  # that each gets in all

Timer: TypeAlias = Callable[[int], float]  # the seconds that so many calls take


@dataclass
class Row:
    """Samples for each implementation. The first is the one that the others are compared with.

    A "speed" is another's time over the first's, and a "cost" is the first's over another's.
    """

    name: str
    samples: dict[str, list[float]]
    ratio: Literal["speed", "cost", None] = "speed"
    unit: Literal["second", "byte"] = "second"

    def ratio_to(self, label: str) -> float:
        first = next(iter(self.samples.values()))
        speed = statistics.median(b / a for a, b in zip(first, self.samples[label]))
        return speed if self.ratio == "speed" else 1 / speed

    def __str__(self) -> str:
        cells = []
        for position, (label, samples) in enumerate(self.samples.items()):
            ratio = f" ({self.ratio_to(label):.2f}x)" if position and self.ratio else ""
            cells.append(f"{label} {_amount(statistics.median(samples), self.unit)}{ratio}")
        return f"{self.name:39} " + "   ".join(cells)


Benchmark: TypeAlias = Callable[[], Iterator[Row]]


def _amount(value: float, unit: str) -> str:
    if unit == "byte":
        return f"{value / 1e6:,.0f} MB"
    if value < 1e-3:
        return f"{value * 1e9:,.0f} ns"
    return f"{value * 1e3:,.1f} ms" if value < 1 else f"{value:,.2f} s"


def size_name(size: int) -> str:
    for unit, bits in (("MiB", 20), ("KiB", 10)):
        if size >> bits:
            return f"{size >> bits} {unit}"
    return f"{size} B"


def from_python(function: Callable[..., object], *arguments: object) -> Timer:
    names = {f"a{n}": value for n, value in enumerate(arguments)}
    return timeit.Timer(f"f({', '.join(names)})", globals={"f": function, **names}).timeit


def interleave(timers: Mapping[str, Timer]) -> dict[str, list[float]]:
    """Seconds a call, once for each turn."""
    calls = {}
    for label, timer in timers.items():
        once = min(timer(1) for _ in range(3))
        calls[label] = max(1, int(SLICE / once))
    samples: dict[str, list[float]] = {label: [] for label in timers}
    end, turns = time.monotonic() + SECONDS * len(timers), 0
    while turns < 7 or time.monotonic() < end:
        turns += 1
        for label, timer in timers.items():
            samples[label].append(timer(calls[label]) / calls[label])
    return samples
