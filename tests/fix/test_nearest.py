import pytest

import envsolve
from envsolve.matrix import catalogue
from envsolve.model.build import Build
from envsolve.resolve.goal import Goal

WHL = "https://wheels.example/whl"


def test_another_build_of_the_same_version_comes_first(fix):
    result, text = fix("torch==1.12.1  # as in the paper\ntorchvision==0.13.1\ntqdm\n")
    assert result.status == "fixed"
    assert "torch==1.12.1+cu113  # as in the paper\ntorchvision==0.13.1+cu113\ntqdm\n" in text
    assert "numpy<2" in text
    assert "/whl/cu113\n" in text


def test_then_the_nearest_version_on_the_same_mirror(fix):
    _, text = fix(f"--index-url {WHL}/cu117\ntorch==1.13.1\ntorchaudio\nnumpy<2\n", "h100")
    assert text == f"--index-url {WHL}/cu118\ntorch==2.0.0+cu118\ntorchaudio==2.0.1+cu118\nnumpy<2\n"


def test_python_moves_last(fix):
    spec = "channels: [pytorch]\ndependencies:\n  - python={}\n  - pytorch=1.4.0\n  - cudatoolkit=10.1\n"
    assert "python=3.7\n" in fix(spec.format("3.7"), name="environment.yml")[1]
    assert "python=3.8\n" in fix(spec.format("3.7"), "h100", name="environment.yml")[1]


def test_a_conda_fix_pins_the_cuda_build_and_swaps_the_selector(fix):
    spec = (
        "channels:\n  - pytorch\ndependencies:\n  - python=3.10\n  - pytorch=2.2.2\n  - cpuonly\n  - cudatoolkit=11.3\n"
    )
    text = fix(spec, name="environment.yml")[1]
    assert all(part in text for part in ("pytorch=2.2.2=*cuda11.8*", "pytorch-cuda=11.8", "- nvidia"))
    assert "cpuonly" not in text
    assert "cudatoolkit" not in text


def test_with_no_driver_the_lowest_floor_wins_a_tie(fix):
    assert "2.4.1+cu118" in fix("torch==2.4.1\n", platform="win-64")[1]


def test_a_freeze_loses_the_old_builds_libraries(fix):
    freeze = "torch==2.0.1\ntriton==2.0.0\nnvidia-cudnn-cu11==8.5.0.96\nnvidia-cublas-cu11==11.10.3.66\nnumpy==1.26.4\n"
    assert fix(freeze, "h100", source="pypi")[1] == "torch==2.1.0\nnumpy==1.26.4\n"


def test_an_undeclared_dependency_is_added(fix):
    assert "\npackaging\n" in fix("torch==1.12.1\ntorchvision==0.13.1\n", "h100", source="pypi")[1]


def test_source_moves_a_spec_off_other_channels(fix):
    spec = (
        "channels:\n  - pytorch\n  - defaults\ndependencies:\n  - python=3.9\n  - pytorch=1.9.0\n  - cudatoolkit=10.2\n"
    )
    text = fix(spec, "h100", name="environment.yml", source="pypi,conda-forge")[1]
    assert text.startswith("channels:\n  - conda-forge\n  - nodefaults\n")


def test_a_wheelhouse_limits_the_candidates():
    goal = Goal((), catalogue.load(), wheels=frozenset({("torch", "2.4.1")}))
    assert goal.may_use(Build("torch", "2.4.1", "pypi", "linux-64"))
    assert not goal.may_use(Build("torch", "2.4.1", "pytorch-index", "linux-64", local="cu118"))


def test_latest_takes_the_newest_that_works(fix):
    assert "torch==2.7.1+cu118" in fix("torch==1.12.1\n", driver="470", strategy="latest", python_version="3.10")[1]


def test_as_of_leaves_out_later_releases(fix):
    result, _ = fix("torch==1.12.1\n", "h100", source="pypi", as_of="2023-06-01")
    assert result.status == "impossible"
    assert "the sources or date allowed block it" in result.blockers[0]


def test_cupy_is_renamed_for_the_images_cuda(fix):
    spec = "FROM nvidia/cuda:12.4.1-devel-ubuntu22.04\nRUN pip install cupy-cuda11x==13.3.0\n"
    assert fix(spec, name="Dockerfile")[1] == spec.replace("cuda11x", "cuda12x")


