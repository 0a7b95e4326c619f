"""Run benchmarks and print a table.

A ratio in brackets is that entry's time over the first entry's, so above 1 the first is faster.
In the hardening and isolation rows it is the cost: the first entry's time over that one's.
On a CPU with AVX-512, what has native peers runs again with AVX2 alone, on both sides.
"""

import argparse
import multiprocessing
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import pyperf

from benches import (
    batch,
    calls,
    constantine,
    curve25519,
    isolation,
    libraries,
    loops,
    mldsa,
    p256,
    plain,
    primitives,
    startup,
    steering,
    table,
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
        batch,
        loops,
        steering,
        constantine,
        startup,
    )
    for name, benchmark in module.BENCHMARKS.items()
}


Result = TypeVar("Result")


def _apart(function: Callable[..., Result], *arguments: str) -> Result:
    """In a new process: each library takes a protection key, and peers pick their code once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _run(name: str, target: str) -> list[Row]:
    libraries.choose_target(target)
    rows = []
    for row in BENCHMARKS[name]():
        print(f"{target:7}{row}", flush=True)
        rows.append(row)
    return rows


def _save(by_target: dict[str, list[Row]], machine: str, path: Path) -> None:
    runs = [
        pyperf.Run(
            samples,
            metadata={
                "name": f"{row.name}, {target}: {label}",
                "unit": row.unit,
                "cpu_model_name": machine,
            },
            collect_metadata=False,
        )
        for target, rows in by_target.items()
        for row in rows
        for label, samples in row.samples.items()
    ]
    pyperf.BenchmarkSuite([pyperf.Benchmark([run]) for run in runs]).dump(str(path), replace=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches", description=__doc__)
    parser.add_argument("names", nargs="*", help="benchmarks, or groups such as `compile`")
    parser.add_argument("--list", action="store_true", help="name the benchmarks")
    parser.add_argument("--output", type=Path, default=Path("build/benches"), metavar="FOLDER")
    parser.add_argument("--target", choices=("avx512", "avx2"), help="only this one")
    options = parser.parse_args()
    if options.list:
        print("\n".join(BENCHMARKS))
        return 0
    chosen = []
    for wanted in options.names:
        found = [name for name in BENCHMARKS if wanted in (name, name.split(".")[0])]
        chosen += found or parser.error(f"no benchmark is called {wanted}; try --list")

    cpu = pyperf.Run([1]).get_metadata()["cpu_model_name"]
    targets = [options.target or host_target().name]
    if targets == ["avx512"] and not options.target:
        targets.append("avx2")
    print(cpu, *_apart(libraries.versions), sep="; ", flush=True)
    by_target: dict[str, list[Row]] = {target: [] for target in targets}
    failed = []
    for name in chosen or BENCHMARKS:
        try:
            for target in targets:
                rows = _apart(_run, name, target)
                by_target[target] += rows
                if not any(map(table.has_peers, rows)):
                    break
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if rows := by_target[targets[0]]:
        options.output.mkdir(parents=True, exist_ok=True)
        _save(by_target, cpu, options.output / "results.json")
        (options.output / "table.md").write_text(table.markdown(by_target))
    if len(chosen) != 1:
        from benches import chart

        if headline := list(filter(chart.charted, rows)):
            chart.draw(headline, f"{cpu}, target {targets[0]}", options.output / "chart.png")
            print(f"A chart, a table and the samples in pyperf's format are in {options.output}.")
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
