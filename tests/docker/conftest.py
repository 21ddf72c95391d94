from textwrap import dedent

import pytest

from envsolve import formats
from envsolve.formats.context import Context


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Write a Dockerfile and the files beside it into a repository, and read it."""
    root = tmp_path / "repository"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)

    def read(text, files=None, name="Dockerfile", **options):
        for path, content in {**(files or {}), name: text}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return formats.read(name, Context(**options))

    return read
