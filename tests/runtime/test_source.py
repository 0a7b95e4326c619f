import ast
import importlib.util
import linecache
import marshal
import os
import struct
import zipfile
import zipimport
from pathlib import Path

import pytest

import ctpy as ct
from ctpy.frontend.syntax.source import parse

SOURCE = """\
import os

def keep(f):
\treturn f

class Шифр:
\t@keep
\tdef шаг(self, x):
\t\ttext = '''
é'''
\t\treturn os.getcwd(), x
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files_as_people_save_them(module_from, encoding, newline):
    node = parse(module_from(SOURCE, "a b", encoding, newline).Шифр.шаг)
    assert (node.name, node.body[1].lineno, node.body[1].col_offset) == ("шаг", 11, 2)
    assert node.body[0].value.value == "\né"


def test_a_coding_cookie_is_obeyed(module_from):
    module = module_from("# coding: latin-1\ndef f(): return 'é'\n", encoding="latin-1")
    assert parse(module.f).body[0].value.value == "é"


def test_lambdas_on_one_line_are_told_apart():
    functions = [lambda: 1, lambda: 2, lambda: lambda: 3]
    found = [ast.unparse(parse(f)) for f in (*functions, functions[2]())]
    assert found == ["lambda: 1", "lambda: 2", "lambda: lambda: 3", "lambda: 3"]


def test_an_assert_that_pytest_rewrote_is_as_written():
    def f(x):
        assert x < 4

    assert ast.unparse(parse(f).body[0]) == "assert x < 4"


def test_a_cell_compiled_one_statement_at_a_time(monkeypatch):
    cell = "import os\ndef f():\n    return os.getcwd()\nawait f()\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (len(cell), None, cell.splitlines(True), ""))
    scope = {}
    exec(compile(ast.Module(ast.parse(cell).body[1:2], []), "<cell>", "exec"), scope)
    assert parse(scope["f"]).lineno == 2


@pytest.mark.parametrize("edited", ["def f(): return 2\n", "def f(): return True\n", "def f(:\n"])
def test_a_file_edited_after_loading_is_refused(module_from, tmp_path, edited):
    module = module_from("def f(): return 1\n")
    (tmp_path / "sample.py").write_text(edited)
    with pytest.raises(ct.UnsupportedError, match="has changed"):
        parse(module.f)


def test_a_file_edited_and_loaded_again_is_read_again(module_from):
    for value in (1, 22):
        assert parse(module_from(f"def f(): return {value}\n").f).body[0].value.value == value


def test_missing_source_is_refused():
    with pytest.raises(ct.UnsupportedError, match="cannot be found"):
        parse(eval("lambda: 1"))


def imported(spec):
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


LOOP = "def f(xs):\n    for x in xs:\n        if x > 1: continue\n        xs = -x\n    return xs\n"


@pytest.fixture
def from_another_release(tmp_path):
    """LOOP, imported from a valid `.pyc` whose code is not quite what this Python compiles."""
    path = tmp_path / "loop.py"
    path.write_text(LOOP)
    tree = ast.parse(LOOP)
    tree.body[0].body[0].body.append(ast.Pass(lineno=3, col_offset=0, end_lineno=3))
    code = compile(tree, str(path), "exec")
    assert code != compile(LOOP, str(path), "exec")
    os.utime(path, (1000, 1000))
    header = importlib.util.MAGIC_NUMBER + struct.pack("<III", 0, 1000, len(LOOP))
    cached = Path(importlib.util.cache_from_source(path))
    cached.parent.mkdir(parents=True)
    cached.write_bytes(header + marshal.dumps(code))
    module = imported(importlib.util.spec_from_file_location("loop", path))
    assert module.f.__code__ in code.co_consts
    return module.f, path


def test_bytecode_from_another_patch_release_has_its_source(from_another_release):
    function, _ = from_another_release
    assert ast.unparse(parse(function)) == ast.unparse(ast.parse(LOOP))


@pytest.mark.parametrize(
    ("old", "new", "seconds"),
    [
        ("continue", "break   ", 2000),
        ("> 1", "> 2", 1000),
        ("> 1", "< 1", 1000),
        ("-x", "~x", 1000),
    ],
)
def test_an_edit_is_refused_even_if_the_pyc_passes(from_another_release, old, new, seconds):
    function, path = from_another_release
    path.write_text(LOOP.replace(old, new))
    os.utime(path, (seconds, seconds))
    with pytest.raises(ct.UnsupportedError, match="has changed"):
        parse(function)


def test_a_form_feed_in_a_zip_does_not_end_a_line(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("paged.py", "\f\ndef f(): return 1\n")
    module = imported(zipimport.zipimporter(str(tmp_path / "app.zip")).find_spec("paged"))
    assert parse(module.f).lineno == 2
    assert linecache.getline(module.__file__, 2) == "def f(): return 1\n"


def test_pytests_assertion_pass_hook(tmp_path, python):
    test = "from ctpy.frontend.syntax.source import parse\n"
    test += "def test():\n    assert parse(test).lineno == 2\n"
    (tmp_path / "test_hooked.py").write_text(test)
    options = ("-o", "enable_assertion_pass_hook=true")
    run = python("-m", "pytest", *options, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    assert run.returncode == 0, run.stdout
