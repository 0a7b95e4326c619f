"""Fixtures for every test. A run has one empty cache, and draws the same examples each time."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import types

import hypothesis
import pytest

from tests import support

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # parallel workers inherit the variable
        cache = tempfile.TemporaryDirectory(prefix="ctpy-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["CTPY_CACHE_DIR"] = cache.name


@pytest.fixture(scope="session")
def shared():
    """The folder of test data beside the checkout."""
    if not support.SHARED.is_dir():
        pytest.skip(f"needs {support.SHARED}")
    return support.SHARED


@pytest.fixture(scope="session")
def vectors(shared):
    """`vectors("sha256")` gives that file's cases as dicts, with hex fields as bytes."""

    @functools.cache
    def load(name):
        cases = json.loads((shared / "vectors" / f"{name}.json").read_text())["cases"]
        return [
            {k: bytes.fromhex(v) if isinstance(v, str) and k != "op" else v for k, v in c.items()}
            for c in cases
        ]

    return load


@pytest.fixture(scope="session")
def require():
    return support.require


@pytest.fixture(params=support.NATIVE_TARGETS)
def target(request):
    """Each target that this CPU runs."""
    return request.param


@pytest.fixture(params=support.TARGETS)
def any_target(request):
    """Each target, for tests that only compile, or that call through `support.run.run_on`."""
    return request.param


@pytest.fixture
def module_from(tmp_path):
    """Save source as a file, and run it as a module."""

    def load(source, name="sample", encoding="utf-8", newline="\n"):
        path = tmp_path / f"{name}.py"
        path.write_text(textwrap.dedent(source), encoding=encoding, newline=newline)
        module = types.ModuleType(name)
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        return module

    return load


@pytest.fixture
def python(tmp_path):
    """Run a new Python in the test's folder, with extra environment variables."""

    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-B", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """The names of the functions that the compiler has built, starting from an empty cache."""
    from ctpy import pipeline

    names, build = [], pipeline.build
    monkeypatch.setenv("CTPY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(pipeline, "build", lambda r: names.append(r.name) or build(r))
    return names
