"""Check many random programs: `python -m tests.random_programs 0 2000`.

Each runs in a process of its own, so a crash or a hang is one more failure. The first failure of
each kind is shrunk, and left as a runnable file.
"""

import argparse
import collections
import itertools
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

import ctpy as ct
import ctpy.pipeline  # noqa: F401  (so that the children need not import it)
from tests.random_programs.check import HEADER, check, load, shrink
from tests.random_programs.programs import FEATURES, program
from tests.support import TARGETS
from tests.support.inputs import arguments_for
from tests.support.run import outcome_of

# CPython raises these only for a program that shrinking has broken.
_BROKEN = (TypeError, NameError, UnboundLocalError, AttributeError, RecursionError)
_SHRINKING_SECONDS = 90
_UNSHRUNK = ("hang", "slow", "ill-formed")


class Slow(BaseException):
    pass


def _interrupt(*_):
    raise Slow


def failure(source, targets, seconds=30):
    """None, or the kind of failure and its whole text. Each target has `seconds` of CPU time."""
    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(_attempt(source, targets, seconds * len(targets)))
    )
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(300) else ("hang", "")
    except EOFError:
        return "crash", ""
    finally:
        child.kill()
        child.join()


def _attempt(source, targets, seconds):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        os.environ["CTPY_CACHE_DIR"] = folder
        try:
            function, inputs = load(source, folder), random.Random(0)
            for _ in range(6):
                outcome = outcome_of(function.py_func, arguments_for(function, inputs))
                assert outcome.error not in _BROKEN, outcome.message
        except Exception:
            return "ill-formed", traceback.format_exc()
        signal.signal(signal.SIGPROF, _interrupt)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            check(source, targets)
        except Slow as error:
            stack = traceback.extract_tb(error.__traceback__)
            files = [Path(place.filename).stem for place in stack]
            stage = next((b for a, b in itertools.pairwise(files) if a == "pipeline" != b), "")
            return f"slow in {stage}", traceback.format_exc(-12)
        except ct.CompileError as error:
            problem = re.sub(r"`.*?`|0x\w+|\d+", "_", error.problem.split("\n")[0])
            return f"{type(error).__name__}: {problem[:70]}", str(error)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if place.name == "assert_agrees":
                return f"wrong answer on {str(error).split()[0]}", str(error)
            kind = f"{type(error).__name__} in {Path(place.filename).stem}.{place.name}"
            return kind, traceback.format_exc(-6)


def _minimal(source, kind, targets):
    targets = next(([t] for t in targets if (failure(source, [t]) or [""])[0] == kind), targets)
    end = time.monotonic() + _SHRINKING_SECONDS

    def still_fails(edited):
        return time.monotonic() < end and (failure(edited, targets, 3) or [""])[0] == kind

    source = shrink(source, still_fails)
    return source, failure(source, targets) or (kind, ""), targets


def main():
    parser = argparse.ArgumentParser("python -m tests.random_programs", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--targets", nargs="+", default=TARGETS, choices=TARGETS)
    parser.add_argument("--without", nargs="+", default=(), choices=FEATURES)
    parser.add_argument("--shrink", type=int, default=1, help="how many of each kind to shrink")
    parser.add_argument("--output", type=Path, default=Path("build/random_programs"))
    options = parser.parse_args()
    features = [name for name in FEATURES if name not in options.without]
    failures = collections.defaultdict(list)
    for seed in range(options.first, options.first + options.count):
        source, targets = program(random.Random(seed), features), options.targets
        if seed % 100 == 0:
            print(f"at {seed}", flush=True)
        if not (found := failure(source, targets)):
            continue
        failures[found[0]].append(seed)
        print(f"{seed}: {found[0]}", flush=True)
        if len(failures[found[0]]) <= options.shrink and not found[0].startswith(_UNSHRUNK):
            source, found, targets = _minimal(source, found[0], targets)
        notes = "".join(f"# {line[:400]}\n" for line in "\n".join(found).splitlines())
        run = f"from tests.support.compare import assert_agrees\nassert_agrees(f, 24, {targets})\n"
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / f"{seed}.py").write_text(f"{notes}{HEADER}{source}\n{run}")
    for kind, seeds in sorted(failures.items(), key=lambda item: -len(item[1])):
        print(f"{len(seeds):5} {kind}: {seeds[:8]}")
    failed = sum(map(len, failures.values()))
    print(f"{options.count - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
