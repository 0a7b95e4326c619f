"""Run benchmarks and print a table.

A ratio in brackets is that entry's time over the first entry's, so above 1 the first is faster.
In the hardening and isolation rows it is the cost: the first entry's time over that one's.
"""

import argparse
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyperf

from benches import (
    calls,
    constantine,
    curve25519,
    isolation,
    mldsa,
    p256,
    plain,
    primitives,
    startup,
    steering,
)
from benches.measure import Row
from ctpy.runtime.cpu import host_target

BENCHMARKS = {
    name: benchmark
    for module in (
        primitives,
        curve25519,
        p256,
        mldsa,
        calls,
        isolation,
        plain,
        steering,
        constantine,
        startup,
    )
    for name, benchmark in module.BENCHMARKS.items()
}


def _run(name: str) -> list[Row]:
    rows = []
    for row in BENCHMARKS[name]():
        print(row, flush=True)
        rows.append(row)
    return rows


def _save(rows: list[Row], machine: str, path: Path) -> None:
    runs = [
        pyperf.Run(
            samples,
            metadata={"name": f"{row.name}: {label}", "unit": row.unit, "cpu_model_name": machine},
            collect_metadata=False,
        )
        for row in rows
        for label, samples in row.samples.items()
    ]
    pyperf.BenchmarkSuite([pyperf.Benchmark([run]) for run in runs]).dump(str(path), replace=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches", description=__doc__)
    parser.add_argument("names", nargs="*", help="benchmarks, or groups such as `compile`")
    parser.add_argument("--list", action="store_true", help="name the benchmarks")
    parser.add_argument("--output", type=Path, default=Path("build/benches"), metavar="FOLDER")
    options = parser.parse_args()
    if options.list:
        print("\n".join(BENCHMARKS))
        return 0
    chosen = []
    for wanted in options.names:
        found = [name for name in BENCHMARKS if wanted in (name, name.split(".")[0])]
        chosen += found or parser.error(f"no benchmark is called {wanted}; try --list")

    cpu = pyperf.Run([1]).get_metadata()["cpu_model_name"]
    machine = f"{cpu}, target {host_target().name}"
    print(machine, flush=True)
    rows, failed = [], []
    for name in chosen or BENCHMARKS:
        # A process each, because every library takes one of its 15 protection keys.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            try:
                rows += pool.submit(_run, name).result()
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if rows:
        options.output.mkdir(parents=True, exist_ok=True)
        _save(rows, machine, options.output / "results.json")
    if len(chosen) != 1:
        from benches import chart

        if headline := list(filter(chart.charted, rows)):
            chart.draw(headline, machine, options.output / "chart.png")
            print(f"The chart, and the samples in pyperf's format, are in {options.output}.")
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
