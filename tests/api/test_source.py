import ast
import linecache

import pytest

import ctpy as ct
from ctpy.frontend.source import parse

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
