"""The forms that a log arrives in, its size, and what it reveals."""

import gzip
import html
import io
import json
import textwrap
import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envsolve.logs import diagnose, read_log
from envsolve.logs.signatures import catalogue
from envsolve.model.errors import InputError
from tests.logs.large_logs import ERROR, SHAPES, Repeated

LOG = """\
Traceback (most recent call last):
  File "setup.py", line 4, in <module>
RuntimeError: The detected CUDA version (11.8) mismatches the version that was used to compile
PyTorch (12.1). Please make sure to use the same CUDA versions.
"""
TOLD = "nvcc is from CUDA 11.8, but torch was built with CUDA 12.1"
PREFIXES = [
    "2021-12-22T14:40:04.5597947Z ",
    "[rank3]: ",
    "[2024-05-01 10:00:00,123] [rank0]: ",
    "#12 3.456 ",
    "(EngineCore_0 pid=41) ERROR 06-10 12:00:00 [core.py:515] ",
    "trainer-1  | ",
    "May  1 10:00:00 node7 job[12]: ",
    "> ",
    "E   ",
    "7: ",
    "│ ",
    "\x1b[1;31m",
    "^[[0m",
]


def read(data):
    return read_log(io.BytesIO(data if isinstance(data, bytes) else data.encode()), "run.log")


def shown(reading):
    span = reading.findings[0].span
    return reading.lines[span.line][span.start : span.end]


def pins(reading):
    return [str(pin) for step in reading.spec.variants[0].steps for pin in step.pins]


