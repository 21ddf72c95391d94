"""Text from a user's file stays text, and credentials stay hidden, in every format."""

import json
import re
import time
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import envsolve
from envsolve.report import markdown
from envsolve.report.style import hidden, plain

CONTROLS = "\x1b[2J\x9b\u202e\u200b"
COMMANDS = "##[error]a ##vso[task.complete]"
MARKUP = "<img src=x> [a](b) ``` | *c* @d"
NAME = "::warning::<img src=x>[a](b)\x1b\n::error::##[error]|requirements.txt"
FORMATS = ["text", "json", "sarif", "github", "markdown"]
VERBS = ["audit", "fix", "explain", "verify"]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HARMLESS = {"h3", "h4", "p", "ul", "li", "strong", "b", "code", "pre", "div", "span"}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        assert {name for name, _ in attrs} <= {"class", "style"}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(params=[CONTROLS, COMMANDS, MARKUP, "https://me:hunter2@x.example HF_TOKEN=hunter2"])
def hostile(request, project, launches):
    """Each verb's arguments, with the payload on every line that a report quotes."""
    text = request.param
    launches(text)
    spec = project(f"./{NAME}", f"::add-mask::{text}\ntorch==1.12.1  # {text}\n")
    log = project("bad.log", f"{text} CUDA error: device-side assert triggered\n")
    return {"audit": [spec], "fix": [spec, "--offline"], "explain": [log], "verify": []}


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_can_be_steered(run, hostile, format):
    for verb in VERBS:
        ran = run(f"{verb} --gpu a100 --format {format}", *hostile[verb])
        assert ran.status in (0, 1) and ran.out
        for line in (ran.out + ran.err).split("\n"):
            assert line.isprintable() and "hunter2" not in line
            assert not re.search(r"##\w*\[", line)
            if line.lstrip().startswith("::"):
                assert format == "github" and re.match(r"::(error|warning|notice) title=envsolve [a-z-]+[,:]", line)
        if format == "markdown":
            assert Page(MARKDOWN.render(ran.out)).tags <= HARMLESS
        if format == "sarif":
            for result in ran.json["runs"][0]["results"]:
                assert Page(MARKDOWN.render(result["message"]["markdown"])).tags <= HARMLESS
                assert "[a](b)" not in result["message"]["text"]


def test_no_drawing_can_be_steered(hostile):
    results = [
        envsolve.audit(NAME, gpu=["a100", "t4"]),
        envsolve.fix(NAME, gpu="a100", offline=True),
        envsolve.explain("bad.log"),
        envsolve.verify(gpu="a100"),
    ]
    for result in results:
        page = Page(result._repr_html_())
        assert page.tags <= HARMLESS and page.text.replace("\n", "").isprintable()
        assert "hunter2" not in page.text + repr(result) + json.dumps(result.to_json())


def test_json_keeps_the_value_of_what_it_escapes(run, project):
    assert run("audit --gpu t4 --format json", project(f"./{NAME}", "tqdm\n")).json["files"][0].endswith(NAME)


def test_the_fixed_file_keeps_its_credentials(run, project, tmp_path):
    project("Dockerfile", "FROM python:3.9\nENV HF_TOKEN=hunter2\nRUN pip install torch==1.12.1\n")
    assert " ENV HF_TOKEN=***\n" in run("fix Dockerfile --gpu a100 --offline --write").out
    assert "HF_TOKEN=hunter2" in (tmp_path / "Dockerfile").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "-i https://me:hunter2@x.example/simple",
        "--extra-index-url https://me:a/hunter2+0==@x.example/simple",
        "-i https://me:a@b#hunter2@x.example/simple",
        "RUN curl -fsS -u me:hunter2 https://x.example/a.whl",
        'RUN echo "machine x.example login me password hunter2" > ~/.netrc',
        "RUN poetry config http-basic.corp me hunter2",
        "RUN wandb login hunter2",
        "ENV INDEX_PASS=hunter2",
        '  token = "hunter2"',
        "RUN echo ghp_hunter2hunter2hunter2 | gh auth login",
        "ARG GITHUB_TOKEN=hunter2",
        "ENV HF_TOKEN hunter2",
        'ENV A=1 AWS_SECRET_ACCESS_KEY="a hunter2" B=2',
        "  WANDB_API_KEY: hunter2",
        'password = "hunter2"',
        "RUN hf login --token hunter2 && true",
        'RUN curl -H "Authorization: Bearer hunter2" x',
    ],
)
def test_credentials_are_hidden(line):
    assert "hunter2" not in hidden(line) and hidden(hidden(line)) == hidden(line)


@pytest.mark.parametrize(
    "line",
    [
        "tiktoken==0.5",
        "- asttokens=2.0",
        "- tiktoken=0.5",
        "git+https://x.example:8443/org/repo.git@v1.2",
        "ENV TOKENIZERS_PARALLELISM=false",
        "ENV HF_TOKEN=$HF_TOKEN",
        "pytorch::pytorch",
        "模型",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert plain(line) == line


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"`\\|*_[]()<>&!#~ a:@", "``", "<b>", "&lt;", "http://x", "[a](b)"])).map("".join))
def test_markdown_prose_renders_as_itself(text):
    def letters(text):
        return re.sub(r"[`\s]", "", text)

    page = Page(MARKDOWN.render(f"x {markdown.prose(text)}"))
    assert page.tags <= {"p", "code"} and letters(page.text) == letters(f"x{plain(text.strip())}")
    row = MARKDOWN.render(f"| a | b |\n|---|---|\n| {markdown._cell(text)} | end |")
    assert Page(row).tags <= HARMLESS - {"strong", "b"} and "<td>end</td>" in row


@pytest.mark.parametrize("unit", ["#", "`a", "TOKEN ", ":a", "ENV _KEY", '_KEY="', "\x1b"])
def test_long_lines_take_linear_time(unit):
    start = time.process_time()
    markdown.prose(unit * 50_000)
    assert time.process_time() - start < 2
