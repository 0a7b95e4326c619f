import json
import sys

import pytest

from ctpy import cli
from ctpy.function import Function

GOOD = """\
import ctpy as ct

@ct.jit
def _twice(x):
\treturn x + x

@ct.jit
def add(число: ct.u8, b: ct.u8) -> ct.u8:
\treturn _twice(число) + b
"""
LEAKY = GOOD + "@ct.jit\ndef leak(key: ct.u8) -> ct.Public[ct.u8]:\n\treturn key\n"


@pytest.fixture
def ctpy(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, source in (("my file.py", GOOD), ("leaky.py", LEAKY), ("broken.py", "def f(:")):
        (tmp_path / name).write_text(source, encoding="utf-8-sig", newline="\r\n")
    return lambda *arguments: (cli.main(arguments), *capsys.readouterr())


def test_verify_reports_on_each_entry_and_fails_on_a_leak(ctpy):
    status, out, err = ctpy("verify", "my file.py")
    assert status == 0 and "constant time  verified" in out and "_twice is checked only" in err
    status, out, err = ctpy("verify", "leaky.py")
    assert status == 1 and "add for" in out and "LeakError" in err and "leaky.py:12" in err


def test_an_exported_library_is_verified_from_the_file_alone(ctpy, tmp_path):
    from ctpy.abi.library import read_library

    assert ctpy("export", "my file.py", "-o", "out dir/libsum.so")[0] == 0
    assert "sum_add(" in (tmp_path / "out dir/libsum.h").read_text()
    status, out, _ = ctpy("verify", "out dir/libsum.so")
    assert status == 0 and out.count("constant time, also under speculation") == 3
    library = bytearray((tmp_path / "out dir/libsum.so").read_bytes())
    (tmp_path / "libshort.so").write_bytes(library[:-100])
    assert ctpy("verify", "libshort.so")[0] == 1
    body = read_library(bytes(library))[0]
    fence = library.rindex(b"\x0f\xae\xe8", body.address, body.address + body.size)
    library[fence : fence + 3] = b"\x90" * 3
    (tmp_path / "libcut.so").write_bytes(library)
    status, out, _ = ctpy("verify", "libcut.so")
    assert status == 1 and "FAILED" in out and "lfence" in out


def test_report_has_formats(ctpy):
    (report,) = json.loads(ctpy("report", "leaky.py", "add", "--format", "json")[1])
    assert (report["name"], report["constant_time"]) == ("add", True)
    assert ctpy("report", "my file.py", "--format", "html")[1].startswith("<!doctype html>")
    assert "; my file.py:" in ctpy("report", "my file.py", "--format", "asm")[1]


@pytest.mark.parametrize(
    "arguments, said",
    [
        (("verify", "absent.py"), "absent.py"),
        (("verify", "broken.py"), "SyntaxError"),
        (("verify", "."), "directory"),
        (("report", "leaky.py", "sub"), "add, leak"),
    ],
)
def test_bad_input_is_one_message(ctpy, arguments, said):
    status, _, err = ctpy(*arguments)
    assert status == 2 and said in err and "ctpy/cli" not in err


def test_cache_shows_and_clears(ctpy, compiles):
    ctpy("verify", "my file.py")
    assert ": 1 builds" in ctpy("cache")[1]
    assert ": 0 builds" in ctpy("cache", "clear")[1]


def test_info_runs_as_a_module(python):
    run = python("-m", "ctpy", "info")
    assert run.returncode == 0 and "protection keys" in run.stdout and "sse2" in run.stdout


def test_warming_reaches_the_primitives_in_modules_and_in_objects(ctpy, monkeypatch):
    from ctpy.primitives import chacha20poly1305, mlkem

    compiled = []
    monkeypatch.setattr(Function, "compile", lambda function: compiled.append(function))
    status, out, _ = ctpy("cache", "warm")
    assert status == 0 and "mlkem.MLKEM768.decaps" in out
    assert {chacha20poly1305.encrypt, mlkem.MLKEM768.decaps} <= set(compiled)