@pytest.mark.parametrize(
    "data",
    [
        *(textwrap.indent(LOG, prefix) for prefix in PREFIXES),
        *(LOG.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        LOG.replace("\n", "\r\n").encode("utf-16"),
        LOG.replace("\n", "\r"),
        b"\xff\xc3 \0" + LOG.encode(),
        " 10%|#\r 20%|##\r" + LOG,
    ],
)
def test_prefixes_and_encodings_change_neither_the_finding_nor_its_line(data):
    reading = read(data)
    [finding] = reading.findings
    assert (finding.message, finding.file, finding.line) == (TOLD, "run.log", 3)
    assert shown(reading).startswith("The detected CUDA version (11.8)")


@pytest.mark.parametrize(
    "text",
    [
        LOG.replace("\n", " "),
        LOG.replace("\n", ""),
        LOG.upper(),
        LOG.replace(" ", "\xa0"),
        LOG.replace("mismatches", "mism\natches"),
        textwrap.fill(LOG, 30),
        "\n".join(textwrap.wrap(LOG, 44, drop_whitespace=False, break_long_words=True)),
        json.dumps({"log": LOG}),
        html.escape(LOG).replace("(", "&#40;"),
    ],
)
def test_lost_and_added_line_breaks_and_escapes(text):
    assert [finding.message for finding in diagnose(text)] == [TOLD]


def test_a_name_that_a_terminal_broke_is_read_whole():
    line = "OSError: " + "x " * 32 + "libcudnn_ops.so.9: cannot open shared object file: No such file or directory"
    assert "libcudnn_ops.so.9," in diagnose(line[:80] + "\n" + line[80:])[0].message


def test_a_long_line_is_clipped_around_the_message():
    reading = read("word " * 5000 + ERROR.strip() + " word" * 5000)
    assert len(reading.lines[1]) < 250
    assert shown(reading) == "no kernel image is available"


def test_two_messages_far_apart_on_one_line_are_both_shown():
    reading = read("CUDA out of memory" + " word" * 500 + " Torch not compiled with CUDA enabled")
    texts = [reading.lines[1][finding.span.start : finding.span.end] for finding in reading.findings]
    assert texts == ["CUDA out of memory", "Torch not compiled with CUDA enabled"]


def test_credentials_and_control_characters_stay_out():
    reading = read("https://me:hunter2@index.example \x07\u202e No matching distribution found for torch==9")
    assert reading.lines == {1: "https://***@index.example No matching distribution found for torch==9"}


def test_a_compressed_log_is_refused_with_the_way_out():
    with pytest.raises(InputError, match=r"run\.log: a compressed file.*zcat"):
        read(gzip.compress(LOG.encode()))


@pytest.mark.parametrize("shift", [-750, -710, -30, 0])
def test_a_message_at_the_edge_of_a_chunk_is_counted_once_and_on_its_line(shift):
    before = "." * ((2**20 + shift) % 10) + "step 1 ok\n" * ((2**20 + shift) // 10)
    first = read(before + ERROR + "step 1 ok\n" * 30000).findings[0]
    assert first.line == before.count("\n") + 1
    assert "times" not in first.message


def test_a_large_log_is_counted_exactly_and_its_clues_are_kept():
    filler = "step 1 ok\n" * 60000
    clue = "Tesla K40m with CUDA capability sm_35\nThe install supports CUDA capabilities sm_37 sm_70.\n"
    [finding] = read(filler + clue + filler + ERROR * 30000 + filler).findings
    assert (finding.code, finding.line) == ("arch-dropped", 120003)
    assert "(30,000 times in the log)" in finding.message


def test_a_known_message_is_found_among_many_harmless_ones_of_its_wording():
    missing = "ImportError: {}: cannot open shared object file\n".format
    filler = missing("libGL.so.1") * 3000
    assert read(filler + missing("libcudnn.so.8") + filler).findings[0].code == "cudnn-mismatch"


def test_a_message_is_found_late_in_a_log_that_has_its_words_throughout():
    filler = "cuda is available, no error found, 3 out of 8 files use memory, driver version not compiled\n" * 40000
    reading = read(filler + "CUDA out of memory\n" + filler[:200_000])
    assert [(finding.code, finding.line) for finding in reading.findings] == [("not-environment", 40001)]


@pytest.mark.parametrize("shape", SHAPES)
def test_logs_of_any_shape_are_read_in_bounded_time(shape):
    started = time.process_time()
    assert read_log(Repeated(shape, 2 * 10**6), "run.log").findings
    assert time.process_time() - started < 5


def test_memory_does_not_grow_with_the_log():
    stream = Repeated("one-word", 40 * 10**6)
    tracemalloc.start()
    read_log(stream, "run.log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 10**6


@pytest.mark.parametrize(
    "unit", ["Because a depends on ", "Assertion `", "requires", "a.cu(1): error: ", "File a/", "a-"]
)
def test_half_a_message_repeated_does_not_make_a_pattern_backtrack(unit):
    started = time.process_time()
    read("unsatisfiable failed which is incompatible .whl site-packages " + ERROR + unit * (100_000 // len(unit)))
    assert time.process_time() - started < 5


FRAGMENTS = [part for each in catalogue().signatures.values() for one in each.templates for part in one.literals]


@settings(max_examples=80, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(["\n", "0", "8.6", "99999"]) | st.text(max_size=5)))
def test_any_text_gives_spans_that_lie_within_their_lines(parts):
    reading = read(" " + "".join(parts))
    for finding in reading.findings:
        assert 0 <= finding.span.start <= finding.span.end <= len(reading.lines[finding.line])


def test_a_pasted_report_becomes_the_spec_with_the_logs_line_numbers():
    reading = read(
        f"{ERROR}\nPyTorch version: 1.12.1+cu102\nIs debug build: False\nCUDA used to build PyTorch: 10.2\n"
        "GPU models and configuration: GPU 0: NVIDIA A100-SXM4-40GB\nNvidia driver version: 535.104.05\n"
    )
    assert pins(reading) == ["torch==1.12.1+cu102"]
    assert reading.spec.variants[0].steps[0].pins[0].span.line == 3
    assert (reading.gpus, reading.driver) == (("NVIDIA A100-SXM4-40GB",), "535.104.05")
    assert [finding.code for finding in reading.findings] == ["arch-too-new"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Downloading torch-2.1.1%2Bcu118-cp311-cp311-linux_x86_64.whl (2 GB)", ["torch==2.1.1+cu118"]),
        ("Successfully installed six-1.16.0 cupy-cuda12x-13.3.0 torch-2.4.1", ["cupy-cuda12x==13.3.0", "torch==2.4.1"]),
        ("xFormers was built for:\nPyTorch 2.7.1+cu126 with CUDA 1208 (you have 2.8.0+cu128)", ["torch==2.8.0+cu128"]),
        ("INFO vLLM API server version 0.9.1\n", ["vllm==0.9.1"]),
    ],
)
def test_versions_in_wheel_names_and_banners_become_a_partial_spec(text, expected):
    reading = read(text)
    assert pins(reading) == expected
    assert "partial" in reading.spec.variants[0].steps[0].options


def test_an_image_banner_names_the_image():
    reading = read("=============\n== PyTorch ==\n=============\n\nNVIDIA Release 21.12 (build 1)\n")
    assert reading.spec.variants[0].image.value == "nvcr.io/nvidia/pytorch:21.12-py3"


@pytest.mark.parametrize("text", [ERROR, "I have torch 2.1.0", "No matching distribution found for torch==2.1.0+cu118"])
def test_no_spec_is_made_from_too_little(text):
    assert read(text).spec is None


def test_the_gpu_that_failed_is_told_from_others_that_a_thread_names():
    assert read("fine on a Tesla T4, not on an H100; see a.py#L40").gpus == ("NVIDIA H100",)
    assert read("tried a Tesla T4 and an H100").gpus == ("Tesla T4", "NVIDIA H100")
    assert read("I also own a Tesla T4. H100 with CUDA capability sm_90").gpus == ("NVIDIA H100",)
    assert read("Graphics Device with CUDA capability sm_86").gpus == ("sm_86",)
