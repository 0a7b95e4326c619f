"""A page's `python` blocks run in order, as one script. A fragment is fenced as `py` instead."""

import re

import pytest

from tests.support import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = {
    str(path.relative_to(ROOT)): blocks
    for path in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if (blocks := BLOCK.findall(path.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, python):
    (tmp_path / "examples.py").write_text("\n\n".join(PAGES[page]), encoding="utf-8")
    run = python("examples.py")
    assert run.returncode == 0, run.stderr
