import sys

import pytest

from envsolve.environments.interpreter import find
from envsolve.model.errors import InputError


def prefix(path, name="bin/python"):
    (path / name).parent.mkdir(parents=True)
    (path / name).symlink_to(sys.executable)
    return str(path / name)


@pytest.mark.parametrize("name", ["bin/python", "bin/python3", "Scripts/python.exe", "python.exe"])
def test_a_prefix_or_its_python_gives_the_link_itself(tmp_path, monkeypatch, name):
    python = prefix(tmp_path / "env", name)
    monkeypatch.chdir(tmp_path)
    assert find("env") == find(f"env/{name}") == python


def test_the_active_environment(tmp_path, monkeypatch):
    virtual, conda, plain = (prefix(tmp_path / name) for name in "abc")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "a"))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "b"))
    monkeypatch.setenv("PATH", str(tmp_path / "c" / "bin"))
    assert (find(None), find("python")) == (virtual, plain)
    monkeypatch.delenv("VIRTUAL_ENV")
    assert find(None) == conda
    monkeypatch.delenv("CONDA_PREFIX")
    assert find(None) == plain
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no environment is active"):
        find(None)


def test_bad_places_are_named(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "python").symlink_to("removed")
    for name, cause in [("", "holds no Python"), ("notes.txt", "neither"), ("python", "gone"), ("x", "no such")]:
        with pytest.raises(InputError, match=cause):
            find(str(tmp_path / name))
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "removed"))
    with pytest.raises(InputError, match=r"VIRTUAL_ENV=.*removed: holds no Python"):
        find(None)
