import os
import subprocess
import sys
import textwrap
import types

import pytest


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
