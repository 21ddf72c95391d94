"""Whatever is tied to a package that moves, moves with it or blocks the fix by name."""

import pytest

import envsolve

WHL = "https://wheels.example/whl"
BLACKWELL = {"gpu": "rtx5090", "driver": "575"}


def conda(*pins, channels="pytorch, nvidia, conda-forge"):
    return f"channels: [{channels}]\ndependencies:\n" + "".join(f"  - {pin}\n" for pin in pins)


@pytest.mark.parametrize(
    ("pins", "gone", "present"),
    [
        (["python=3.9", "pytorch=1.10.0", "cudatoolkit=11.3", "cupy=9"], "cupy=9\n", "cupy=13"),
        (["python=3.11", "pytorch=2.5.1", "pytorch-cuda=12.4", "cuda-nvcc=12.4"], "12.4", "cuda-nvcc=12.8"),
        (["python=3.9", "pytorch=1.10.0", "cudatoolkit=11.3", "cupy", "numba"], "cudatoolkit", "cuda-toolkit=12.8"),
        (["python=3.10", "pytorch=2.1.0", "pytorch-cuda=12.1", "pytorch3d=0.7.5"], "pip", "pytorch3d>=0.7.5"),
        (
            ["python=3.10", "pytorch=2.1.2", "pytorch-cuda=12.1", "pip: [git+https://git.example/lab/detectron2.git]"],
            "torch==",
            "pytorch=2.",
        ),
    ],
)
def test_conda_pins_follow(fix, pins, gone, present):
    result, text = fix(conda(*pins), name="environment.yml", **BLACKWELL)
    assert result.status == "fixed"
    assert gone not in text
    assert present in text


def test_a_selector_that_brought_the_framework_gives_way_to_a_pin(fix):
    spec = conda("python=3.9", "pytorch-gpu=1.10", "cudatoolkit=11.2", "cupy=9.6", channels="conda-forge")
    text = fix(spec, "h100", "environment.yml", driver="570")[1]
    assert "- pytorch=2." in text
    assert "cupy" in text


def test_a_dependent_moves_past_its_cap_on_triton(fix):
    text = fix("torch==2.1.2\nopenai-whisper==20231117\n", python_version="3.10", **BLACKWELL)[1]
    assert "torch==2.7.0+cu128\nopenai-whisper==20240" in text


def test_a_package_moves_to_its_twin_for_an_older_cuda(fix):
    assert fix("cudf-cu13==25.10.0\n", driver="535", python_version="3.12")[1] == "cudf-cu12==25.10.0\n"


def test_a_binary_for_the_old_release_blocks_the_fix_by_name(fix):
    spec = f"--extra-index-url {WHL}/cu116\n-f https://wheels.example/dgl.html\ntorch==1.13.1+cu116\ndgl-cu116==0.9.1\n"
    result, text = fix(spec, "h100", driver="535", python_version="3.9")
    assert (result.status, text) == ("impossible", spec)
    assert "dgl" in result.blockers[0]


def test_a_wheel_by_address_is_not_swapped_for_a_source_build_in_the_same_step(fix):
    wheel = "https://files.example/flash_attn-2.6.3+cu123torch2.4cxx11abiFALSE-cp310-cp310-linux_x86_64.whl"
    result, _ = fix(f"torch==2.4.0\n{wheel}\n", python_version="3.10", **BLACKWELL)
    assert result.status == "impossible"
    assert "flash-attn" in result.blockers[0]


def test_two_packages_end_on_a_numpy_that_suits_both(fix):
    text = fix("torch==2.1.0\ncupy-cuda12x==14.0.0\nnumpy<2\n", "h100", driver="535", python_version="3.10")[1]
    assert text == "torch==2.1.0\ncupy-cuda12x==13.6.0\nnumpy<2\n"


def test_a_second_pin_of_the_package_does_not_hold_it_back(fix):
    text = fix("torch>=1.10,<2\ntqdm\ntorch==1.12.1\n", "h100", driver="535", python_version="3.10")[1]
    assert [line for line in text.split() if line.startswith("torch")] == ["torch==2.0.0+cu118"]


def test_a_mirror_of_plain_folders_stays_one(fix):
    spec = "-f https://mirror.example/pytorch-wheels/{}/\ntorch=={}\n"
    text = fix(spec.format("cu121", "2.4.1+cu121"), python_version="3.11", **BLACKWELL)[1]
    assert text == spec.format("cu128", "2.7.0+cu128")


def test_jax_is_never_left_on_the_cpu(fix):
    spec = "torch==1.9.0\njax[cuda12]==0.4.35\n"
    result, text = fix(spec, "v100", driver="470")
    assert (result.status, text) == ("impossible", spec)


