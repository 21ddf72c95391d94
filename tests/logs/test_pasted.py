"""A log gives the same answer however much of a bug report stands around it."""

import json
import textwrap
from pathlib import Path

import pytest

import envsolve
from envsolve.logs import diagnose
from envsolve.logs.page import LogPage
from envsolve.logs.sightings import matches
from tests.logs.test_causes import LOGS, NO_KERNEL

CASES = sorted(Path(__file__).parent.parent.glob("cases/*/error.log"))
TEXTS = [
    *(path.read_text() for path in CASES if json.loads(path.with_name("case.json").read_text()).get("log_causes")),
    *(text for texts in LOGS.values() for text in texts if text.count("\n") > 1),
]
PROSE = (
    "Hello, I followed the README and the training stops after a few seconds.\n"
    "At first I thought it was CUDA out of memory, but the card is empty. It works fine on my old GTX 1080.\n"
)


def pastes(text):
    """The log under each of its own messages as a title, within prose, quoted, and repeated."""
    text = text.rstrip("\n") + "\n"
    page = LogPage([(1, text.encode())])
    said = {page.text[each.match.start : each.match.end].replace("\n", " ") for each in matches(page)}
    last = text.splitlines()[-1]
    for message in said:
        yield f"# {message} when training\n\n{text}"
        yield f"{text}\nI have the same problem: {message}. Any idea?\n"
    yield f"{last}\n\n{text}"
    yield f"{last}\n{text}"
    yield f"{PROSE}\n```\n{text}```\n\nThanks!\n"
    yield textwrap.indent(text, "> ") + "\nDid you solve it?\n"
    yield f"{text}\n> {last}\n\nSame here.\n"
    yield text * 3


def answer(text):
    return [finding.code for finding in diagnose(text)[:1]]


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text[-40:])
def test_titles_prose_quoting_and_repetition_leave_the_answer_unchanged(text):
    expected = answer(text)
    assert expected
    assert [paste for paste in pastes(text) if answer(paste) != expected] == []


def test_the_finding_points_at_the_traceback_and_not_at_the_title():
    traceback = 'Traceback:\n  File "/project/roi.py", line 2, in forward\n    _C.roi_forward(x)\n'
    first = diagnose(f"{NO_KERNEL}\n{traceback}{NO_KERNEL}")[0]
    assert (first.code, first.line) == ("prebuilt-extension", 6)


def test_an_error_that_only_a_sentence_names_is_still_explained():
    assert answer("Hi, I get CUDA out of memory on the second step.") == ["not-environment"]


def test_the_declared_gpu_counts_when_the_log_names_none():
    assert envsolve.explain(text=NO_KERNEL, gpu="k80").findings[0].code == "arch-dropped"
