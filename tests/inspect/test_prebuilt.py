import shlex
import subprocess
import sys

import pytest

from envsolve.cli import main
from envsolve.commands import prebuilt
from envsolve.commands.context import RunContext
from tests.binaries.fakes import dll, elf, fatbin

PY38, PY310 = (f"ops/_C.cpython-{tag}-x86_64-linux-gnu.so" for tag in ("38", "310"))
SPEC = "dependencies:\n  - python=3.10\n  - pip\n  - pip:\n    - torch==2.1.0\n"


def found(directory=".", **options):
    setting = RunContext({"gpu": "h100", "driver": "535", **options})
    assessments = [setting.assessor(spec).assess(spec) for spec in setting.specs([directory])[0]]
    return prebuilt.findings(directory, assessments, setting.machines())


def extension(sass="90", ptx="", cudart="12", **more):
    return elf(fatbin(sass, ptx), needed=[f"libcudart.so.{cudart}"], **more)


@pytest.fixture
def project(write):
    write("environment.yml", SPEC)
    write("setup.py")


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        (PY310, extension("75"), "has no kernels for NVIDIA H100 (sm_90)"),
        (PY310, extension("80", "80@8.4"), "only through PTX 8.4, and driver 535 reads PTX up to 8.2"),
        (PY310, extension(cudart="11.0"), "links libcudart.so.11.0, and the environment has CUDA 12.1"),
        (PY310, extension(cudart="13"), "needs driver 580"),
        (PY38, extension(), "is built for Python 3.8, and the environment has 3.10"),
        ("ops/_C.so", extension(machine=183), "is built for linux-aarch64"),
        ("ops/_C.cp310-win_amd64.pyd", dll(fatbin("90")), "is built for win-64"),
        (f"ops-1.0-py3.10-linux-x86_64.egg/{PY310}", extension("75"), "has no kernels"),
        (f"build/lib.linux-x86_64-3.10/{PY310}", extension("75"), "has no kernels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_load_is_an_error(project, write, path, data, cause):
    write(path, data)
    (finding,) = found()
    assert (finding.code, finding.severity, finding.file) == ("prebuilt-extension", "error", path)
    assert cause in finding.message


@pytest.mark.parametrize(
    "files",
    [
        {PY310: extension()},
        {PY310: extension("80", "80@8.1")},
        {PY310: extension(), PY38: extension("75")},
        {PY310: extension(cudart="11.0"), "ops/libcudart.so.11.0": elf()},
        {"vendor/libfast.so": elf(machine=183)},
        {f"venv/{PY310}": extension("75"), "venv/pyvenv.cfg": b""},
        {f"env/{PY310}": extension("75"), "env/conda-meta/history": b""},
        {f".tox/{PY310}": extension("75")},
    ],
)
def test_what_loads_or_is_never_loaded_is_left_alone(project, write, files):
    for path, data in files.items():
        write(path, data)
    assert found() == []


@pytest.mark.parametrize(
    ("spec", "path", "data"),
    [
        ("torch==2.1.0", PY38, extension()),
        ("torch<2.2", "ops/_C.so", extension(cudart="11.0")),
        (SPEC, PY38, elf()),
        (SPEC, f"build/lib.linux-x86_64-3.8/{PY38}", extension("75")),
    ],
    ids=["assumed Python", "floating framework", "no CUDA in it", "another Python's build folder"],
)
def test_weak_evidence_is_a_warning(write, spec, path, data):
    write("environment.yml" if spec is SPEC else "requirements.txt", spec)
    write(path, data)
    assert [finding.severity for finding in found()] == ["warning"]


def test_the_advice_removes_the_builds_files_only_and_covers_the_fleet(write, tmp_path):
    root = "-my ops; $(x)"
    write("environment.yml", SPEC)
    built = [
        f"{root}/{PY310}",
        f"{root}/build/lib.linux-x86_64-3.10/{PY310}",
        f"{root}/build/temp.linux-x86_64-3.10/a.o",
    ]
    kept = [write(f"{root}/setup.py"), write(f"{root}/build/notes.sh")]
    for path in built:
        write(path, extension("75"))
    (finding,) = found(gpu=["a100", "h100", "t4"])
    assert all((tmp_path / path).exists() for path in built)
    remove, rebuild = finding.help.split("`")[1::2]
    subprocess.run(remove, shell=True, check=True)
    assert [path for path in (*built, *kept) if (tmp_path / path).exists()] == kept
    words = shlex.split(rebuild)
    assert (words[0], words[-1]) == ("TORCH_CUDA_ARCH_LIST=7.5;8.0;9.0", f"./{root}")
    assert "T4" not in finding.machine


def test_the_audited_directory_is_never_named_for_removal(write):
    write("ops.egg/_C.so", extension("75"))
    assert found("ops.egg")[0].help.startswith("`rm -r ./ops.egg/_C.so`")
    assert found(".")[0].help.startswith("`rm -r ./ops.egg`")


def test_audit_fails_a_directory_whose_spec_is_sound(project, write, capsys):
    write(PY310, extension("75"))
    assert main(["audit", ".", "--gpu", "t4"]) == 0
    assert main(["audit", ".", "--gpu", "h100"]) == 1
    assert "error[prebuilt-extension]" in capsys.readouterr().out


def test_a_gpu_newer_than_the_toolchain_gets_ptx(write):
    write("requirements.txt", "torch==1.12.1+cu113\n--extra-index-url https://mirror.example/whl/cu113\n")
    write("_C.so", extension("75", cudart="11.0"))
    assert "TORCH_CUDA_ARCH_LIST=8.6+PTX" in found()[0].help


def test_the_nearest_spec_counts(project, write):
    write("old/environment.yml", SPEC.replace("3.10", "3.8"))
    write(f"old/{PY38}", extension())
    write(f"new/{PY38}", extension())
    assert [finding.file for finding in found()] == [f"new/{PY38}"]


def test_without_a_spec_or_a_target(write):
    write(PY38, extension("75"))
    assert [finding.severity for finding in found()] == ["error"]
    assert [finding.severity for finding in found(gpu="t4")] == ["note"]
    assert [finding.severity for finding in found(gpu="t4", python_version="3.12")] == ["error"]
    assert [(finding.code, finding.undecided) for finding in found(gpu=(), driver=())] == [("no-target", True)]


@pytest.mark.parametrize("data", [b"", b"version https://git-lfs.example/spec/v1", extension()[:-30]], ids=len)
def test_a_corrupt_file_is_a_note(project, write, data):
    write(PY310, data)
    (finding,) = found()
    assert finding.severity == "note" and "was not checked" in finding.message


def test_the_reader_is_not_imported_for_a_project_without_extensions(project):
    code = "import sys; from envsolve.commands.prebuilt import findings; print(findings('.', [], []), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("[] ") and "envsolve.binaries" not in done.stdout
