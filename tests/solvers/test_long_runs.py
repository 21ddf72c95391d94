"""A program that keeps envsolve loaded, such as a notebook, sees what the sources publish meanwhile."""

import os
import time

import pytest

from envsolve.indexes import cache
from tests.solvers.registries import conda, pip, solving, versions


@pytest.fixture
def wait(monkeypatch):
    """Moves the cache's clock, which otherwise stands still."""
    now = [0.0]
    monkeypatch.setattr(cache, "_STARTED", 0.0)
    monkeypatch.setattr(cache, "monotonic", lambda: now[0])
    return lambda seconds: now.append(now.pop() + seconds)


def test_an_index_page_is_read_again_after_ten_minutes(registry, wait):
    registry.sdist("tool", "1.0")
    assert versions(solving(pip("tool"))) == {"tool": "1.0"}
    registry.sdist("tool", "2.0")
    wait(599)
    assert versions(solving(pip("tool"))) == {"tool": "1.0"}
    wait(1)
    assert versions(solving(pip("tool"))) == {"tool": "2.0"}


def test_a_channel_is_read_again_after_ten_minutes(registry, wait):
    registry.pythons("3.9.1")
    registry.conda("lib", "1.0")
    earlier = time.time() - 60  # The server dates a file to the second.
    os.utime(registry.root / "forge/linux-64/repodata.json", (earlier, earlier))
    assert versions(solving(conda("lib"), solver="rattler"))["lib"] == "1.0"
    registry.conda("lib", "2.0")
    wait(600)
    assert versions(solving(conda("lib"), solver="rattler"))["lib"] == "2.0"
