"""Seeded properties of reading, editing and reading again, over generated files in every saved form."""

import codecs
import random
import re
from collections import Counter

import pytest

from envsolve.formats import read
from envsolve.formats.context import Context, decode
from envsolve.formats.editing import edits
from envsolve.formats.splice import apply
from envsolve.model.changes import PinChange, SourceChange
from envsolve.model.spec import Pin, Source

SEEDS = 40
PIP = ["{}", "{}==1.2.3", "{} >= 1.0, < 2", "{}[gpu]==2.0+cu118", "{}~=1.4 ; python_version < '3.9'"]
CONDA = ["{}", "{}=1.2", "{}==1.2.3", "{} >= 1.0, < 2", "{} 1.2 h0_0", "chan::{}=1.2.3=py38_0", "{}=1.*=*cuda*"]
CONSTRAINTS = {"pip": ["", "==9.1+cu126", ">=3,<4"], "conda": ["", "9.1.*", "==9.1.0", ">=3,<4"]}
FORMS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "capitals": lambda text: re.sub(r"pkg|cu118|dependencies|channels|chan\b", lambda m: m[0].upper(), text).encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
}


def entries(chance, forms, prefix, least=0):
    return [chance.choice(forms).format(f"pkg-{prefix}{n}") for n in range(chance.randint(least, 4))]


def commented(chance, lines):
    return "".join(line + chance.choice(["", "", "  # né", "\n", "\n# note"]) + "\n" for line in lines)


def requirements(chance):
    lines = entries(chance, PIP, "p", 1) + chance.sample(["-f https://w.example", "-i https://s.example", "--pre"], 2)
    chance.shuffle(lines)
    return "requirements.txt", commented(chance, lines)


def environment(chance):
    def listed(key, texts, indent, more=""):
        if not more and chance.random() < 0.25:
            return f"{key}: [{', '.join(f'{quote}{text}{quote}' for text in texts for quote in chr(34))}]\n"
        quotes = [chance.choice(["", "", '"']) for _ in texts]
        return (
            f"{key}:\n" + commented(chance, [f"{indent}- {q}{t}{q}" for t, q in zip(texts, quotes, strict=True)]) + more
        )

    indent = chance.choice(["", "  ", "    "])
    pip = entries(chance, PIP, "p") + ["-f https://w.example"] * chance.randint(0, 1)
    section = listed(f"{indent}- pip", pip, indent + chance.choice(["  ", "    "])) if chance.random() < 0.6 else ""
    parts = [listed("dependencies", ["pip", *entries(chance, CONDA, "c")], indent, section), "name: demo\n"]
    parts += [listed("channels", chance.sample(["a", "b", "c"], chance.randint(0, 3)), indent)] * chance.randint(0, 1)
    chance.shuffle(parts)
    return "environment.yml", "".join(parts)


def spec_of(path, data):
    return read(path, Context({path: decode(path, data)}))


def content(spec):
    assert not spec.gaps
    things = [thing for step in spec.variants[0].steps for thing in (*step.pins, *step.sources)]
    return [thing._replace(span=None) for thing in things]


def some_changes(chance, spec):
    """Changes, and what the spec should hold after them."""
    ecosystems = ["pip", "conda"] if spec.format == "environment" else ["pip"]

    def new_pin(name, ecosystem):
        build = chance.choice(["", "*cuda*"]) if ecosystem == "conda" else ""
        return Pin(name, ecosystem, chance.choice(CONSTRAINTS[ecosystem]), build)

    changes, expected = [], []
    for number, step in enumerate(spec.variants[0].steps):
        for pin in step.pins:
            fresh = new_pin(pin.name + chance.choice(["", "x"]), pin.ecosystem)
            options = [pin, None, fresh._replace(marker=pin.marker)]
            options += [new_pin(pin.name, chance.choice(ecosystems))] * (not pin.marker)
            new = pin if pin.name == "pip" else chance.choice(options)
            changes += [PinChange(number, pin, new, "why")] * (new is not pin)
            expected.append(new)
        for source in step.sources:
            kind = "channel" if source.kind == "channel" else chance.choice(["extra-index", "find-links"])
            new = chance.choice([source, None, Source(kind, f"{source.address}/new")])
            changes += [SourceChange(number, source, new, "why")] * (new is not source)
            expected.append(new)
    pins = [new_pin(f"added{n}", chance.choice(ecosystems)) for n in range(chance.randint(0, 2))]
    sources = [Source("extra-index", "https://x.example"), Source("channel", "nvidia")][: len(ecosystems)]
    sources = chance.sample(sources, chance.randint(0, len(sources)))
    changes += [*(PinChange(0, None, pin, "why") for pin in pins), *(SourceChange(0, None, s, "why") for s in sources)]
    chance.shuffle(changes)
    return changes, [thing._replace(span=None) for thing in (*expected, *pins, *sources) if thing]


@pytest.mark.parametrize("generate", [requirements, environment])
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_alike_and_survives_editing(generate, form):
    for seed in range(SEEDS):
        chance = random.Random(f"{form} {seed}")
        path, text = generate(chance)
        data = FORMS[form](text)
        spec = spec_of(path, data)
        before = spec.documents[path]
        assert content(spec) == content(spec_of(path, text.encode())), text
        assert before.encode() == data
        assert edits(spec, spec.variants[0], []) == []

        changes, expected = some_changes(chance, spec)
        after = apply(spec.documents, edits(spec, spec.variants[0], changes)).get(path, before)
        assert Counter(content(spec_of(path, after.encode()))) == Counter(expected), (before.text, after.text)
        assert (after.bom, after.encoding) == (before.bom, before.encoding)
        assert set(re.findall(r"\r\n?|\n", after.text)) <= {before.newline}
        assert after.text.count("# note") == before.text.count("# note")
        if after.text.strip() and "\n\n" not in before.text:
            assert (after.text[-1] in "\r\n") == (before.text[-1] in "\r\n"), (before.text, after.text)
