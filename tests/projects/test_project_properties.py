"""Seeded manifests in many layouts and saved forms: what is read, and what an edit leaves."""

import codecs
import random
import re

import pytest

from envsolve.formats.editing import edits
from envsolve.model.changes import PinChange, SettingChange, SourceChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source

INDEX = "https://wheels.example/whl/cu126"
NAMES = ["torch", "numpy", "cupy-cuda102", "tqdm", "scipy"]
KINDS = ["pip", "uv", "pdm", "poetry", "poetry2", "pixi"]
SEEDS = 40


def array(rng, items):
    if rng.random() < 0.4:
        return f"[{rng.choice([', ', ',', ' , ']).join(items)}{rng.choice(['', ',', ' '])}]"
    indent, last = rng.choice(["  ", "\t", ""]), rng.choice([",", ""])
    lines = [f"{indent}{item}{',' if n < len(items) else last}" for n, item in enumerate(items, 1)]
    lines = [line + rng.choice(["", "", f"  # note {n}, [x]"]) for n, line in enumerate(lines)]
    return "[\n" + "\n".join(lines) + ("\n]" if "#" in lines[-1] else rng.choice(["\n]", "]"]))


def entries(rng, table, names):
    form = rng.choice(["header", "header", "inline", "dotted"])
    parent, _, key = table.rpartition(".")
    values = {name: rng.choice(['">=1.0"', '{ version = ">=1.0" }', "{version='>=1.0'}"]) for name in names}
    if form == "inline" and parent:
        return f"[{parent}]\n{key} = {{ {', '.join(f'{name} = {value}' for name, value in values.items())} }}\n"
    if form == "dotted" and parent:
        return f"[{parent}]\n" + "".join(f"{key}.{name} = {value}\n" for name, value in values.items())
    last = rng.choice(
        [
            f"{names[-1]} = {values[names[-1]]}",
            f'[{table}.{names[-1]}]\nversion = ">=1.0"',
            f'{names[-1]}.version = ">=1.0"',
        ]
    )
    return f"[{table}]\n" + "".join(f"{name} = {values[name]}  # note on {name}\n" for name in names[:-1]) + last + "\n"


def manifest(rng, kind, names):
    quote = rng.choice("\"'")
    standard = f"[project]\nname = 'demo'\ndependencies = {array(rng, [f'{quote}{n}>=1.0{quote}' for n in names])}\n"
    sections = {
        "pip": [standard],
        "uv": [
            standard,
            rng.choice(["[tool.uv]\n", "[tool]\nuv.package = false\n", "[tool]\nuv = { package = false }\n"]),
        ],
        "pdm": [standard, "[tool.pdm.resolution]\n"],
        "poetry": [entries(rng, "tool.poetry.dependencies", names)],
        "poetry2": [standard, "[tool.poetry]\npackage-mode = false\n"],
        "pixi": ["[workspace]\nchannels = []\nplatforms = ['linux-64']\n", entries(rng, "pypi-dependencies", names)],
    }[kind] + ["# note at a table\n[other]\nkey = 1\n"]
    rng.shuffle(sections)
    return rng.choice(["", "\n"]).join(sections)


def saved(rng, text):
    text = (text.rstrip("\n") if rng.random() < 0.3 else text).replace("\n", rng.choice(["\n", "\r\n"]))
    return rng.choice([text.encode(), codecs.BOM_UTF8 + text.encode(), text.encode("utf-16")])


def random_changes(rng, pins, step):
    changes, expected = [], {}
    for pin in pins:
        new = rng.choice(
            [pin, None, pin._replace(constraint="==2.0"), pin._replace(name=f"{pin.name}-x", extras=("a",))]
        )
        changes += [PinChange(step, pin, new, f"reason {pin.name}")] * (new != pin)
        expected.update({new.name: new} if new else {})
    for name in ["added", "more"][: rng.randrange(not expected, 3)]:
        expected[name] = Pin(name, "pip", "<2")
        changes.append(PinChange(step, None, expected[name], "added"))
    if served := rng.sample(sorted(expected), rng.randint(0, len(expected))):
        changes.append(SourceChange(step, None, Source("extra-index", INDEX), "index", tuple(served)))
    changes += [SettingChange("python", "3.11", "python")] * rng.randrange(2)
    rng.shuffle(changes)
    return changes, {(str(pin), INDEX if name in served else "") for name, pin in expected.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_reading_an_edited_file_shows_the_changes(project, kind):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        names = rng.sample(NAMES, rng.randint(1, 5))
        data = saved(rng, manifest(rng, kind, names))
        demo = project(data, "pixi.toml" if kind == "pixi" else "pyproject.toml", "uv")
        before, variant = demo.spec.documents[demo.path], demo.variant()
        assert [str(pin) for pin in demo.pins()] == [f"{name}>=1.0" for name in names]
        assert edits(demo.spec, variant, []) == []
        assert edits(demo.spec, variant, [PinChange(0, pin, pin, "same") for pin in demo.pins()]) == []

        changes, expected = random_changes(rng, demo.pins(), len(variant.steps) - 1)
        text = demo.change(*changes)
        after = demo.spec.documents[demo.path]
        assert {(str(pin), pin.source) for pin in demo.variant().steps[-1].pins} == expected, (seed, text)
        assert not demo.spec.gaps
        assert re.findall(r"# note[^\r\n]*", text) == re.findall(r"# note[^\r\n]*", before.text), (seed, text)
        assert (after.bom, after.encoding) == (before.bom, before.encoding)
        assert set(re.findall(r"\r\n?|\n", text)) == {before.newline}


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_read_or_refused_in_one_line(project, kind):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        text = manifest(rng, kind, NAMES)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", '"', "[", "}", "=", "\n", ".", "1"]) + text[at + rng.randrange(4) :]
        try:
            assert project(text, "pixi.toml" if kind == "pixi" else "pyproject.toml").spec.variants
        except InputError as error:
            assert error.line and "\n" not in str(error)
