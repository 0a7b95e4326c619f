"""Check many random programs: `python -m tests.random_programs 0 2000 --by interpreter`.

Each runs in a process of its own, so a crash or a hang is one more failure. The first failure of
each kind is shrunk, and left as a runnable file.
"""

import argparse
import collections
import functools
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import z3  # noqa: F401  (so that the children need not import it)

import ctpy as ct
from tests.random_programs.batched import assert_batch_agrees
from tests.random_programs.check import HEADER, load, shrink
from tests.random_programs.generators import GENERATORS
from tests.support import TARGETS, valgrind
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets
from tests.support.run import outcome_of

# CPython raises these only for a program that shrinking has broken.
_BROKEN = (TypeError, NameError, UnboundLocalError, AttributeError, RecursionError)
_SHRINKING_SECONDS = 90
_UNSHRUNK = ("hang", "slow", "ill-formed", "valgrind")
_BATCH = 100  # programs for one run of valgrind, which is slow to start


class Slow(BaseException):
    pass


class Trial(NamedTuple):
    by: str
    generator: str
    target: str
    batched: bool


class Result(NamedTuple):
    kind: str  # one of _FINE, or the kind of failure
    text: str = ""
    job: valgrind.Job | None = None


_FINE = ("passed", "passed in lanes", "refused", "too long to interpret")


def _interrupt(*_):
    raise Slow


def result_of(source, trial, seconds=30):
    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(_attempt(source, trial, seconds))
    )
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(600) else Result("hang")
    except EOFError:
        return Result("crash")
    finally:
        child.kill()
        child.join()


def _check(function, trial):
    if trial.batched:
        steps = 200_000 * (trial.by == "interpreter")
        function = function.with_options(stride=1) if trial.by == "valgrind" else function
        batch = assert_batch_agrees(function, GENERATORS[trial.generator], trial.target, steps)
        job = batch.valgrind_job() if trial.by == "valgrind" and trial.target != "avx512" else None
        return Result("passed in lanes" if batch.lanes > 1 else "passed", job=job)
    calls = functools.partial(GENERATORS[trial.generator].calls, function)
    if trial.by == "interpreter":
        ended = assert_interprets(function, calls(6), trial.target, most_steps=200_000)
        return Result("passed" if ended else "too long to interpret")
    if trial.by == "valgrind":
        target = valgrind.TARGETS[0 if trial.target == "baseline" else -1]
        return Result("passed", job=valgrind.job(function, calls(8), target))
    assert_agrees(function, calls(24), [trial.target])
    return Result("passed")


def _attempt(source, trial, seconds):
    generator = GENERATORS[trial.generator]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        os.environ["CTPY_CACHE_DIR"] = folder
        signal.signal(signal.SIGPROF, _interrupt)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            function = load(source, folder)
            for call in generator.calls(function, 3):
                outcome = outcome_of(function.py_func, call)
                assert outcome.error not in _BROKEN, outcome.message
        except (Exception, Slow):  # shrinking may have left a loop that never ends
            return Result("ill-formed", traceback.format_exc())
        try:
            with generator.compiling():
                return _check(function, trial)
        except Slow:
            return Result("slow", traceback.format_exc(-12))
        except ct.CompileError as error:
            problem = re.sub(r"`.*?`|0x\w+|\d+", "_", error.problem.split("\n")[0])
            if isinstance(error, generator.refusals):
                return Result("refused", problem)
            return Result(f"{type(error).__name__}: {problem[:70]}", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {Path(place.filename).stem}.{place.name}"
            return Result(kind, traceback.format_exc(-6))


def _minimal(source, kind, trial):
    end = time.monotonic() + _SHRINKING_SECONDS

    def still_fails(edited):
        return time.monotonic() < end and result_of(edited, trial, 3).kind == kind

    source = shrink(source, still_fails)
    return source, result_of(source, trial)


def _results(seeds, options):
    """Each seed's program and what becomes of it. The targets take turns."""
    found = []
    for seed in seeds:
        source = GENERATORS[options.generator].make(random.Random(seed))
        target = options.targets[seed % len(options.targets)]
        trial = Trial(options.by, options.generator, target, options.batched)
        found.append((seed, source, trial, result_of(source, trial)))
    logs = iter(valgrind.errors([result.job for *_, result in found if result.job]))
    for seed, source, trial, result in found:
        log = next(logs) if result.job else ""
        yield seed, source, trial, Result("valgrind", log) if log else result


def _save(path, source, trial, result):
    notes = "".join(f"# {line[:400]}\n" for line in f"{trial}\n{result.text}".splitlines())
    run = "from tests.support.compare import assert_agrees\n"
    run += "from tests.support.interpret import assert_interprets\n"
    run += f"assert_interprets(f, 3, {trial.target!r})\nassert_agrees(f, 24, [{trial.target!r}])\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{notes}{HEADER}{source}\n{run}")


def main():
    parser = argparse.ArgumentParser("python -m tests.random_programs", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--by", default="running", choices=("running", "interpreter", "valgrind"))
    parser.add_argument("--generator", default="general", choices=GENERATORS)
    parser.add_argument("--targets", nargs="+", default=TARGETS, choices=TARGETS)
    parser.add_argument("--batched", action="store_true", help="run each under ct.batch")
    parser.add_argument("--shrink", type=int, default=1, help="how many of each kind to shrink")
    parser.add_argument("--output", type=Path, default=Path("build/random_programs"))
    options = parser.parse_args()
    seeds, kinds = (
        range(options.first, options.first + options.count),
        collections.defaultdict(list),
    )
    for start in range(0, len(seeds), _BATCH):
        print(f"at {seeds[start]}", flush=True)
        for seed, source, trial, result in _results(seeds[start : start + _BATCH], options):
            kinds[result.kind].append(seed)
            if result.kind in _FINE:
                continue
            print(f"{seed}: {result.kind}", flush=True)
            if len(kinds[result.kind]) <= options.shrink and result.kind not in _UNSHRUNK:
                source, result = _minimal(source, result.kind, trial)
            _save(options.output / f"{options.generator}{seed}.py", source, trial, result)
    for kind, found in sorted(kinds.items(), key=lambda item: -len(item[1])):
        print(f"{len(found):5} {kind}" + ("" if kind in _FINE else f": {found[:8]}"))
    return not kinds.keys() <= set(_FINE)


if __name__ == "__main__":
    sys.exit(main())
