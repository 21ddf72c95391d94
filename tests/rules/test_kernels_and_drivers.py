import pytest

from envsolve.matrix import catalogue
from envsolve.model.kernels import Arch

INDEX = "--extra-index-url https://wheels.example/whl"
GENERATIONS = [35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120]
MEASURED = [
    b for b in catalogue.load().builds("torch") if (b.origin, b.platform, b.basis) == ("pypi", "linux-64", "measured")
]


@pytest.mark.parametrize(
    ("pin", "gpu", "driver", "expected"),
    [
        ("torch==1.12.1", "a100", "", ["arch-too-new"]),
        ("torch==1.12.1", "t4", "", []),
        ("torch==2.4.1", "rtx4090", "525.60.13", []),
        ("torch==2.4.1", "rtx4090", "525.60.11", []),
        ("torch==2.4.1", "rtx5090", "", ["arch-too-new"]),
        ("torch==2.4.1", "t4", "470", ["driver-too-old"]),
        ("torch==2.11.0", "v100", "", ["arch-dropped"]),
        ("torch==2.11.0", "v100", "580", ["arch-dropped"]),
        ("torch==1.5.0", "t4", "418.87", ["driver-too-old"]),
        ("torch==2.7.0", "h100", "470", ["driver-broken", "driver-too-old"]),
        ("torch==1.12.1", "k80", "535", ["driver-broken"]),
    ],
)
def test_a_wheel_on_a_gpu_and_driver(codes, pin, gpu, driver, expected):
    assert codes(pin, gpu, driver=driver) == expected


@pytest.mark.parametrize("build", MEASURED, ids=lambda build: build.version)
def test_the_verdict_for_each_torch_release_follows_its_binaries(audit, build):
    for arch in map(Arch.of, GENERATIONS):
        cubin = any(own.arch.major == arch.major and own.arch.minor <= arch.minor for own in build.kernels.sass)
        ptx = any(own.arch <= arch for own in build.kernels.ptx) and (float(build.cuda) >= 11 or arch.major < 8)
        assert audit(f"torch=={build.version}", str(arch)).verdict == ("pass" if cubin or ptx else "fail"), arch


def test_ptx_does_not_save_cuda_10_on_ampere(audit):
    [error] = [finding for finding in audit("torch==1.4.0").findings if finding.severity == "error"]
    assert (error.code, error.evidence[0].basis) == ("arch-too-new", "measured")
    assert "with PTX" in error.label


def test_a_build_that_only_has_ptx_for_the_gpu_warns_and_needs_its_own_driver(codes):
    spec = f"{INDEX}/cu130\ntorch==2.9.0+cu130"
    assert codes("tensorflow[and-cuda]==2.15.1", "h100", "warning", driver="535") == ["ptx-jit-only"]
    assert codes("tensorflow[and-cuda]==2.15.1", "h100", driver="525") == ["ptx-too-new"]
    assert codes(spec, "rtx5090", "warning") == []


def test_without_a_driver_the_lowest_is_stated(audit):
    [note] = audit("torch==2.4.1", "t4").findings
    assert (note.code, note.severity) == ("driver-floor", "note")
    assert "525.60.11" in note.message


def test_windows_has_its_own_floors(codes):
    spec = f"{INDEX}/cu121\ntorch==2.4.1+cu121"
    assert codes(spec, "rtx3080", driver="527.56", platform="win-64") == ["driver-too-old"]
    assert codes(spec, "rtx3080", driver="528.49", platform="win-64") == []


@pytest.mark.parametrize(("gpu", "expected"), [("a100", []), ("rtx3090", ["driver-too-old"])])
def test_forward_compatibility_is_for_datacentre_gpus(codes, gpu, expected):
    assert codes("FROM nvidia/cuda:12.4.1-runtime-ubuntu22.04", gpu, driver="535") == expected


def test_with_no_target_the_supported_range_is_stated(audit):
    result = audit("torch==2.4.1", ())
    if result.machines[0].gpus:
        pytest.skip("this machine has a GPU")
    assert result.verdict == "undecided"
    assert "Maxwell (sm_50) to Hopper (sm_90), with driver 525.60.11" in result.findings[0].message


def test_an_unknown_pinned_framework_is_undecided_and_another_package_is_not(audit):
    assert audit("torch==99.0.0").verdict == "undecided"
    assert audit("torch==2.4.1\nxformers==99.0").verdict == "pass"


def test_a_spec_without_gpu_packages_passes_with_a_note(audit):
    result = audit("requests==2.32.0\nnumpy")
    assert (result.verdict, [finding.code for finding in result.findings]) == ("pass", ["no-gpu-package"])


def test_a_fleet_is_judged_kind_by_kind(audit):
    report = audit("torch==2.4.1", ["v100@535", "rtx5090@575"]).to_json()
    assert [target["verdict"] for target in report["targets"]] == ["pass", "fail"]
    assert "5090" in report["findings"][0]["machine"]
