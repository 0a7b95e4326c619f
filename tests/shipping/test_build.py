"""`ctpy build`, and calls that have only what it wrote."""

import compileall
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import ctpy as ct
from ctpy import cli
from ctpy.abi.targets import OPTIONAL, REQUIRED
from ctpy.cli.discovery import functions_of
from ctpy.function import Function
from ctpy.runtime import cache, cpu
from ctpy.shipping import bundle, search

FILES = {
    "__init__.py": "from shop.till import *\n",
    "__main__.py": "raise SystemExit('this is the program')\n",
    "parts/helper.py": "TABLE = [1, 2]\ndef step(x):\n    return x + TABLE[1]\n",
    "till.py": """\
import dataclasses
import ctpy as ct
from shop.parts import helper

@dataclasses.dataclass
class Settings:
    extra: int = 0
    def __post_init__(self): self.checked = True

class Empty(Exception): pass

SETTINGS = Settings()
picked = [lambda: 0, lambda: 100][0]

@ct.jit
def add(x: ct.Public[ct.u8], times: ct.Const[int] = 1) -> int:
    assert x != 7
    if x == 0:
        raise Empty("nothing")
    return times * int(helper.step(x)) + SETTINGS.extra + picked()

@ct.jit
def untyped(x): return x

@ct.jit
def features() -> int:
    return ct.vector_bytes() + ct.has("sha")

hidden = {"twice": add.bind(times=2), "all": [add.with_options(spectre="all")]}
""",
}
NO_COMPILER = "import sys; sys.modules.update(llvmlite=None, z3=None, iced_x86=None); "
USE = "import shop; print(shop.add(1), shop.hidden['twice'](1))"
BUNDLE = "shop/__ctpy__/__init__.ctpy"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built here")
    for name, text in FILES.items():
        (folder / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "shop" / name).write_text(text)
    command = [sys.executable, "-B", "-m", "ctpy", "build", folder / "shop"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0 and "untyped is not built" in run.stderr, run.stderr
    return folder


@pytest.fixture
def shop(built, tmp_path, monkeypatch):
    """Imports a copy of the built package, which the test may change first."""
    shutil.copytree(built / "shop", tmp_path / "shop")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield lambda: importlib.import_module("shop")
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.fixture
def no_compiler(monkeypatch, compiles):
    monkeypatch.setattr(cache, "compiler_tools", lambda: {"llvmlite": None, "z3": None})


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_moved_package_runs_every_variant_without_compiling(shop, no_compiler, target):
    module = shop()
    assert module.add.with_options(target=target, frozen=True)(1) == 3
    assert module.add(1, times=2) == module.hidden["twice"](1) == 6
    with pytest.raises(module.Empty, match="nothing"):
        module.add(0)
    assert module.add.report().captures[0].file.startswith(os.path.dirname(module.__file__))
    assert not cache.entries()


@pytest.mark.parametrize("ssbd", [False, True])
def test_spectre_all_is_built_for_machines_with_and_without_ssbd(
    shop, no_compiler, monkeypatch, ssbd
):
    monkeypatch.setattr(cpu, "has_ssbd", lambda: ssbd)
    assert ("by SSBD" if ssbd else "by fences") in str(shop().hidden["all"][0].report())


@pytest.mark.parametrize("extras", [set(), {"aes", "pclmul"}, {"sha"}, OPTIONAL["avx512"]])
def test_each_cpu_gets_the_build_that_it_would_compile(
    shop, no_compiler, monkeypatch, any_target, extras
):
    features = REQUIRED[any_target] | (extras & OPTIONAL[any_target])
    monkeypatch.setattr(cpu, "host_features", lambda: features)
    build = shop().features._default().build
    assert build.target == any_target and features >= set(build.entry.features)
    assert ("sha" in build.entry.features) == ("sha" in features)


def test_a_build_holds_no_path_of_the_machine_that_made_it(built):
    data = (built / BUNDLE).read_bytes()
    *_, index, rest = data.split(b"\n", 3)
    places = json.loads(index)["places"].values()
    text = index + b"".join(zlib.decompress(rest[at : at + size]) for at, size in places)
    assert b"nothing" in text
    assert bytes(built) not in text and os.fsencode(os.path.dirname(ct.__file__)) not in text


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("till.py", "times * int", "times + int", 4),
        ("till.py", "extra: int = 0", "extra: int = 5", 8),
        ("till.py", "100][0]", "100][1]", 103),
        ("till.py", "Const[int] = 1", "Const[int] = 3", 9),
        ("till.py", "x: ct.Public[ct.u8]", "x: ct.Public[ct.i8]", 3),
        ("till.py", "@ct.jit\ndef add", "@ct.jit(spectre=False)\ndef add", 3),
        ("parts/helper.py", "[1, 2]", "[1, 9]", 10),
        ("parts/helper.py", "x +", "x ^ 1 +", 2),
    ],
)
def test_a_stale_build_is_never_run(shop, compiles, tmp_path, monkeypatch, file, old, new, result):
    edit(tmp_path / "shop" / file, old, new)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "compiler_tools", lambda: {"llvmlite": None})
        with pytest.raises(ct.UnsupportedError, match="needs the compiler(.|\n)*other code"):
            shop().add(1)
    assert (shop().add(1), compiles) == (result, ["add"])