def test_a_cpu_torch_beside_a_gpu_jax_is_left_alone(fix):
    spec = f"--extra-index-url {WHL}/cpu\ntorch==2.5.1+cpu\njax[cuda12]==0.4.38\n"
    assert fix(spec, driver="550", python_version="3.11")[0].status == "unchanged"


def test_the_repair_of_one_feature_says_that_the_rest_works(fix):
    result, _ = fix("torch==2.0.1\nnumpy<2\n", "rtx4090")
    assert any("the rest works as it is" in change.reason for change in result.changes)


def test_an_empty_range_is_an_error_that_fix_names(fix):
    result, _ = fix("torch==2.5.1\nnumpy>=2,<2\n")
    assert envsolve.audit("requirements.txt", gpu="a100").findings[0].code == "no-such-build"
    assert result.status == "impossible"
    assert "numpy>=2,<2" in result.blockers[0]


def test_a_change_that_leaves_the_verdict_undecided_is_not_called_fixed(fix):
    result, _ = fix("torch=2.5.1\ntorchvision==0.20.1\nnumpy==1.26.4\n", python_version="3.11", **BLACKWELL)
    assert result.status == "undecided"


def test_a_channel_label_for_one_cuda_follows_the_framework(fix):
    spec = conda("python=3.9", "pytorch=1.13.1", "pytorch-cuda=11.6", "dgl=1.1.2", channels="pytorch, lab/label/cu116")
    text = fix(spec, "h100", "environment.yml", driver="535")[1]
    assert "pytorch-cuda=11.8" in text
    assert "lab/label/cu118" in text
    assert "cu116" not in text


def test_a_change_within_a_one_line_list_is_named_without_its_brackets(fix):
    spec = conda("python=3.10", "pytorch=1.12.1", "cudatoolkit=11.6", channels="pytorch, conda-forge")
    assert " add nvidia " in str(fix(spec, "h100", "environment.yml", driver="580")[0])


def test_an_extension_leaves_its_own_channel_when_the_framework_moves_to_conda_forge(fix):
    spec = conda("python=3.10", "pytorch=2.1.0", "pytorch-cuda=12.1", "xformers::xformers=0.0.22")
    assert "  - xformers>=0.0.22\n" in fix(spec, name="environment.yml", **BLACKWELL)[1]


def test_an_nvidia_library_follows_its_package_to_the_older_cuda(fix):
    text = fix("cupy-cuda13x==13.6.0\nnvidia-cuda-nvrtc==13.0.88\n", "a100", driver="535", python_version="3.10")[1]
    assert text == "cupy-cuda12x==13.6.0\nnvidia-cuda-nvrtc-cu12==12.9.*\n"


def test_a_pip_section_may_not_overwrite_the_torch_under_condas_torchvision(fix, tmp_path):
    spec = conda("python=3.10", "pytorch=1.12.1", "cudatoolkit=11.6", "torchvision=0.13.1", "pip: [torchmetrics]")
    (tmp_path / "before.yml").write_text(spec.replace("nvidia, ", ""))
    errors = [own for own in envsolve.audit(tmp_path / "before.yml", gpu="a100").findings if own.severity == "error"]
    assert [(own.code, own.package) for own in errors] == [("companion-mismatch", "torchvision")]
    assert "torch==1.12.1" in fix(spec, "a100", "environment.yml", driver="580")[1]


def test_a_conda_package_without_kernels_follows_the_toolkit(fix):
    spec = conda("python=3.12", "pycuda", "cuda-version=13.0", channels="conda-forge")
    assert fix(spec, "t4", "environment.yml", driver="535")[1] == spec.replace("13.0", "12.9")


def test_a_conda_package_named_for_an_old_cuda_blocks_the_fix_by_name(fix):
    spec = conda("python=3.7", "pytorch=1.6.0", "cudatoolkit=10.1", "dgl-cuda10.1")
    result, text = fix(spec, "rtx3090", "environment.yml", driver="535")
    assert (result.status, text) == ("impossible", spec)
    assert "dgl-cuda10.1" in result.blockers[0]


@pytest.mark.parametrize("name", ["cudf", "cuvs"])
def test_a_pinned_release_without_kernels_stays_while_the_toolkit_moves(fix, name):
    spec = conda(f"{name}=25.10", "cuda-version=13.0", channels="conda-forge")
    assert fix(spec, "a100", "environment.yml", driver="535")[1] == spec.replace("13.0", "12.9")


def test_a_new_bound_leaves_out_the_cuda_in_a_version(fix):
    spec = conda("python=3.9", "pytorch=1.12.1", "cudatoolkit=10.2", "dgl=1.0.2.cu102")
    assert "  - dgl>=1.0.2\n" in fix(spec, "a100", "environment.yml", driver="535")[1]
