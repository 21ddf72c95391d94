import gc
import random
import time
from contextlib import suppress

import pytest

from envsolve.formats import read
from envsolve.formats.context import MAX_BYTES, Context
from envsolve.matrix import catalogue
from envsolve.model.errors import InputError
from envsolve.model.text import Document
from envsolve.project.discovery import search, without_included

BOMB = "a0: &a0 [x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 6}]\n" for n in range(12))
LADDER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))
HOSTILE = {
    "alias bomb": (lambda: BOMB + "dependencies: *a12", "aliases are written out"),
    "nesting through aliases": (lambda: LADDER + "dependencies: *a2000", "levels deep"),
    "flow nesting": (lambda: "dependencies: " + "[" * 10**6, "levels deep|nesting depth"),
    "block nesting": (lambda: "dependencies:\n" + "- " * 10**5 + "a", "levels deep"),
    "many values": (lambda: "dependencies: [" + "a," * 10**6 + "]", "YAML values"),
    "many lines": (lambda: "torch\n" * 2 * 10**6, "limit of 1,000,000 lines"),
    "many pins": (lambda: "a==1\n" * 200_000, "limit of 100,000 requirements"),
    "many options": (lambda: ("-f a " * 20_000 + "\n") * 60 + "a==1\n" * 100, "limit of 1,000 sources"),
    "many rows": (lambda: "a 1 b_0 " * 100_000, "rows for a listing"),
    "too large": (lambda: "a" * (MAX_BYTES + 1), "limit of 32 MiB"),
    "binary": (lambda: "\x7fELF\x02\x01\x01\0\0\0", "binary file"),
    "a web page": (lambda: "<html><body>404: not found</body></html>", "not a spec"),
}
SHAPES = {
    "requirements": lambda n: "".join(f"p{i}[x]>=1.{i} ; os_name == 'nt'  # why\n" for i in range(n)),
    "environment": lambda n: "dependencies:\n" + "".join(f"  - p{i}=1.{i}=h0_0  # [linux]\n" for i in range(n)),
    "conda list on one line": lambda n: (
        "Name Version Build " + "".join(f"p{i} 1.{i} h0_0 conda-forge " for i in range(n))
    ),
    "pip list": lambda n: "Package Version\n------- -------\n" + "".join(f"p{i}   1.{i}\n" for i in range(n)),
}


def spec_of(text):
    return read("requirements.txt", Context({"requirements.txt": Document("requirements.txt", text)}))


def seconds(job):
    gc.disable()
    start = time.process_time()
    try:
        job()
        return time.process_time() - start
    finally:
        gc.enable()


def grows_linearly(small, large):
    """Other work on the machine only ever adds time, so one quiet attempt settles it."""
    small()
    return any(seconds(large) <= 1.2 * seconds(lambda: [small() for _ in range(10)]) for _ in range(6))


@pytest.mark.parametrize("name", HOSTILE)
def test_bad_input_gets_one_line_quickly(tmp_path, name):
    text, cause = HOSTILE[name]
    (tmp_path / "requirements.txt").write_text(text())
    start = time.process_time()
    with pytest.raises(InputError, match=cause) as caught:
        read(str(tmp_path / "requirements.txt"))
    assert time.process_time() - start < 2
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_pins(shape):
    small, large = SHAPES[shape](200), SHAPES[shape](2000)
    assert len(spec_of(large).variants[0].steps[0].pins) == 2000
    assert grows_linearly(lambda: spec_of(small), lambda: spec_of(large))


def test_ten_times_the_files(tmp_path):
    def audit(count):
        specs = without_included([read(path) for path in search(str(tmp_path / str(count)), catalogue.load()).specs])
        assert len(specs) == count

    for count in (20, 200):
        for number in range(count):
            folder = tmp_path / str(count) / str(number)
            folder.mkdir(parents=True)
            (folder / "requirements.txt").write_text("-r base.txt\n")
            (folder / "base.txt").write_text("torch==2.1.0\n")
    assert grows_linearly(lambda: audit(20), lambda: audit(200))


@pytest.mark.parametrize("shape", SHAPES)
def test_damaged_text_is_read_or_refused_but_never_crashes(shape):
    chance, read_some = random.Random(shape), 0
    scraps = [*"\n\r\t #-=:;,[]{}()'\"\\@*&!|<>$/é", "- pip:\n", "-e ", "-f ", " --hash=", "\n  - ", "${A}", "[pip3] "]
    for _ in range(400):
        text = SHAPES[shape](4)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(scraps) + text[at + chance.randint(0, 3) :]
        with suppress(InputError):
            spec = spec_of(text)
            read_some += 1
            spans = [pin.span for step in spec.variants[0].steps for pin in step.pins] + [gap.span for gap in spec.gaps]
            assert all(0 <= span.start <= span.end <= len(text) for span in spans), text
    assert read_some > 100