def test_a_capture_that_changes_later_leaves_the_build(shop, compiles):
    assert shop().add(1) == 3
    shop().helper.TABLE[1] = 4
    assert (shop().add(1), compiles) == (5, ["add"])


def test_another_python_goes_by_the_source_but_only_as_it_was_loaded(
    shop, no_compiler, built, tmp_path, monkeypatch
):
    monkeypatch.setattr(importlib.util, "MAGIC_NUMBER", b"else")
    helper = tmp_path / "shop/parts/helper.py"
    edit(helper, "x +", "x -")
    module = shop()
    shutil.copy(built / "shop/parts/helper.py", helper)
    assert module.features() >= 16
    with pytest.raises(ct.UnsupportedError, match="other code"):
        module.add(1)


@pytest.mark.parametrize("damage", ["empty", "header", "index", "builds", "truncated", "later"])
def test_a_damaged_build_is_never_run(shop, no_compiler, tmp_path, damage):
    data = (tmp_path / BUNDLE).read_bytes()
    builds = data.split(b"\n", 3)[3]
    flipped = bytes(byte ^ (at % 500 == 0) for at, byte in enumerate(builds))
    damaged = {
        "empty": b"",
        "header": data.replace(b"\n", b"\r\n"),
        "index": data.replace(b'"allowed"', b'"fenced" ', 1),
        "builds": data.replace(builds, flipped),
        "truncated": data.removesuffix(builds),
        "later": data.replace(b"build 1", b"build 2", 1),
    }
    (tmp_path / BUNDLE).write_bytes(damaged[damage])
    with pytest.raises(ct.UnsupportedError, match="later ctpy" if damage == "later" else "damaged"):
        shop().add(1)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_build_must_belong_to_its_modules_owner(shop, no_compiler, tmp_path):
    for path in (BUNDLE, "shop/__init__.py"):
        os.chown(tmp_path / path, 1234, -1)
    assert isinstance(search._open(str(tmp_path / "shop/__init__.py"), None), bundle.Bundle)
    os.chown(tmp_path / BUNDLE, 4321, -1)
    with pytest.raises(ct.UnsupportedError, match="belongs to"):
        shop().add(1)


@pytest.mark.parametrize("form", ["zip", "bytecode", "CRLF under -OO"])
def test_a_new_process_needs_no_compiler_and_no_cache(shop, tmp_path, python, form):
    sources, flags, script = list((tmp_path / "shop").rglob("*.py")), [], NO_COMPILER
    if form == "zip":
        shutil.make_archive(tmp_path / "app", "zip", tmp_path, "shop")
        shutil.rmtree(tmp_path / "shop")
        script += "sys.path.append('app.zip'); "
    elif form == "bytecode":
        compileall.compile_dir(tmp_path / "shop", quiet=1, legacy=True, ddir="/elsewhere")
        for path in sources:
            path.unlink()
    else:
        flags = ["-OO"]
        for path in sources:
            path.write_text(path.read_text(), newline="\r\n")
    run = python(*flags, "-c", script + USE, CTPY_CACHE_DIR=os.devnull)
    assert run.stdout == "3 6\n", run.stderr


