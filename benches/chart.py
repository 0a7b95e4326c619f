"""Draw ctpy's speed as a multiple of each peer's."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benches.measure import Row
from benches.native import PEERS
from benches.table import has_peers


def charted(row: Row) -> bool:
    """The headline rows: each primitive against native peers, at one size."""
    other_size = row.name.endswith("B") and not row.name.endswith("16 KiB")
    return has_peers(row) and not other_size


def draw(rows: Sequence[Row], machine: str, path: Path) -> None:
    figure = Figure(figsize=(8, 1.6 + 0.36 * len(rows)), dpi=130, layout="constrained")
    axes = figure.subplots()
    for label, marker in zip(PEERS, "osDX^vP*", strict=True):
        points = [(row.ratio_to(label), y) for y, row in enumerate(rows) if label in row.samples]
        if points:
            axes.scatter(*zip(*points), marker=marker, label=label, zorder=3, alpha=0.85)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(alpha=0.3)
    axes.set_xlabel("ctpy's speed over the peer's: right of the line, ctpy is faster")
    axes.set_title(machine, fontsize=10)
    figure.legend(loc="outside lower center", ncols=len(PEERS), frameon=False, columnspacing=0.8)
    figure.savefig(path)
