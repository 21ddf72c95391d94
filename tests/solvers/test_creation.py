"""What is done with a solved set: locks and throw-away environments."""

import os
import platform
import subprocess
import sys
import tempfile

import pytest

from envsolve.environments.installing import throw_away as create
from envsolve.formats import read
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.spec import Variant
from envsolve.solvers import NotCreated, Solved, SolveOptions, lock_text, solve, uv
from envsolve.solvers.wheelhouse import holdings
from tests.solvers.registries import BOTH_SOLVERS, conda, pip, solving, versions, write_wheel

PYTHON = "{}.{}".format(*sys.version_info)
builds = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="builds for linux-64")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield
    assert not os.listdir(tmp_path / "scratch")


@pytest.fixture
def house(tmp_path):
    write_wheel(tmp_path / "house", "app", "1.0", "lib")
    write_wheel(tmp_path / "house", "lib", "2.0+cu118")
    return str(tmp_path / "house")


def output(python, code):
    return subprocess.run([python, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


@builds
def test_an_environment_holds_the_solved_wheels_and_no_source_release(registry, scratch):
    registry.wheel("app", "1.0", "tool")
    registry.sdist("tool", "1.0")
    solved = solving(pip("app"), python=PYTHON)
    registry.wheel("app", "2.0")
    with create(solved, SolveOptions()) as python:
        assert output(python, "import app; print(app.version)") == "1.0"


@builds
@pytest.mark.parametrize("with_uv", [True, False])
def test_from_a_wheelhouse(registry, scratch, house, monkeypatch, with_uv):
    if with_uv:
        solved = solving(pip("app"), python=PYTHON, wheelhouse=house)
    else:
        monkeypatch.setattr(uv, "find", lambda: "")
        solved = Solved(Variant((pip("app"),)), PYTHON)
    with create(solved, SolveOptions(wheelhouse=house)) as python:
        assert output(python, "import app, lib; print(lib.version)") == "2.0+cu118"
    assert not registry.server.requests


@builds
@pytest.mark.parametrize("solver", BOTH_SOLVERS)
def test_a_conda_environment(registry, scratch, solver):
    registry.conda("pip", "24.0")
    registry.conda("python", "3.9.1", files={"bin/python": "#!/bin/sh\necho from the channel\n"})
    with create(solving(conda("python")), SolveOptions(solver=solver)) as python:
        assert output(python, "") == "from the channel"


@builds
def test_nothing_is_left_after_a_failure_or_an_interrupt(registry, scratch, house):
    options = SolveOptions(wheelhouse=house)
    with pytest.raises(NotCreated, match="absent"), create(Solved(Variant((pip("absent"),)), PYTHON), options):
        pass
    with pytest.raises(KeyboardInterrupt), create(Solved(Variant((pip("app"),)), PYTHON), options):
        raise KeyboardInterrupt


@builds
def test_what_cannot_be_built_here(registry, house):
    for solved, cause in [
        (Solved(Variant(()), PYTHON, machine=Machine(platform="win-64")), "win-64"),
        (Solved(Variant(()), "3.99"), "Python 3.99 was not found"),
    ]:
        with pytest.raises(NotCreated, match=cause), create(solved, SolveOptions(wheelhouse=house)):
            pass


@pytest.mark.parametrize("with_conda", [True, False])
def test_a_lock_solves_to_the_same_set_after_newer_releases(registry, tmp_path, with_conda):
    registry.pythons("3.9.1")
    registry.wheel("app", "1.0", "torch", "tool")
    registry.wheel("torch", "1.0+cu118", index="whl")
    registry.sdist("tool", "1.0")
    steps = [conda("python")] * with_conda + [pip("app", sources=[("extra-index", f"{registry.url}/whl")])]
    solved = solving(*steps)
    (tmp_path / "lock").write_text(lock_text(solved))
    registry.wheel("torch", "2.0")
    again = solve(read(str(tmp_path / "lock")).variants[0], Machine(), "3.9", SolveOptions())
    assert all(versions(again, step) == versions(solved, step) for step in range(len(steps)))
    assert "more packages: tool" in lock_text(solved)


def test_holdings(house, tmp_path):
    (tmp_path / "house/tool-1.0.tar.gz").touch()
    (tmp_path / "house/notes.whl").touch()
    assert holdings(house) == [("app", "1.0", "py3-none-any"), ("lib", "2.0+cu118", "py3-none-any")]
    with pytest.raises(InputError, match="wheelhouse"):
        holdings(str(tmp_path / "absent"))
