"""The notebooks, and ctpy's manners in a real Jupyter kernel."""

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from tests.support import ROOT, require

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def errors(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.ename for output in outputs if output.output_type == "error"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_with_its_output(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code)
    if any('"gcc"' in cell.source for cell in code):
        require("gcc")
    stored = errors(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert errors(notebook) == stored


@pytest.fixture(scope="module")
def kernel():
    manager, client = start_new_kernel()
    client.execute_interactive("import ctpy as ct", timeout=300)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(kernel):
    """Run a cell, and give the content of each kind of message that it sent."""
    manager, client = kernel

    def run(source, interrupt_on=None):
        sent = {}

        def hear(message):
            sent[message["msg_type"]] = message["content"]
            if message["msg_type"] == interrupt_on:
                manager.interrupt_kernel()

        client.execute_interactive(source, output_hook=hear, timeout=300, stop_on_error=False)
        return sent

    return run


def test_a_cell_run_again_takes_effect(cell):
    def result(source):
        return cell(source)["execute_result"]["data"]

    cell("K = 1\ndef step(x): return ct.rotl(x, K)")
    assert result("@ct.jit\ndef f(x: ct.u8): return step(x)\nf(1)")["text/plain"] == "2"
    assert result("K = 2\nf(1)")["text/plain"] == "4"
    assert result("def step(x): return x + K\nf(1)")["text/plain"] == "3"
    assert "In[" in result("f.report()")["text/html"]


def test_an_unchanged_cell_is_not_compiled_again_by_a_new_kernel(cell):
    source = "@ct.jit\ndef kept(x: ct.u8): return b'ctpy'[x & 3]\nassert kept(1) == ord('t')"
    assert "error" not in cell(source)
    manager, client = start_new_kernel()
    try:
        for each in (
            "import sys, ctpy as ct",
            source,
            "assert 'ctpy.pipeline' not in sys.modules",
            "assert '[x & 3]' in str(kept.report())",
            "assert kept.report().transforms[0].file == kept.__wrapped__.__code__.co_filename",
        ):
            assert client.execute_interactive(each, timeout=300)["content"]["status"] == "ok", each
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_an_error_is_only_its_message(cell):
    error = cell("@ct.jit\ndef f(key: ct.u8) -> ct.Public[ct.u8]:\n    return key\nf(1)")["error"]
    (shown,) = error["traceback"]
    assert error["ename"] == "LeakError" and "]:3    return key" in shown and "^^^" in shown


def test_a_long_compile_shows_progress_and_can_be_interrupted(cell):
    source = """
import time, unittest.mock
f = ct.jit(lambda: 7)
with unittest.mock.patch("ctpy.pipeline.build", lambda request: time.sleep(300)):
    f()
"""
    sent = cell(source, interrupt_on="display_data")
    assert "compiling lambda" in sent["display_data"]["data"]["text/plain"]
    assert sent["update_display_data"]["data"]["text/plain"] == ""
    assert sent["error"]["ename"] == "KeyboardInterrupt"
    assert cell("f()")["execute_result"]["data"]["text/plain"] == "7"
