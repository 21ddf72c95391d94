from textwrap import dedent

import pytest

from envsolve.commands.context import RunContext


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Write a repository, and work in it."""
    root = tmp_path / "clone"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return root

    return write


@pytest.fixture
def recipe(tree):
    """The recipe of a repository that holds these files; a lone text is its README."""

    def read(files, name="main", **options):
        tree(files if isinstance(files, dict) else {"README.md": files})
        return RunContext({"gpu": "a100", "recipe": name, **options}).main_recipe(".")

    return read


@pytest.fixture
def routes(recipe):
    """What each alternative installs, with its steps parted by `;`."""

    def read(files, name="main", **options):
        variants = recipe(files, name, **options).variants
        return ["; ".join(" ".join(map(str, step.pins)) for step in variant.steps) for variant in variants]

    return read
