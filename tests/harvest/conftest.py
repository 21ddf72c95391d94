import os

import pytest

from envsolve.cli import main
from envsolve.indexes import web
from envsolve.matrix import rows
from tests.harvest.registry import Registry


@pytest.fixture
def registry(monkeypatch, tmp_path):
    """A loopback index that pip is set to use, and an empty cache."""
    with Registry() as server:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "CONDA_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("ENVSOLVE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(web, "PAUSES", (0, 0))
        yield server
        server.shutdown()


@pytest.fixture
def update(registry, tmp_path):
    """Run the command, and give the first package's overlay by version, platform and variant."""

    def run(name, *options, status=0):
        assert main(["matrix", "update", name, *options]) == status
        path = tmp_path / "cache" / "matrix" / f"{name}.jsonl"
        found = rows.loads(name, path.read_text())[0] if path.exists() else []
        return {" ".join(filter(None, (each.version, each.platform, each.variant))): each for each in found}

    return run