def test_plain_jax_gets_its_cuda_extra(fix):
    assert fix("jax==0.4.30\n")[1] == "jax[cuda12]==0.4.30\n"


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ("torch==2.4.1\n", {"gpu": "rtx5090", "driver": "535"}, "the lowest that would do is 570"),
        ("torch==1.12.1\n", {"gpu": "h100", "keep": "torch"}, "--keep torch blocks it"),
        ("torch==1.12.1\n", {"gpu": "h100", "python_version": "3.7"}, "Python 3.7 blocks it"),
        ("torch==2.4.1\n", {"gpu": ["k80@470", "rtx5090@580"]}, "split it into 2"),
        ("torch==1.12.1\n", {"require_proof": True}, "it is not proved"),
    ],
)
def test_when_nothing_works_it_names_the_blocker_and_touches_nothing(fix, tmp_path, spec, options, words):
    result, text = fix(spec, **options)
    assert (result.status, text) == ("impossible", spec)
    assert words in " ".join(result.blockers)
    assert [path.name for path in tmp_path.iterdir()] == ["requirements.txt"]


def test_one_stack_serves_a_fleet(fix):
    fleet = ["v100@535", "rtx5090@575"]
    assert "torch==2.8.0" in fix("torch==2.4.1\n", fleet)[1]
    assert envsolve.audit("requirements.txt", gpu=fleet).verdict == "pass"


def test_other_warnings_are_left_alone(fix):
    result, text = fix("torch==2.1.0\nnumpy\n")
    assert (result.status, text) == ("unchanged", "torch==2.1.0\nnumpy\n")


def test_a_stack_under_which_the_code_runs_is_preferred(fix, tmp_path):
    options = {"gpu": "v100", "python_version": "3.10", "strategy": "latest"}
    assert "torch==2.14.1+cu126" in fix("torch==2.11.0\n", **options)[1]
    (tmp_path / "train.py").write_text("import torch\ntorch.qr(torch.eye(2))\n")
    assert "torch==2.13.0+cu126" in fix("torch==2.11.0\n", **options)[1]


def test_otherwise_each_removed_api_is_listed(fix, tmp_path):
    (tmp_path / "train.py").write_text("import torch\nfrom torch._six import inf\n")
    result, _ = fix("torch==1.13.1\n", "h100")
    [use] = [finding for finding in result.findings if finding.code == "removed-api"]
    assert (use.file.removeprefix("./"), use.line) == ("train.py", 2)


def test_a_listing_becomes_a_spec(fix, tmp_path):
    listing = "Package Version\n------- -------\ntorch   1.12.1\ntqdm    4.64.0\n"
    with pytest.raises(envsolve.InputError, match="--output"):
        fix(listing, name="pip-list.txt")
    _, text = fix(listing, name="pip-list.txt", write=False, output="new.txt")
    assert text == listing
    assert {"torch==1.12.1+cu113", "tqdm==4.64.0"} <= set((tmp_path / "new.txt").read_text().split())


