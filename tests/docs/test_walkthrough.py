"""The output in docs/architecture.md is the compiler's. `python -m` on this module rewrites it."""

import re
import runpy
import tempfile
from pathlib import Path

from ctpy.ir.printer import format_function
from tests.support import ROOT
from tests.support.interpret import transformed

PAGE = ROOT / "docs/architecture.md"
STAGE = re.compile(r"^```text (\w+)\n.*?^```$", re.MULTILINE | re.DOTALL)


def outputs(page, folder):
    path = Path(folder, "tally.py")
    path.write_text(re.search(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)[1])
    tally, found = runpy.run_path(str(path))["tally"], {}
    transformed(
        tally, "baseline", observer=lambda name, ir: found.update({name: format_function(ir)})
    )
    listing = re.findall(r"^ +[0-9a-f]+  (.*\n)", tally.inspect_asm() + "\n", re.MULTILINE)
    found["assembly"] = re.sub(r"jmp +0x\w+", "jmp     exit", "".join(listing[1:]))
    return {name: re.sub(r"^ *#.*\n", "", text, flags=re.MULTILINE) for name, text in found.items()}


def current(page, folder):
    found = outputs(page, folder)
    return STAGE.sub(lambda stage: f"```text {stage[1]}\n{found[stage[1]]}```", page)


def test_each_stage_is_shown_as_it_is(tmp_path):
    page = PAGE.read_text(encoding="utf-8")
    assert len(STAGE.findall(page)) == 5
    assert page == current(page, tmp_path), f"run python -m {__name__}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        PAGE.write_text(current(PAGE.read_text(encoding="utf-8"), temporary), encoding="utf-8")
