"""Files as people save them: with comments, titles, prompts and blank lines, or holding something else entirely."""

import codecs
import json
import random
from pathlib import Path

import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.model.errors import InputError
from envsolve.model.text import Document, decode

ROOT = Path(__file__).parents[2]
ROWS = [("numpy", "1.26.4"), ("pip", "24.2"), ("torch", "2.4.1")]
WRITTEN = {
    "pip-list.txt": "Package Version\n------- -------\n" + "".join(f"{n:<8}{v}\n" for n, v in ROWS),
    "pip-list-v.txt": "Package Version Location Installer\n------- ------- -------- ---------\n"
    + "".join(f"{n:<8}{v:<8}/opt/my env/lib pip\n" for n, v in ROWS),
    "pip-list.json": json.dumps([{"name": n, "version": v} for n, v in ROWS]) + "\n",
    "ranges.txt": "numpy==1.26.4\ncython==3.0.10\nsix==1.16.0\ntorch>=2.2,<2.5\n",
    "Pipfile": '[packages]\ntorch = "==2.4.1"\n',
    "setup.cfg": "[options]\ninstall_requires =\n    numpy==1.26.4\n    torch>=2.2,<2.5\n",
    "setup.py": 'from setuptools import setup\nsetup(install_requires=[\n    "torch==2.4.1",\n])\n',
    "train.py": '# /// script\n# dependencies = ["torch==2.4.1"]\n# ///\nimport torch\n',
}
SPECS = ("Dockerfile", "requirements*.txt", "environment*.yml", "*.toml")
STORED = sorted(path for top in ("examples", "tests/cases") for name in SPECS for path in (ROOT / top).rglob(name))
SAMPLES = {**WRITTEN, **{str(path): path.read_text(encoding="utf-8") for path in STORED}}
WORDS = ["used to build the extension", "from pip freeze", "see conda list", "FROM scratch", "dependencies: torch 2.1"]
TITLES = ["Training image", "My environment:", "Requirements", "Environment for the paper\n=========", "1. Install"]
PROMPTS = ["$ cat {}", "(train) user@host:~/app$ cat {}", "[me@node1 app]$ pip freeze", "PS C:\\app> type {}"]


def spec_of(name, text):
    return read(name, Context({name: Document(name, text)}))


def stack(spec):
    """All that a verdict rests on. Words of a title may pass for packages, but for none that bears on a GPU."""
    matrix = Context().matrix
    return [
        (
            variant.image and variant.image.value,
            [
                (str(pin), pin.marker)
                for step in variant.steps
                for pin in step.pins
                if matrix.role(pin.name, pin.ecosystem)
            ],
            [source.address for step in variant.steps for source in step.sources],
        )
        for variant in spec.variants
    ]


def with_comments(rng, text, name):
    lines = text.splitlines()
    trailing = "Dockerfile" not in name and not name.endswith(("list.txt", "-v.txt", ".json", "train.py"))
    for number in rng.sample(range(len(lines)), min(2, len(lines))) if trailing else ():
        lines[number] += f"  # {rng.choice(WORDS)}" * ("#" not in lines[number] and "\\" not in lines[number])
    return "\n".join([f"# {rng.choice(WORDS)}", *lines, f"# {rng.choice(WORDS)}", ""])


def with_blank_lines(rng, text, name):
    spaced = "".join(line + "\n" * rng.randrange(2) for line in text.splitlines(keepends=True))
    return "\n \n" + (text if name == "train.py" else spaced) + "\n\n"


def with_title(rng, text, name):
    return f"{rng.choice(TITLES)}\n{text}"


def with_prompts(rng, text, name):
    prompt = rng.choice(PROMPTS)
    return f"{prompt.format(Path(name).name)}\n{text}\n{prompt.partition(' cat')[0] if 'cat' in prompt else ''}"


@pytest.mark.parametrize("decorate", [with_comments, with_blank_lines, with_title, with_prompts])
def test_a_decorated_file_reads_the_same_or_is_refused(decorate):
    refused = []
    for number, (name, text) in enumerate(SAMPLES.items()):
        expected = stack(spec_of(name, text))
        for seed in range(6 if name in WRITTEN else 1):
            changed = decorate(random.Random(f"{number} {seed}"), text, name)
            try:
                assert stack(spec_of(name, changed)) == expected, changed
            except InputError as error:
                refused.append(str(error))
    assert len(SAMPLES) > 50
    assert not refused or decorate in (with_title, with_prompts), refused
    assert len(refused) < len(SAMPLES) * 0.8


@pytest.mark.parametrize("name", [name for name in WRITTEN if name.startswith("pip-list")])
def test_each_form_of_pip_list(name):
    (step,) = spec_of(name, WRITTEN[name]).variants[0].steps
    assert (step.resolved, [(pin.name, pin.exact) for pin in step.pins]) == (True, ROWS)


def test_conda_list_as_json():
    records = [
        {"name": "pytorch", "version": "2.1.0", "build_string": "py3.10_cuda12.1_0", "channel": "pytorch"},
        {"name": "Timm", "version": "0.9.2", "build_string": "pypi_0", "channel": "pypi"},
    ]
    steps = spec_of("packages", json.dumps(records, indent=2)).variants[0].steps
    assert [str(pin) for step in steps for pin in step.pins] == [
        "pytorch::pytorch=2.1.0=py3.10_cuda12.1_0",
        "timm==0.9.2",
    ]


@pytest.mark.parametrize("prompt", PROMPTS)
def test_an_export_under_its_prompt(prompt):
    text = prompt + "\nname: a\nchannels:\n  - conda-forge\ndependencies:\n  - pytorch=2.4.1=cuda120_0\n(a) me@box:~$ "
    spec = spec_of("export.txt", text)
    assert (spec.format, stack(spec)) == ("environment", [(None, [("pytorch=2.4.1=cuda120_0", "")], ["conda-forge"])])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<!DOCTYPE html>\n<title>\nLogin\n</title>\n", "a web page"),
        ("<head>\n<title>\nLogin\n</title>\n", "nothing in the file was understood"),
        ("version https://git-lfs.example/spec/v1\noid sha256:4d7a\nsize 120\n", "nothing in the file was understood"),
        ("torch 2.4.1 or newer\n", "requirements.txt:1: nothing in the file was understood: expected a version"),
        ('{"message": "Not Found"}', "not a spec"),
        (WRITTEN["pip-list.json"][:-20], "broken or cut short"),
    ],
)
def test_a_file_of_which_nothing_was_understood_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        spec_of("requirements.txt", text)


def test_a_requirement_beside_a_listing_is_not_taken_for_prose():
    spec = spec_of("issue.txt", WRITTEN["pip-list.txt"] + "\nand I then ask for\n\ncupy>=13\n")
    assert [(gap.kind, gap.span.line) for gap in spec.gaps] == [("unreadable", 9)]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_each_unicode_encoding_is_written_back_as_it_was(encoding, mark):
    data = f"{mark}torch  # né\r\n".encode(encoding)
    assert (decode("a", data).text, decode("a", data).encode()) == ("torch  # né\r\n", data)


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_a_legacy_code_page_is_written_back_as_it_was(start):
    data = start + "dependencies:\n  - pytorch  # né, 训练\n".encode("gbk")
    spec = read("a", Context({"a": decode("a", data)}))
    assert (stack(spec)[0][1], spec.documents["a"].encode()) == ([("pytorch", "")], data)
