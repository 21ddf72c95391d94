import os

import pytest

from envsolve.machines.config import Config, load
from envsolve.machines.target import TargetRequest
from envsolve.model.errors import InputError

EVERYTHING = """\
version = 1
gpu = ["a100", 4090]
driver = 535
platform = "linux-64"
python-version = "3.10"
machine = "nodes.json"
this-image = false
ignore = ["ptx-jit-only"]
fail-on = "warning"
allow-undecided = true
installer = "uv"
matrix = ["private.jsonl"]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_key_from_a_parent_directory(put, encoding):
    put("project/envsolve.toml", EVERYTHING.replace("\n", "\r\n").encode(encoding))
    assert load("project/src/deep") == Config(
        os.path.join("project", "envsolve.toml"),
        TargetRequest(("a100", "4090"), ("535",), "linux-64", "3.10", (os.path.join("project", "nodes.json"),), False),
        ("ptx-jit-only",),
        "warning",
        True,
        "uv",
        (os.path.join("project", "private.jsonl"),),
    )


@pytest.mark.parametrize(
    "text", ['[tool.envsolve]\ngpu = "t4"', '[tool]\nenvsolve = {gpu = "t4"}', 'tool."envsolve".gpu = "t4"']
)
def test_the_nearest_pyproject_with_a_table_wins(put, text):
    put("envsolve.toml", 'gpu = "a100"')
    put("a/pyproject.toml", text)
    put("a/b/pyproject.toml", '[project]\ndependencies = [\n"envsolve"]')
    put("a/b/c/pyproject.toml", "not TOML, and not ours [")
    assert load("a/b/c").target.gpus == ("t4",)


def test_envsolve_toml_outranks_the_pyproject_beside_it(put):
    put("envsolve.toml", 'gpu = "a100"')
    put("pyproject.toml", '[tool.envsolve]\ngpu = "t4"')
    assert load().target.gpus == ("a100",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\ngpus = "t4"', ":2: unknown key 'gpus'; did you mean gpu"),
        ("[zzz]", ":1: unknown key 'zzz'; the keys are"),
        ("python-version = 3.10", ":1: python-version must be a string; put it in quotes"),
        ("gpu = [true]", ":1: gpu must be a string or a list of strings"),
        ('allow-undecided = "yes"', ":1: allow-undecided must be true or false"),
        ('fail-on = "note"', ":1: fail-on must be one of error, warning"),
        ("future = 1\nversion = 2", ":2: format version 2 is newer"),
        ('version = "1"', ":1: version must be a whole number"),
        ("\n\ngpu = t4\n", ":3: not valid TOML"),
        ("gpu = " + "[" * 5000, ": (nested too deeply|not valid TOML)"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes(put, text, message):
    put("envsolve.toml", text)
    with pytest.raises(InputError, match=f"^envsolve.toml{message}"):
        load()


@pytest.mark.parametrize(
    "text",
    [
        "driver = 0x" + "f" * 5000,
        "version = 0x" + "f" * 5000,
        "driver = " + "9" * 5000,
        f'gpu = "{"a" * 10**6}"',
        f"{'k' * 10**6} = 1",
        "exclude = [" + '"a",' * 20000 + "]",
        'machine = "a\\u0000"',
    ],
    ids=lambda text: text[:12],
)
def test_a_monstrous_value_gives_a_short_message(put, text):
    put("envsolve.toml", text)
    with pytest.raises(InputError, match=r"^envsolve\.toml") as caught:
        load()
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("docs", ["docs/a.txt", "lib/docs/a.txt"]),
        ("/docs/", ["docs/a.txt"]),
        ("lib/*/a.txt", ["lib/docs/a.txt"]),
        ("**/a.txt", ["a.txt", "docs/a.txt", "lib/docs/a.txt"]),
        ("doc", []),
    ],
)
def test_globs_count_from_the_settings_folder(put, glob, matched):
    put("project/envsolve.toml", f'exclude = ["{glob}"]')
    settings = load("project")
    paths = ["a.txt", "docs/a.txt", "lib/docs/a.txt", "../docs/a.txt"]
    assert [path for path in paths if settings.excludes(f"project/{path}")] == matched
