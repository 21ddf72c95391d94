import doctest
from pathlib import Path

import pytest

from envsolve.cli import main
from envsolve.commands import matrix
from envsolve.matrix import catalogue
from envsolve.model.versions import order


def installs(report):
    return [build["install"].partition(" --")[0] for build in report["builds"]]


def test_only_builds_that_work_are_listed_newest_first(envsolve):
    report = envsolve("matrix torch>=2.7 --gpu v100 --driver 535")
    versions = [order(build["version"]) for build in report["builds"]]
    assert versions == sorted(versions, reverse=True)
    assert {"pip install torch==2.11.0+cu126", "pip install torch==2.10.0"} <= set(installs(report))
    assert not {"pip install torch==2.11.0", "pip install torch==2.11.0+cu128"} & set(installs(report))
    assert report["total"] == len(report["builds"]) + report["failing"]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("torch>=1.12,<2.1", "--gpu h100 --driver 535"),
        ("torch==2.9.1", "--gpu v100"),
        ("torchvision==0.20.1", "--gpu a100 --driver 470"),
        ("jax==0.8.0", "--gpu t4 --driver 580"),
        ("cupy==13.6.0", "--gpu a100 --driver 535"),
        ("tensorflow==2.15.0", "--gpu a100 --driver 535"),
    ],
)
def test_audit_passes_each_install_line_and_picks_that_build(envsolve, capsys, name, target):
    listed = envsolve(f"matrix {name} {target}")["builds"]
    assert listed
    for build in listed:
        cuda = build["cuda"]
        seeing_a_driver = f"FROM unknown.example/base\nENV CONDA_OVERRIDE_CUDA={cuda}\n"
        Path("Dockerfile").write_text(f"{seeing_a_driver}RUN {build['install']}\n")
        assert main(["audit", "Dockerfile", *target.split()]) == 0, build["install"]
        judged = capsys.readouterr().out
        assert f"CUDA {cuda}" in judged or f"+cu{cuda.replace('.', '')}" in judged, build["install"]


def test_install_lines_bring_cuda_and_the_bounds_that_old_builds_need(envsolve):
    assert installs(envsolve("matrix jax==0.8.0 --gpu t4 --driver 535")) == ["pip install 'jax[cuda12]==0.8.0'"]
    assert installs(envsolve("matrix torch==2.2.2 --gpu t4"))[0] == "pip install torch==2.2.2 'numpy<2'"
    conda = "conda install 'pytorch=2.5.1=*cuda12.1*' pytorch-cuda=12.1"
    assert any(line.startswith(conda) for line in installs(envsolve("matrix pytorch==2.5.1 --gpu t4")))


def test_python_platform_and_fleets_narrow_the_list(envsolve):
    assert envsolve("matrix torch --gpu a100 --python-version 3.8 --limit 1")["builds"][0]["version"] == "2.4.1"
    windows = installs(envsolve("matrix torch==2.5.1 --gpu a100 --platform win-64"))
    assert "pip install torch==2.5.1+cu121" in windows and "pip install torch==2.5.1" not in windows
    assert installs(envsolve("matrix torch==2.11.0 --gpu p100 --gpu a100"))[0] == "pip install torch==2.11.0+cu126"


def test_without_a_target_each_build_has_its_range_and_floor(envsolve):
    report = envsolve("matrix torch==2.0.1 --limit 1")
    (build,) = report["builds"]
    assert (build["gpus"], build["driver_floor"], report["status"]) == ("sm_37-sm_89", "450.80.02", 0)


def test_when_nothing_works_the_cause_is_given(capsys):
    assert main(["matrix", "torch==2.0.1", "--gpu", "b200", "--python-version", "3.8", "--driver", "535"]) == 1
    assert "does not know" in capsys.readouterr().out
    assert main(["matrix", "vllm>=0.10", "--gpu", "k80"]) == 1
    assert "newest" in capsys.readouterr().out


def test_quiet_prints_only_install_lines(capsys):
    main(["matrix", "torch==2.4.1", "--gpu", "a100", "-q", "--limit", "1"])
    assert capsys.readouterr().out == "pip install torch==2.4.1\n"


def test_the_summary_counts_every_row(envsolve):
    report = envsolve("matrix")
    torch = next(package for package in report["packages"] if package["name"] == "torch")
    assert (
        torch["rows"]
        == len(catalogue.load().builds("torch"))
        == torch["measured"] + torch["documented"] + torch["inferred"]
    )
    assert report["matrix"] >= catalogue.load().updated()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tourch", "did you mean torch"),
        ("cublas", "nvidia-cublas"),
        ("left-pad", "lists its packages"),
        ("torch=", "not a name or a requirement"),
        ("numpy", "has no GPU code"),
        ("flash-attn", "only as source"),
        ("torch jax", "one package"),
        ("--gpu a100", "name a package"),
        ("torch --limit -1", "negative"),
        ("torch==2.0.1 --html missing/page.html", "cannot be written"),
    ],
)
def test_bad_usage(capsys, words, cause):
    assert main(["matrix", "-q", *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_cells_are_flat_records():
    found = {cell["sm"]: cell["status"] for cell in matrix.cells("tensorflow==2.11.0") if cell["name"] == "tensorflow"}
    assert (found[35], found[86], found[90]) == ("native", "native", "jit")
    assert {cell["status"] for cell in matrix.cells("cupy-cuda12x==13.6.0", gpu="a100", platform="win-64")} == {
        "unknown"
    }
    assert doctest.testmod(matrix) == (0, 1)
