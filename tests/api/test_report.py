import html.parser
import io
import json
import threading

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Secret, progress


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
