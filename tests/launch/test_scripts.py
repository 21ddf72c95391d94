"""The scripts under old interpreters, and the table that names them."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envsolve.environments import scripts
from envsolve.environments.scripts import driver
from envsolve.matrix.tables import table
from envsolve.model.checks import Check
from envsolve.report import checks

SCRIPTS = {path.stem: path for path in Path(scripts.__file__).parent.glob("*.py")}
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")


@pytest.fixture(params=["2.7", "3.6", "3.13"])
def other_python(request):
    found = list(Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{request.param}.*"))
    if not found:
        pytest.skip(f"pyenv has no Python {request.param}")
    return str(found[0] / "bin" / "python")


def test_other_pythons_compile_every_script(other_python):
    program = "import sys\nfor path in sys.argv[1:]: compile(open(path).read(), path, 'exec')"
    assert subprocess.run([other_python, "-c", program, *SCRIPTS.values()]).returncode == 0


def test_other_pythons_run_the_checks(environment, other_python):
    environment.python = other_python
    result = environment.install("torch", "cupy").launch(
        STANDIN_mul="os.abort()", STANDIN_raw_kernel=r"raise OSError('caf\xc3\xa9')", NAME="Zoë"
    )
    assert [check.status for check in result.checks] == ["pass", "fail", "pass", "pass", "pass", "fail"]
    assert result.checks[-1].detail.startswith("OSError: caf")
    assert not environment.leftovers()


@pytest.mark.parametrize("path", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_suits_python_3_5_and_imports_nothing_of_ours(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="ascii"), feature_version=(3, 5))))
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert not [module for module in modules if module.startswith("envsolve")]


def test_the_table_names_real_functions():
    rows = table("checks")
    assert rows[0]["script"] == "driver"
    assert len({(row["package"], row["title"]) for row in rows}) == len(rows)
    for row in rows:
        assert row["tier"] in ("default", "alone", "full", "compiles")
        assert f"\ndef {row['function']}(gpu):" in SCRIPTS[row["script"]].read_text()


def test_the_manual_lists_every_check():
    manual = (Path(__file__).parents[2] / "docs" / "verify.md").read_text()
    for row in table("checks"):
        assert any(f"| {row['package']} |" in line and row["title"] in line for line in manual.splitlines()), row


@needs_nvcc
def test_the_ptx_assembles(tmp_path):
    (tmp_path / "kernel.ptx").write_bytes(driver.PTX)
    assert subprocess.run(["nvcc", "-cubin", "-arch=sm_80", "kernel.ptx"], cwd=tmp_path).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in nvcc is a shell script")
@pytest.mark.parametrize(
    ("release", "archs", "code", "detail"),
    [
        ("12.4", "", "compiler-arch", "'compute_90'"),
        ("12.4", "8.9+PTX;7.0", "compiler-arch", "'compute_89'"),
        ("11.8", "", "compiler-mismatch", "nvcc is CUDA 11.8"),
        (None, "", "compiler-mismatch", "there is no nvcc"),
    ],
)
def test_a_build_that_cannot_work(environment, tmp_path, release, archs, code, detail):
    environment.install("torch")
    (environment.site / "version.py").write_text("cuda: Optional[str] = '12.1'\n")
    if release:
        nvcc = tmp_path / "bin" / "nvcc"
        nvcc.parent.mkdir()
        nvcc.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "release {release}, V{release}.1" && exit\n'
            "arch=${4#*arch=}; echo \"nvcc fatal   : Unsupported gpu architecture '${arch%,*}'\"; exit 1\n"
        )
        nvcc.chmod(0o755)
    result = environment.launch(compiles=True, CUDA_HOME=str(tmp_path), CC="", TORCH_CUDA_ARCH_LIST=archs)
    assert (result.checks[-1].name, result.findings[0].code) == ("nvcc build", code)
    assert detail in result.checks[-1].detail


def test_checks_are_counted_by_outcome():
    results = [
        Check("torch matmul", "cuda:0 A100", "pass", 0.25),
        Check("torch matmul", "cuda:1 V100", "fail", 12.5, "bad\x1b[2J"),
        Check("cupy RawKernel", "cuda:1 V100", "skipped", 0, "cupy could not be imported"),
    ]
    assert checks.summary(results) == "1 passed, 1 failed, 1 skipped"
