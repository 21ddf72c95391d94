"""Which files `fix` may write, and that it writes all or none."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

OLD = "torch==2.4.1\n"
FIX = "fix --write --offline --gpu rtx5090 --driver 575 --python-version 3.11"


@pytest.fixture
def shared(project, monkeypatch, tmp_path):
    """A file outside the clone, which becomes the working directory."""
    project("common/gpu.txt", OLD)
    project("clone/.git/HEAD", "")
    monkeypatch.chdir("clone")
    return tmp_path / "common/gpu.txt"


def test_an_include_outside_the_repository_is_changed_only_when_named(run, project, shared):
    project("requirements.txt", "-r ../common/gpu.txt\ntqdm\n")
    refused = run(FIX, "requirements.txt")
    assert (refused.status, shared.read_text()) == (2, OLD)
    assert f"{shared} lies outside" in refused.err
    assert run(FIX, "requirements.txt", str(shared)).status == 0
    assert shared.read_text() != OLD


@pytest.mark.parametrize(
    ("link", "target", "named"), [("r.txt", "common/gpu.txt", "r.txt"), ("d", "common", "d/gpu.txt")]
)
def test_a_link_does_not_lead_out_of_the_repository(run, shared, link, target, named):
    os.symlink(f"../{target}", link)
    assert (run(FIX, named).status, shared.read_text()) == (2, OLD)


def test_nor_does_a_link_at_the_output_path(run, project, shared):
    os.symlink(shared, "fixed.txt")
    ran = run(FIX.replace("--write", "--output fixed.txt"), project("requirements.txt", OLD))
    assert (ran.status, shared.read_text()) == (2, OLD)


def test_the_whole_repository_may_be_written_from_a_subfolder(run, project, shared, monkeypatch):
    project("base.txt", OLD)
    project("app/requirements.txt", "-r ../base.txt\n")
    monkeypatch.chdir("app")
    assert run(FIX, "requirements.txt").status == 0
    assert Path("../base.txt").read_text() != OLD


def test_several_paths_are_each_fixed_under_their_own_configuration(run, project):
    project("a/envsolve.toml", 'gpu = "rtx5090@575"')
    project("b/envsolve.toml", 'gpu = "a100@535"')
    paths = [project(f"{name}/requirements.txt", OLD) for name in "ab"]
    report = run("fix --write --offline --format json", *paths).json
    assert (list(report), report["status"]) == (["schema", "status", "results"], "fixed")
    assert [(own["status"], own["written"]) for own in report["results"]] == [("fixed", paths[:1]), ("unchanged", [])]


@pytest.mark.parametrize("format", ["text", "markdown", "github", "sarif"])
def test_one_spec_without_a_fix_stops_all_writing(run, project, format):
    paths = [project("a.txt", OLD), project("b.txt", "cupy-cuda11x==11.0.0\n")]
    ran = run(f"{FIX} --keep cupy --keep cupy-cuda11x --format {format}", *paths)
    assert (ran.status, Path("a.txt").read_text()) == (1, OLD)
    assert "a.txt" in ran.out and "b.txt" in ran.out


def test_a_shared_include_is_not_changed_against_another_named_spec(run, project):
    project("base.txt", OLD)
    project("new/envsolve.toml", 'gpu = "rtx5090@575"')
    project("old/envsolve.toml", 'gpu = "p100@535"')
    paths = [project(f"{name}/requirements.txt", "-r ../base.txt\n") for name in ("new", "old")]
    ran = run("fix --write --offline --python-version 3.11", *paths)
    assert (ran.status, Path("base.txt").read_text()) == (1, OLD)
    assert "it shares base.txt with new/requirements.txt" in ran.out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_between_two_files_waits_until_both_are_written(project, number):
    program = f"""if True:
        import os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        from envsolve.formats.writing import write
        from envsolve.model.text import Document
        rename = os.replace
        os.replace = lambda *paths: (rename(*paths), os.kill(os.getpid(), {int(number)}))
        write({{name: Document(name, "old") for name in "ab"}}, {{name: Document(name, "new") for name in "ab"}})
    """
    paths = [project(name, "old") for name in "ab"]
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == -number
    assert [Path(path).read_text() for path in paths] == ["new", "new"]
    assert not list(Path().glob(".envsolve-*"))