def test_in_a_directory_the_spec_with_findings_is_fixed_and_of_several_the_main_one(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==1.12.1\n")
    (tmp_path / "requirements-docs.txt").write_text("sphinx\n")
    assert envsolve.fix(tmp_path, gpu="a100", offline=True).path.endswith("requirements.txt")
    (tmp_path / "requirements-old.txt").write_text("torch==1.4.0\n")
    assert envsolve.fix(tmp_path, gpu="a100", offline=True).path.endswith("requirements.txt")


def test_a_dockerfile_and_its_requirements_change_together(fix, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==1.4.0\n")
    result, text = fix(
        "FROM python:3.7-slim\nCOPY requirements.txt .\nRUN pip install -r requirements.txt\n", "h100", "Dockerfile"
    )
    assert text.startswith("FROM python:3.8-slim\n")
    assert "torch==2.0.0+cu118" in (tmp_path / "requirements.txt").read_text()
    assert len(result.written) == len(result.backups) == 2


@pytest.mark.parametrize(
    ("spec", "options", "expected"),
    [
        ("torch==1.12.1\ntorchtext==0.13.1\n", {"gpu": "h100"}, ["torch==2.0.0+cu118", "torchtext==0.15.1"]),
        ("jax==0.4.25\njaxlib==0.4.25\n", {}, ["jax[cuda12]==0.4.25"]),
        (f"--extra-index-url {WHL}/cu111\ntorch==1.9.0+cu111\n", {"gpu": "rtx4090"}, ["torch==1.13.0+cu116"]),
        ("torch==2.7.0\ntriton==3.3.0\nnvidia-cudnn-cu12==9.5.1.17\n", {"gpu": "t4", "driver": "470"}, ["2.7.0+cu118"]),
        ("bitsandbytes==0.38.1\ntorch==2.10.0\n", {}, ["bitsandbytes==0.45.3", "torch==2.10.0\n"]),
    ],
)
def test_what_else_moves(fix, spec, options, expected):
    text = fix(spec, **options)[1]
    assert [part for part in expected if part not in text] == []


def test_a_constraint_moves_with_its_package(fix, tmp_path):
    (tmp_path / "constraints.txt").write_text("torch==2.4.1\n")
    assert fix("-c constraints.txt\ntorch\n", "rtx5090")[0].status == "fixed"
    assert (tmp_path / "constraints.txt").read_text() == "torch==2.7.0\n"


def test_a_conda_extension_lets_go_of_its_build_for_the_old_torch(fix):
    pins = "python=3.8, pytorch=1.10.1, cudatoolkit=11.3, pytorch-scatter=2.0.9=py38_torch_1.10.0_cu113"
    assert "pytorch-scatter>=2.0.9" in fix(f"channels: [pytorch, pyg]\ndependencies: [{pins}]\n", "h100", "env.yml")[1]


def test_a_wheel_that_replaces_a_conda_package_brings_its_own_cuda(fix):
    spec = "dependencies:\n  - python=3.7\n  - cudatoolkit=10.0\n  - tensorflow-gpu=1.15\n"
    assert "tensorflow[and-cuda]" in fix(spec, "h100", "environment.yml")[1]


def test_a_later_ubuntu_is_preferred_to_a_later_cuda(fix):
    image = "FROM nvidia/cuda:11.3.1-cudnn8-runtime-ubuntu20.04\nRUN apt-get install -y python3-pip\n"
    text = fix(image + "RUN pip install torch==1.12.1\n", "rtx5090", "Dockerfile")[1]
    assert "ubuntu22.04" in text
    assert "cuda:13" not in text


@pytest.mark.parametrize(
    ("name", "spec", "options", "words"),
    [
        ("requirements.txt", "torch==2.4.1\n", {"gpu": "rtx5090", "as_of": "2024-12-01"}, "date allowed"),
        ("requirements.txt", "torch==2.4.1\n", {"gpu": "orin", "driver": "540"}, "the driver blocks it"),
        ("requirements.txt", "torch==2.11.0\nflash-attn==2.8.3\n", {"gpu": "gtx1080"}, "flash-attn"),
        (
            "pixi.toml",
            '[workspace]\nplatforms = ["linux-64"]\n[dependencies]\ncupy = "*"\n',
            {"platform": "win-64"},
            "platform",
        ),
    ],
)
def test_the_blocker_is_the_true_one(fix, name, spec, options, words):
    result, text = fix(spec, name=name, **options)
    assert (result.status, text) == ("impossible", spec)
    assert words in " ".join(result.blockers)


def test_python_moves_in_every_stage_that_shares_the_packages(fix):
    spec = (
        "FROM python:3.8 AS b\nRUN python -m venv /v\nENV PATH=/v/bin:$PATH\nRUN pip install torch==2.4.1\n"
        "FROM python:3.8-slim\nCOPY --from=b /v /v\nENV PATH=/v/bin:$PATH\n"
    )
    assert fix(spec, "rtx5090", "Dockerfile")[1].count("FROM python:3.9") == 2


def test_an_architecture_list_is_extended_when_torch_comes_from_the_image(fix):
    recipe = "FROM pytorch/pytorch:2.1.0-cuda12.1-cudnn8-devel\n"
    recipe += "ENV TORCH_CUDA_ARCH_LIST={}\nRUN pip install mmcv==2.2.0\n"
    result, text = fix(recipe.format("7.0"), name="Dockerfile", driver="535")
    assert text == recipe.format('"7.0;8.0"')
    assert "  TORCH_CUDA_ARCH_LIST=7.0;8.0  " in str(result)
