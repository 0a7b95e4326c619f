import os
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ctpy as ct
from ctpy.runtime import cache, cpu

MAIN = """\
import sys
import ctpy as ct
import helper

@ct.jit
def f(x: ct.u8) -> ct.u8:
    return helper.step(x)

heavy = ("llvmlite", "z3", "iced_x86", "ctpy.pipeline", "ctpy.frontend", "ctpy.ir", "ctpy.passes")
print(f(1), "cold" if any(name in sys.modules for name in heavy) else "warm")
"""


def adder(amount=1, **options):
    @ct.jit(**options)
    def add(x: ct.u8) -> ct.u8:
        return x + amount

    return add


def test_processes_share_builds_until_a_helper_changes(tmp_path, python):
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "helper.py").write_text("def step(x): return x + 1\n")

    def run(_=None):
        done = python("main.py", CTPY_CACHE_DIR=str(tmp_path / "cache"))
        assert done.stderr == ""
        return done.stdout

    with ThreadPoolExecutor(2) as pool:
        assert [output[:2] for output in pool.map(run, range(2))] == ["2 ", "2 "]
    assert run() == "2 warm\n"
    (tmp_path / "helper.py").write_text("def step(x): return x + 2\n")
    assert run() == "3 cold\n"


def test_a_build_comes_back_whole_and_private(compiles):
    first, second = (adder()._default().build for _ in range(2))
    assert (first, compiles) == (second, ["add"])
    (path,) = cache.entries()
    assert (os.stat(path).st_mode & 0o777, os.stat(cache.folder()).st_mode & 0o777) == (
        0o600,
        0o700,
    )


def test_options_cpu_and_toolchain_are_in_the_key(compiles, monkeypatch):
    adder().compile()
    adder(spectre=False).compile()
    monkeypatch.setattr(cache, "_toolchain", lambda: "another version")
    adder().compile()
    if cpu.host_target().name != "baseline":
        monkeypatch.setattr(cpu, "host_features", lambda: frozenset({"sse2", "cmov"}))
        assert adder().report().target == "baseline"
        compiles.pop()
    assert len(compiles) == 3


def test_the_key_covers_a_compiler_that_is_in_a_zip(tmp_path, python):
    package, keys = Path(ct.__file__).parent, set()
    script = "import ctpy.runtime.cache as c; print('.zip' in c.__file__, c.key_for())"
    for change in ("# a", "# b"):
        with zipfile.ZipFile(tmp_path / "ctpy.zip", "w") as archive:
            for path in package.rglob("*.py"):
                text = path.read_text("utf-8") + change * (path.name == "pipeline.py")
                archive.writestr(zipfile.ZipInfo(str(path.relative_to(package.parent))), text)
        keys.add(python("-c", script, PYTHONPATH="ctpy.zip").stdout)
    assert [key[:5] for key in keys] == ["True "] * 2


@pytest.mark.parametrize("damage", ["truncated", "flipped", "writable", "another", "pipe"])
def test_a_damaged_entry_is_compiled_again(compiles, damage):
    adder(1).compile()
    (path,) = map(Path, cache.entries())
    data = path.read_bytes()
    if damage == "writable":
        path.chmod(0o666)
    elif damage == "another":
        adder(2).compile()
        (other,) = cache.entries().keys() - {str(path)}
        os.replace(other, path)
    elif damage == "pipe":
        path.unlink()
        os.mkfifo(path)
    else:
        path.write_bytes(data[:-1] + (b"" if damage == "truncated" else bytes([data[-1] ^ 1])))
    compiles.clear()
    assert [adder(1)(1), adder(1)(1)] == [2, 2]
    assert compiles == ["add"]


def test_a_folder_that_cannot_be_written_costs_only_time(compiles, monkeypatch):
    monkeypatch.setenv("CTPY_CACHE_DIR", os.path.join(sys.executable, "cache"))
    assert [adder()(1), adder()(1)] == [2, 2]
    assert len(compiles) == 2


def test_the_least_recently_used_go_past_the_limit(compiles, monkeypatch):
    adder(1).compile()
    (size,) = (status.st_size for status in cache.entries().values())
    monkeypatch.setenv("CTPY_CACHE_MB", f"{2.5 * size / 1e6:f}")
    bystander = Path(cache.folder(), "notes.txt")
    bystander.write_text("not the cache's")
    adder(2).compile()
    for path in cache.entries():
        os.utime(path, (0, 0))
    for amount in (1, 3, 1, 3):
        adder(amount).compile()
    assert (len(compiles), cache.clear()) == (3, 2)
    assert bystander.exists()
