"""Cells under magics, and modules under %autoreload, in a real shell."""

import pytest

PROGRAM = """\
import os, pathlib, sys, time
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()

def cell(text):
    shell.run_cell(text, store_history=True).raise_error()

def save(text):
    save.time += 10
    pathlib.Path("edited.py").write_text(text)
    os.utime("edited.py", (save.time, save.time))

save.time = time.time()
cell("import ctpy as ct")
"""

MAGICS = """
for n, magic in enumerate(["%%time", "%%timeit -n1 -r1", "%%prun -q", "%%time\\n%%prun -q"]):
    cell(f'''{magic}
step = lambda x: x + {n}
@ct.jit
def f(x: ct.u8): return step(x)
assert f(1) == 1 + {n}''')
"""

AUTORELOAD = """
def module(helper="x", body="helper(x)", type="u8", top=""):
    save(f'''import ctpy as ct
{top}
def helper(x): return ({helper})
@ct.jit
def f(x: ct.{type}): return {body}
@ct.jit(frozen=True)
def g(x: ct.{type}): return {body}
''')

module()
cell("%load_ext autoreload\\n%autoreload 2")
cell("from edited import f, g\\nplain = f.with_options(spectre=False)")
cell("@ct.jit\\ndef caller(x: ct.u8): return f(x)")
cell("assert f(1) == g(1) == plain(1) == caller(1) == 1")
module(helper="x + 1", top="# moves every line\\n")
cell("assert f(1) == f.py_func(1) == 2")
module(helper="x + 1", body="2 * helper(x)", type="u16")
cell("assert f(300) == f.py_func(300) == g(300) == plain(300) == 602 and caller(1) == 4")
cell("assert not plain.report().speculative")
"""


@pytest.mark.parametrize("steps", [MAGICS, AUTORELOAD], ids=["magics", "autoreload"])
def test_session(steps, tmp_path, python):
    (tmp_path / "session.py").write_text(PROGRAM + steps)
    run = python("session.py", IPYTHONDIR=str(tmp_path / "ipython"))
    assert run.returncode == 0, run.stdout + run.stderr
