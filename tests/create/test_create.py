"""`create`, with real installers and a small index."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import envsolve
from tests.binaries.fakes import elf, kernels
from tests.create.test_dates import commit
from tests.solvers.registries import write_tar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the target is Linux")
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
BACKEND = """
import os, subprocess, time, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    %s
    with zipfile.ZipFile(os.path.join(folder, "NAME-1.0-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("NAME.py", "")
        wheel.writestr("NAME-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: NAME\\nVersion: 1.0\\n")
        wheel.writestr("NAME-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("NAME-1.0.dist-info/RECORD", "NAME.py,,\\n")
    return "NAME-1.0-py3-none-any.whl"
"""


def sdist(registry, name, does="pass", requires="", **more):
    folder, module = registry.root / "simple" / name, name.replace("-", "_")
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
        "backend.py": (BACKEND % does).replace("NAME", module),
        "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        + f"Requires-Dist: {requires}\n" * bool(requires),
        f"{module}.py": "",
        **more,
    }
    write_tar(folder / f"{module}-1.0.tar.gz", "gz", {f"{module}-1.0/{path}": text for path, text in files.items()})


def create(**options):
    return envsolve.create(prefix="../env", gpu="gtx1080@580", python_version=PYTHON, source="pypi", **options)


def installed():
    return {path.name.removesuffix(".dist-info") for path in Path("../env").glob("lib/*/site-packages/*.dist-info")}


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*") if not path.is_dir()}


def test_a_clone_gets_the_releases_of_its_time_and_a_second_run_changes_nothing(registry, project):
    registry.wheel("lib", "1.0", uploaded="2021-01-01")
    registry.wheel("lib", "2.0", uploaded="2024-01-01")
    registry.wheel("helper", "1.0", uploaded="2021-01-01")
    sdist(registry, "tool", requires="helper")
    project(requirements_txt="lib\ntool\n", train_py="import lib, tool\nopen('ran', 'w')")
    commit("2022-01-01")
    result = create()
    assert (result.status, result.proof, result.date) == ("ready", "imported", "2022-01-01")
    assert installed() == {"lib-1.0", "tool-1.0", "helper-1.0"}
    assert {"lib==1.0", "tool==1.0", "helper==1.0"} <= set(Path(result.locks[0]).read_text().split())
    assert sorted(os.listdir()) == [".git", "requirements.txt", "train.py"]
    assert result.activate in str(result) and result.to_json()["python"] == os.path.abspath("../env/bin/python")
    before = snapshot("../env")
    assert create().status == "ready" and snapshot("../env") == before


def test_a_package_that_fails_only_when_run_is_moved(registry, project):
    registry.wheel("sound", "1.0", uploaded="2020-01-01", modules={"sound.py": "raise OSError('no library')"})
    registry.wheel("sound", "2.0", uploaded="2022-06-01")
    root = project(requirements_txt="sound\n", train_py="import sound")
    commit("2021-01-01")
    assert create(write=True).status == "ready"
    assert (root / "requirements.txt").read_text() == "sound>=2.0\n"


def test_code_that_must_change_is_listed_and_never_ready(registry, project):
    registry.wheel("lib", "1.0")
    project(requirements_txt="lib\n", train_py="import lib\nfrom lib import gone\nimport unheard_of")
    result = create(write=True)
    errors = {(each.code, each.file, each.line) for each in result.findings if each.severity == "error"}
    assert errors == {("import-fails", "train.py", 2), ("undeclared-import", "train.py", 3)}
    assert (result.status, result.activate, result.locks) == ("failed", "", ())
    assert not registry.asked("simple/unheard")


def test_the_users_own_module_must_import_when_it_is_named(registry, project):
    registry.wheel("lib", "1.0")
    project(requirements_txt="lib\n", model_py="import lib\nraise ValueError('bad')")
    assert "ValueError: bad" in create(imports="model").blockers[0]


def test_a_repository_outside_the_sources_gives_way_only_to_its_own_release(registry, project):
    registry.wheel("tuner", "1.0", home="https://code.example/lab/tuner")
    registry.wheel("namesake", "1.0", home="https://code.example/stranger/namesake")
    lines = (f"git+https://code.example/lab/{name}.git\n" for name in ("tuner", "namesake"))
    project(requirements_txt="".join(lines), train_py="import tuner")
    result = create()
    assert (result.status, installed()) == ("ready", {"tuner-1.0"})
    assert "gives way" in result.notes[0] and "left out" in result.notes[1]


def test_a_cuda_build_that_nothing_imports_is_skipped(registry, project):
    registry.wheel("lib", "1.0")
    sdist(registry, "fused", "raise SystemExit('no nvcc')", **{"setup.py": "CUDAExtension", "kernel.cu": ""})
    project(requirements_txt="lib\nfused\n", train_py="import lib")
    result = create()
    assert (result.status, [name for name, _ in result.skipped]) == ("ready", ["fused 1.0"])
    assert "does not build" in create(build_all=True).blockers[0]


def test_a_prefix_that_holds_something_else_is_refused(project):
    root = project(requirements_txt="lib\n")
    (root.parent / "env").mkdir()
    (root.parent / "env/thesis.tex").write_text("")
    with pytest.raises(envsolve.InputError, match="did not put there"):
        create()
    assert os.listdir("../env") == ["thesis.tex"]


def test_a_full_disk_is_found_before_the_download(registry, project, monkeypatch):
    registry.wheel("lib", "1.0", uploaded="2021-01-01")
    project(requirements_txt="lib\n")
    monkeypatch.setattr("envsolve.environments.prefix.Prefix.free_bytes", lambda self: 0)
    assert "are free" in create().blockers[0] and not os.path.exists("../env")


def test_an_interrupt_leaves_no_process_and_no_environment(registry, project, tmp_path):
    mark = tmp_path / "pid"
    sdist(
        registry, "slow", f"open({str(mark)!r}, 'w').write(str(subprocess.Popen(['sleep', '60']).pid)); time.sleep(60)"
    )
    project(requirements_txt="slow\n")
    words = f"-m envsolve create --prefix ../env --gpu h100@580 --source pypi --python-version {PYTHON}".split()
    variables = {**os.environ, "PYTHONPATH": str(Path(envsolve.__file__).parent.parent)}
    with subprocess.Popen([sys.executable, *words], env=variables) as run:
        while run.poll() is None and not (mark.exists() and mark.read_text()):
            time.sleep(0.05)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 130 and not os.path.exists("../env")
    state = Path(f"/proc/{mark.read_text()}/stat")
    assert not state.exists() or state.read_text().split()[2] == "Z"


def test_an_unknown_gpu_package_is_judged_once_it_is_installed(registry, project):
    files = {"acme/__init__.py": "", "acme/libacme.so": elf(kernels("80 90"))}
    registry.wheel("acme", "1.0", tag="py3-none-manylinux2014_x86_64", uploaded="2021-01-01", modules=files)
    project(requirements_txt="acme\n", train_py="import acme")
    commit("2022-01-01")
    result = create()
    assert result.status == "ready"
    assert [(own.package, own.code, own.severity) for own in result.findings] == [("acme", "arch-dropped", "warning")]


def test_a_package_that_no_release_cures_is_named_with_each_error(registry, project):
    for version, day in (("1.0", "2020-01-01"), ("2.0.1", "2022-06-01")):
        registry.wheel("sound", version, uploaded=day, modules={"sound.py": f"raise ValueError('in {version}')"})
    project(requirements_txt="sound\n", train_py="import sound")
    commit("2021-01-01")
    (blocker,) = create().blockers
    assert blocker.endswith("imports with none of the releases tried: ValueError: in 1.0; then ValueError: in 2.0.1")
