import html.parser
import io
import json
import os
import re
import shutil
import subprocess
import threading

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret, progress, u8
from ctpy.primitives import mlkem
from ctpy.runtime import names


@ct.jit
def equal(a: Secret[Bytes[4]], b: Secret[Bytes[4]]) -> bool:
    for i in range(4):
        if a[i] != b[i]:  # <script>é</script>
            return False
    return True


@ct.jit
def opened(a: Secret[Bytes[4]], b: Public[Bytes[4]]) -> Public[bool]:
    return ct.declassify(equal(a, b))


BRANCH = equal.__wrapped__.__code__.co_firstlineno + 3
RELEASE = opened.__wrapped__.__code__.co_firstlineno + 2


def test_it_lists_transforms_and_releases_by_line():
    report = opened.report()
    assert report.constant_time and report.speculative and report.isolation in ("mpk", "wipe")
    assert BRANCH in [note.line for note in report.transforms]
    assert [(note.kind, note.line) for note in report.releases] == [("declassify", RELEASE)]
    as_json = json.loads(report.to_json())
    assert [note["line"] for note in as_json["releases"]] == [RELEASE]
    assert as_json["instructions"] == report.instructions > 0


def test_it_claims_no_more_than_was_asked_for():
    report = equal.with_options(spectre=False, isolation="none").report()
    assert (report.constant_time, report.speculative, report.isolation) == (True, False, "none")
    assert "not verified" in str(report)


def test_text_has_colour_only_on_a_terminal():
    report = equal.report()
    assert f"{BRANCH} |         if a[i] != b[i]:" in str(report)
    assert "\x1b" not in str(report)
    assert "\x1b[1;35m" in report.to_text(colour=True)


def test_source_stays_text_in_html():
    tags, text = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
    parser.feed(equal.report()._repr_html_())
    assert "script" not in tags
    assert "if a[i] != b[i]:  # <script>é</script>" in "".join(text)


SBOX = bytes(range(255, -1, -1))
P = 2**127 - 1


@ct.jit
def mixed(a_rather_long_name: Range[2**100], another_long_name: Bytes[2], n: Public[u8], bit: bool):
    # a $2b$12$ hash
    square = a_rather_long_name * a_rather_long_name % P
    if ct.declassify(bit and another_long_name[0] == 0):
        return 0
    for i in range(2):
        if bit:
            break
        square = (square * 3 + SBOX[another_long_name[i]]) % P
    if not bit:
        return square
    return n


def lines_of(report):
    """Each line's code, with the parts that are marked as secret and the notes under it."""
    found = {}
    for row in report.to_text(colour=True).splitlines():
        margin, _, rest = re.sub(r"\x1b\[[\d;]*m", "", row).partition(" | ")
        if margin.strip().isdigit():
            notes = []
            found[rest.strip()] = re.findall(r"\x1b\[1;35m(.*?)\x1b", row), notes
        elif rest:
            notes.append(rest.strip(" ^"))
    return found


def test_it_marks_secrets_and_nothing_that_only_a_secret_leads_to():
    lines = lines_of(mixed.report()) | lines_of(equal.report())
    assert lines["if bit:"][0] == ["bit"]
    assert lines["return n"][0] == lines["return True"][0] == []


def test_an_early_exit_has_a_note_only_if_a_secret_decides_it():
    lines = lines_of(mixed.report())
    assert "does not return early" in lines["return square"][1][0]
    assert "does not end the loop" in lines["break"][1][0]
    assert lines["return 0"][1] == lines["return n"][1] == []


def test_an_early_exit_from_a_secret_case_has_a_note():
    @ct.jit
    def classify(kind: Public[u8], byte: u8) -> u8:
        match kind:
            case 0:
                return 10
            case 1 if byte > 9:
                return 11
        match byte:
            case 1 | 2:
                return 12
            case _:
                return 13

    lines = lines_of(classify.report())
    noted = [n for n in range(10, 14) if "not return early" in str(lines[f"return {n}"][1])]
    assert noted == [11, 12, 13]


def test_the_key_explains_each_kind_of_note():
    report = mixed.report()
    key = report.to_text().partition("\nkey\n")[2]
    assert all(f"  {note.kind}  " in key for note in report.transforms)
    assert "canonical" not in report.to_text()


def test_costs_add_up_and_are_shown_under_their_lines():
    report = mixed.report(costs=True)
    assert sum(cost.instructions for cost in report.costs) == report.instructions
    assert sum(cost.scans for cost in report.costs) == 2
    (notes,) = (notes for code, (_, notes) in lines_of(report).items() if "name * a" in code)
    assert "`a_rather_long_name * a_rather_long_name` has 200 bits" in notes[-1]
    assert len(json.loads(report.to_json())["costs"]) == len(report.costs)
    assert mixed.report().costs == []


def test_a_function_made_by_another_has_the_name_that_users_know():
    @ct.jit
    def inner() -> bool:
        return True

    assert inner.with_options(spectre=False).report().name == "inner"
    assert names.known_as(mlkem.MLKEM768.decaps) == "MLKEM768.decaps"
    assert repr(mlkem.MLKEM768.decaps) == "<ctpy function MLKEM768.decaps>"


PAGE = """<!doctype html><meta charset="utf-8">
<div style="width:600px">{report}{listing}</div><div style="width:1280px">{report}</div>
<script>
const inView = e => e.scrollWidth <= e.clientWidth;
const texts = document.createTreeWalker(document.body.firstElementChild, NodeFilter.SHOW_TEXT);
let outsidePre = 0;
while (texts.nextNode()) outsidePre += !texts.currentNode.parentElement.closest("pre");
document.body.textContent = "measured " + JSON.stringify({{
    cutOff: [...document.querySelectorAll(".ctpy-report pre")].filter(e => !inView(e)).length,
    outsidePre,
    listing: document.querySelector("body > div > pre").offsetHeight,
}});
</script>"""


def test_in_a_browser_nothing_is_out_of_view_or_open_to_mathjax(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    page = PAGE.format(report=mixed.report().to_html(), listing=equal.inspect_asm()._repr_html_())
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [browser, *flags, (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    measured = json.loads(re.search(r"measured (\{.*\})", shown)[1])
    assert measured["cutOff"] == measured["outsidePre"] == 0
    assert measured["listing"] < 600


def test_listings_show_the_program():
    assembly = equal.inspect_asm()
    assert f"; test_report.py:{BRANCH}  if a[i] != b[i]:" in assembly
    assert "lfence" in assembly
    assert "define " in equal.inspect_llvm()
    assert repr(equal.inspect_ir()) == equal.inspect_ir() != ""


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, terminal):
    stream, drawn = io.StringIO(), threading.Event()
    stream.isatty, stream.flush = lambda: terminal, drawn.set
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    with progress.showing("compiling f"):
        assert drawn.wait(60 if terminal else 0.05) == terminal
    if terminal:
        assert "ctpy: compiling f" in stream.getvalue()
        assert stream.getvalue().endswith("\r\x1b[K")
