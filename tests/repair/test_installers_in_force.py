"""An edit says things in the way that the file's installer heeds, and loses nothing of the author's."""

import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.editing import edits, relocated
from envsolve.formats.splice import apply
from envsolve.model.changes import NotEditable, PinChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.text import Document

INDEX = "https://wheels.example/whl/cu126"
EXTRA = SourceChange(0, None, Source("extra-index", INDEX), "index", ("torch", "torchvision"))
BASE = "--index-url https://mirror.example/simple\n"


def spec_of(name, text, installer=""):
    files = {name: text, "base.txt": BASE}
    return read(name, Context({path: Document(path, each) for path, each in files.items()}, installer=installer))


def pin_of(spec, name):
    return next(pin for step in spec.variants[0].steps for pin in step.pins if pin.name == name)


def edited(spec, *changes):
    return apply(spec.documents, edits(spec, spec.variants[0], changes))[spec.path].text


@pytest.mark.parametrize(("installer", "kinds"), [("pip", ["index"]), ("uv", ["extra-index", "index"])])
def test_pip_discards_extra_indexes_at_a_later_index_url(installer, kinds):
    spec = spec_of("requirements.txt", f"--extra-index-url {INDEX}\n-r base.txt\ntorch\n", installer)
    assert [source.kind for source in spec.variants[0].steps[0].sources] == kinds


def test_a_new_index_goes_after_an_include_that_would_discard_it():
    assert edited(spec_of("requirements.txt", "-r base.txt\ntorch\n"), EXTRA) == (
        f"-r base.txt\n--extra-index-url {INDEX}\ntorch\n"
    )
    assert edited(spec_of("environment.yml", "dependencies:\n- pip:\n  - -r base.txt\n  - torch\n"), EXTRA) == (
        f"dependencies:\n- pip:\n  - -r base.txt\n  - --extra-index-url {INDEX}\n  - torch\n"
    )


def test_uv_gets_the_pages_of_the_packages_and_not_an_index_above_pypi():
    assert edited(spec_of("requirements.txt", "torch\n", "uv"), EXTRA) == (
        f"--find-links {INDEX}/torch/\n--find-links {INDEX}/torchvision/\ntorch\n"
    )


def test_comments_move_with_their_package_or_stay():
    spec = spec_of(
        "environment.yml", "dependencies:\n  - pytorch=2.4  # paper\n  - pytorch-cuda  # ask first\n  - pip\n"
    )
    moved = PinChange(0, pin_of(spec, "pytorch"), Pin("torch", "pip", "==2.7.1"), "kernels")
    assert edited(spec, moved, PinChange(0, pin_of(spec, "pytorch-cuda"), None, "unused")) == (
        "dependencies:\n  # ask first\n  - pip\n  - pip:\n    - torch==2.7.1  # paper\n"
    )


def test_each_line_of_a_block_scalar_is_a_requirement():
    shape = "dependencies:\n  - pip:\n    - |\n      torch==%s  # why\n%s    - tqdm\n"
    spec = spec_of("environment.yml", shape % ("2.4.1", "      six\n"))
    old = pin_of(spec, "torch")
    changes = (
        PinChange(1, old, old._replace(constraint="==2.7.1"), "kernels"),
        PinChange(1, pin_of(spec, "six"), None, ""),
    )
    assert edited(spec, *changes) == shape % ("2.7.1", "")


@pytest.mark.parametrize(("name", "text"), [("requirements.txt", "a==1\n"), ("environment.yml", "dependencies: [a]\n")])
def test_one_step_cannot_become_two(name, text):
    with pytest.raises(NotEditable, match="apex must be built in a later one"):
        edited(spec_of(name, text), PinChange(0, None, Pin("apex", "pip"), "needs torch", later=True))


@pytest.mark.parametrize(
    ("format", "before", "after"),
    [
        ("requirements", "-r base.txt\n-c /etc/c.txt\n-e .\n", "-r ../base.txt\n-c /etc/c.txt\n-e .\n"),
        ("requirements", f"--constraint=out/c.txt -f {INDEX}\n", f"--constraint=./c.txt -f {INDEX}\n"),
        ("environment", "dependencies:\n- pip: [-r a.txt, -e .]\n", "dependencies:\n- pip: [-r ../a.txt, -e ..]\n"),
    ],
)
def test_relative_paths_hold_in_another_folder(format, before, after):
    assert relocated(Document("spec", before), format, "out/spec") == Document("out/spec", after)