SCRIPT = """\
import sys
import ctpy as ct
from ctpy.primitives import poly1305

@ct.extern("libc.so.6")
def labs(x: ct.Public[int]) -> ct.Public[int]: ...

@ct.struct
class Box:
    value: int

@ct.jit
def distance(x: ct.Public[int]) -> Box:
    return Box(labs(x))

if __name__ == "__main__":
    sys.modules.update(llvmlite=None, z3=None)
    checks, check = [], type(labs).check
    type(labs).check = lambda self: checks.append(check(self))
    print(distance(-4).value, len(checks), poly1305.tag(bytes(16) + b"s" * 16, b"abc"))
"""


def test_a_script_with_a_primitive_and_an_extern(tmp_path, python):
    (tmp_path / "my app.py").write_text(SCRIPT)
    run = python("-m", "ctpy", "build", "my app.py", "--target", cpu.host_target().name)
    assert run.returncode == 0, run.stderr
    run = python("my app.py", CTPY_CACHE_DIR=os.devnull)
    assert run.stdout == f"4 1 {b's' * 16}\n", run.stderr


@pytest.mark.parametrize(
    "source",
    [
        "from ctpy.primitives import AESGCM",
        "from ctpy.primitives.aes_gcm import AESGCM as Cipher",
        "from ctpy.primitives import aes_gcm",
        "import ctpy as ct\ndef f(key): return ct.primitives.AESGCM(key)",
        "def f(key):\n    from ctpy.primitives.aes_gcm import AESGCM",
    ],
)
def test_the_functions_behind_a_primitives_class_are_found(module_from, tmp_path, source):
    from ctpy.primitives import aes_gcm

    module = module_from(source)
    module.__file__ = str(tmp_path / "sample.py")
    found = set(functions_of([module]))
    private = {v for k, v in vars(aes_gcm).items() if k[0] == "_" and isinstance(v, Function)}
    assert private and private <= found
    assert {function.__module__ for function in found} == {aes_gcm.__name__}


def test_check_fails_once_the_source_changes(shop, tmp_path, python):
    command = ("-c", NO_COMPILER + "import ctpy.__main__", "build", "--check", "shop")
    assert python(*command).returncode == 0
    edit(tmp_path / "shop/parts/helper.py", "TABLE[1]", "TABLE[1]  # only other Pythons mind")
    run = python(*command)
    assert run.returncode == 1 and "out of date for shop.till.add" in run.stderr


def test_a_refusal_writes_nothing_and_keeps_the_last_build(shop, tmp_path, built, python):
    (tmp_path / "shop/till.py").write_text(
        "import ctpy as ct\n@ct.jit\ndef leak(x: ct.u8) -> ct.Public[ct.u8]: return x\n"
    )
    run = python("-m", "ctpy", "build", "shop")
    assert run.returncode == 1 and "LeakError" in run.stderr and "till.py:3" in run.stderr
    assert (tmp_path / BUNDLE).read_bytes() == (built / BUNDLE).read_bytes()


@pytest.mark.parametrize(
    ("path", "said"),
    [("missing.py", "No such file"), (".", "no __init__.py"), ("json", "cannot be imported")],
)
def test_bad_input(tmp_path, monkeypatch, capsys, path, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("json").mkdir()
    Path("json/__init__.py").touch()
    assert cli.main(["build", path]) == 2 and said in capsys.readouterr().err


def test_a_command_trusts_no_stored_build(shop, compiles, tmp_path):
    (tmp_path / "audit.py").write_text("import shop\nf = shop.features.with_options()\n")
    assert (cli.main(["report", str(tmp_path / "audit.py")]), compiles) == (0, ["features"])
    del sys.modules["audit"]
