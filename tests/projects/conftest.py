from textwrap import dedent

import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.editing import edits
from envsolve.formats.splice import apply


class Project:
    """A manifest on disk, read and edited as `fix` would."""

    def __init__(self, path, text, installer):
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        self.path = str(path)
        self.installer = installer
        self.spec = read(self.path, Context(installer=installer))

    @property
    def text(self):
        return self.spec.documents[self.path].text

    def variant(self, name=None, platform=None):
        return next(v for v in self.spec.variants if name in (None, v.name) and platform in (None, v.platform))

    def pins(self, name=None, platform=None):
        return [pin for step in self.variant(name, platform).steps for pin in step.pins]

    def pin(self, package, name=None, platform=None):
        return next(pin for pin in self.pins(name, platform) if pin.name == package)

    def change(self, *changes, name=None, platform=None):
        changed = apply(self.spec.documents, edits(self.spec, self.variant(name, platform), changes))
        for path, document in changed.items():
            with open(path, "wb") as file:
                file.write(document.encode())
        self.spec = read(self.path, Context(installer=self.installer))
        return self.text


@pytest.fixture
def project(tmp_path):
    return lambda text, name="pyproject.toml", installer="": Project(tmp_path / name, text, installer)
