"""Seeded properties of the reader and the editor over generated Dockerfiles."""

import random
import re
import time
from contextlib import suppress

import pytest
import tree_sitter
import tree_sitter_containerfile

from envsolve.formats.context import Context, decode
from envsolve.formats.dockerfile import read as dockerfile
from envsolve.formats.dockerfile.instructions import instructions
from envsolve.formats.editing import edits
from envsolve.formats.splice import apply
from envsolve.model.changes import PinChange, SettingChange, SourceChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source
from envsolve.model.text import Document

SEEDS = range(60)
CONSTRAINTS = ["", "==1.2", "==2.0.1+cu118", ">=1,<3", "<2", "==1.*"]
SAVED = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "lower case": lambda text: re.sub(r"(?m)^(FROM|RUN|ARG|ENV)", lambda match: match[0].lower(), text).encode(),
    "tabs": lambda text: text.replace("  ", "\t").replace("RUN ", "RUN\t").encode(),
    "trailing spaces": lambda text: re.sub(r"(?s)(<<EOF.*?\nEOF)?\n", r"\1 \n", text).encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}


def generate(rng):
    """A Dockerfile in a random style, and the requirements of each of its steps."""
    lines, expected = ["# Ünïcode", "ARG TAG=3.9", "FROM python:${TAG}-slim"], []
    for step in range(rng.randint(1, 4)):
        wanted = [f"p{step}x{number}{rng.choice(CONSTRAINTS)}" for number in range(rng.randint(1, 4))]
        expected.append(wanted)
        form = rng.choice(["shell", "shell", "json", "heredoc", "nested"])
        if form == "json":
            lines.append("RUN [" + ", ".join(f'"{word}"' for word in ["pip", "install", *wanted]) + "]")
            continue
        words = []
        for text in wanted:
            quote = "'" if form == "nested" else rng.choice(["'", '"'] + [""] * (not re.search("[<>]", text)))
            if form != "nested" and quote != "'" and "==" in text and rng.random() < 0.5:
                name, version = text.split("==")
                lines.append(rng.choice(["ARG {}={}", 'ENV {}="{}"', "ENV {} {}"]).format(name.upper(), version))
                text = f"{name}==${{{name.upper()}}}"
            words.append(quote + text + quote)
        gaps = [" ", " \\\n  "] + [" \\\n  # a comment\n  "] * (form != "heredoc")
        command = "pip install -q" + "".join(rng.choice(gaps) + word for word in words)
        command = rng.choice(["", "cd /a && "]) + command + rng.choice(["", " && ls", " > log"])
        lines.append(
            {"shell": "RUN {}", "heredoc": "RUN <<EOF\n{}\nEOF", "nested": 'RUN sh -c "{}"'}[form].format(command)
        )
    return "\n".join(lines) + "\n", expected


def read(document):
    return dockerfile.read(document, Context(build_context="."))


def requirements(spec):
    return [[str(pin) for pin in step.pins] for step in spec.variants[0].steps]


@pytest.mark.parametrize("form", SAVED)
def test_any_saved_form_reads_alike_and_edits_read_back(form):
    for seed in SEEDS:
        rng = random.Random(seed)
        text, expected = generate(rng)
        document = decode("Dockerfile", SAVED[form](text))
        spec = read(document)
        assert (requirements(spec), spec.gaps) == (expected, ()), seed

        variant, changes, wanted = spec.variants[0], [SettingChange("python", "3.12", "why")], []
        for number, step in enumerate(variant.steps):
            new = [rng.choice([pin, None, pin._replace(constraint=rng.choice(CONSTRAINTS))]) for pin in step.pins]
            changes += [PinChange(number, a, b, "why") for a, b in zip(step.pins, new, strict=True) if a != b]
            if rng.random() < 0.5:
                new.append(Pin("numpy", "pip", "<2"))
                changes.append(PinChange(number, None, new[-1], "why"))
                changes.append(SourceChange(number, None, Source("index", "https://a.example/?a&b"), "why"))
            wanted += [[str(pin) for pin in new if pin]] * any(new)
        assert edits(spec, variant, []) == []
        result = apply(spec.documents, edits(spec, variant, changes))["Dockerfile"]
        again = read(result)
        assert (requirements(again), again.gaps) == (wanted, ()), seed
        assert again.variants[0].image.value == "python:3.12-slim"
        for step in again.variants[0].steps:
            assert [source.address for source in step.sources] == ["https://a.example/?a&b"] * (
                step.pins[-1].name == "numpy"
            )
        assert (result.bom, result.encoding) == (document.bom, document.encoding)
        assert set(re.findall(r"\r?\n", result.text)) == {document.newline}


def test_instructions_agree_with_the_containerfile_grammar():
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_containerfile.language()))
    for seed in SEEDS:
        text = generate(random.Random(seed))[0].replace("Ünïcode", "ASCII")
        nodes = [node for node in parser.parse(text.encode()).root_node.children if node.type.endswith("_instruction")]
        theirs = [(node.children[0].type, node.start_byte) for node in nodes]
        assert [(each.keyword, each.start) for each in instructions(Document("Dockerfile", text))] == theirs, seed


def test_damaged_files_are_read_or_refused_and_spans_stay_inside():
    noise = [*"\"'`$\\<>{}()[]#=&|;\n ", "${", "$(", "<<EOF", "\nFROM ", "\nCOPY ", " -r ", "conda ", "if ", "-c "]
    for seed in range(400):
        rng = random.Random(seed)
        text = generate(rng)[0]
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(noise) + text[at + rng.randint(0, 3) :]
        with suppress(InputError):
            spec = read(Document("Dockerfile", text))
            places = [each.span for variant in spec.variants for step in variant.steps for each in (step, *step.pins)]
            assert all(0 <= span.start <= span.end <= len(text) for span in places + [gap.span for gap in spec.gaps])


@pytest.mark.parametrize(
    ("head", "line"),
    [("", "RUN pip install p{}==1\n"), ("RUN pip install ", "p{}==1 \\\n"), ("RUN :", " && pip install p{}")],
)
def test_time_grows_with_the_input(head, line):
    def seconds(count):
        document = Document("Dockerfile", f"FROM python:3.9\n{head}" + "".join(map(line.format, range(count))))
        start = time.process_time()
        assert sum(map(len, requirements(read(document)))) == count
        return time.process_time() - start

    assert min(seconds(2000) for _ in range(2)) < 30 * min(seconds(200) for _ in range(2))
