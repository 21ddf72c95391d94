"""What is unknown does not pass, and what a recipe visibly cures does not fail."""

import pytest

import envsolve

TORCH = "FROM pytorch/pytorch:2.4.0-cuda12.1-cudnn9-devel\n"
NVCC12 = "FROM nvidia/cuda:12.1.1-devel-ubuntu22.04\nRUN apt-get install -y python3-pip\n"
MMDET = "RUN pip install mmcv==2.2.0 mmdet==3.3.0\n"
SITE = "/opt/conda/lib/python3.11/site-packages"
LIFT = "sed -i \"s/mmcv_maximum_version = '2.2.0'/mmcv_maximum_version = '2.3.0'/\""


def severities(result, code):
    return [finding.severity for finding in result.findings if finding.code == code]


@pytest.mark.parametrize(
    ("tag", "gpu", "driver", "code"),
    [
        ("v0.4.5-cu124", "b200", "580", "arch-too-new"),
        ("v0.5.20-cu130", "v100", "580", "arch-dropped"),
        ("v0.5.20-cu130", "a100", "535", "driver-too-old"),
    ],
)
def test_a_build_that_an_image_is_inferred_to_hold_only_warns(audit, tag, gpu, driver, code):
    result = audit(f"FROM lmsysorg/sglang:{tag}", gpu, driver=driver)
    assert result.verdict != "fail" and "warning" in severities(result, code)


def test_the_rest_of_such_an_image_is_still_certain(codes):
    assert codes("FROM vllm/vllm-openai:v0.10.0", "rtx4090", driver="535.183") == ["driver-too-old"]
    spec = "FROM lmsysorg/sglang:v0.5.20-cu130\nRUN pip install torch==2.4.0"
    assert "arch-too-new" in codes(spec, "b200", driver="580")


@pytest.mark.parametrize(
    ("image", "driver", "verdict"),
    [
        ("nvcr.io/nvidia/pytorch:26.11-py3", "470", "undecided"),
        ("nvcr.io/nvidia/cuda-dl-base:26.12-py3", "535", "undecided"),
        ("nvcr.io/nvidia/pytorch:26.11-py3", "580", "pass"),
        ("nvcr.io/nvidia/pytorch:26.10-py3", "470", "fail"),
        ("nvidia/cuda:13.3.0-runtime-ubuntu24.04", "470", "fail"),
        ("nvidia/cuda:13.3.0-runtime-ubuntu24.04", "580", "pass"),
        ("nvidia/cuda:13.5.0-runtime-ubuntu24.04", "580", "undecided"),
    ],
)
def test_forward_compatibility_with_unknown_branches(audit, image, driver, verdict):
    assert audit(f"FROM {image}", "t4", driver=driver).verdict == verdict


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("RUN HOROVOD_WITHOUT_PYTORCH=1 pip install horovod==0.28.1", []),
        ("ENV HOROVOD_WITHOUT_PYTORCH=1\nRUN pip install horovod==0.28.1", []),
        ("RUN HOROVOD_WITHOUT_PYTORCH=0 pip install horovod==0.28.1", ["error"]),
        ("RUN HOROVOD_WITHOUT_MXNET=1 pip install horovod==0.28.1", ["error"]),
        ("RUN pip install horovod==0.28.1\nENV HOROVOD_WITHOUT_PYTORCH=1", ["error"]),
    ],
)
def test_code_that_a_variable_leaves_out_cannot_conflict(audit, text, found):
    assert severities(audit(TORCH + text, driver="580"), "companion-mismatch") == found


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        (MMDET, "error"),
        (MMDET + f"RUN {LIFT} {SITE}/mmdet/__init__.py", "warning"),
        (MMDET + f"RUN cd {SITE}/mmdet && {LIFT} __init__.py", "warning"),
        (MMDET + f"RUN {LIFT} $(python -m site --user-site)/mmdet/__init__.py", "warning"),
        (MMDET + f"RUN {LIFT} $(python -c 'import mmdet; print(mmdet.__file__)')", "warning"),
        (MMDET + f'RUN F=$(find / -path "*/mmdet/__init__.py") && {LIFT} "$F"', "warning"),
        (MMDET + f"RUN find / -path '*/mmdet/__init__.py' -exec {LIFT} {{}} +", "warning"),
        (MMDET + f"RUN find / -path '*/mmdet/__init__.py' | xargs {LIFT}", "warning"),
        (MMDET + f"RUN perl -pi -e 's/2.2.0/2.3.0/' {SITE}/mmdet/__init__.py", "warning"),
        (MMDET + f"RUN patch -p1 -d {SITE}/mmdet < /fix.patch", "warning"),
        (MMDET + f"RUN cp /mine.py {SITE}/mmdet/__init__.py", "warning"),
        (MMDET + f"RUN sed -n /mmcv/p {SITE}/mmdet/__init__.py", "error"),
        (MMDET + f"RUN {LIFT} {SITE}/mmpose/__init__.py", "error"),
        (MMDET + "RUN sed -i s/mmdet/x/ /etc/hosts", "error"),
        (f"RUN pip install mmdet==3.2.0 && {LIFT} {SITE}/mmdet/__init__.py\n" + MMDET, "error"),
        (f"RUN pip install mmcv==2.2.0 mmsegmentation==1.2.2 && {LIFT} {SITE}/mmseg/__init__.py", "warning"),
        (f"RUN pip install mmcv-full==1.7.1 && sed -i s/14/17/ {SITE}/mmcv/version.py", "error"),
    ],
)
def test_an_edit_of_the_installed_package_leaves_a_warning(audit, text, severity):
    assert severities(audit(TORCH + text, driver="580"), "companion-mismatch") == [severity]


@pytest.mark.parametrize(
    ("edit", "fails"), [("true", True), ("sed -i s/c++14/c++17/ setup.py", False), ("git apply /fix.patch", False)]
)
@pytest.mark.parametrize(
    "clone", ["-b v2.0.1 https://git.example/mmcv", "-b v0.5.4 https://git.example/MinkowskiEngine"]
)
def test_an_edited_checkout_is_not_its_release(audit, clone, edit, fails):
    result = audit(TORCH + f"RUN git clone {clone} /src && cd /src && {edit} && pip install .", driver="580")
    assert (result.verdict == "fail") is fails


def test_a_fix_leaves_an_edited_pair_alone(tmp_path):
    path = tmp_path / "Dockerfile"
    path.write_text(NVCC12 + "RUN pip install torch==2.0.1\n" + MMDET + f"RUN {LIFT} {SITE}/mmdet/__init__.py\n")
    assert envsolve.fix(path, offline=True, write=True, gpu="a100", driver="580").status == "fixed"
    assert MMDET in path.read_text()


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("ENV TORCH_CUDA_ARCH_LIST=8.0\nRUN pip install natten==0.14.6", ["error"]),
        ("ENV TORCH_CUDA_ARCH_LIST=9.0\nRUN pip install natten==0.14.6", []),
        ("ENV TORCH_CUDA_ARCH_LIST=9.0\nRUN pip install natten==0.15.0", ["warning"]),
        ("RUN pip install git+https://git.example/TransformerEngine.git@v1.13", []),
        ("RUN pip install flash-attn==2.0.4", []),
        ("ENV TORCH_CUDA_ARCH_LIST=8.0\nRUN pip install flash-attn==2.0.4", []),
    ],
)
def test_where_a_release_takes_its_architectures_from(audit, text, found):
    assert severities(audit(TORCH + text, "h100", driver="580"), "compiler-arch") == found


@pytest.mark.parametrize(("version", "found"), [("2.0.5", ["error"]), ("2.0.6", [])])
def test_a_release_that_fetches_no_wheel_needs_the_right_nvcc(audit, version, found):
    spec = NVCC12 + f"RUN pip install torch==2.0.1 && pip install flash-attn=={version}"
    assert severities(audit(spec, driver="580"), "compiler-mismatch") == found


@pytest.mark.parametrize(("gpu", "found"), [("h100", ["error"]), ("rtx4090", [])])
def test_a_default_list_holds_only_what_nvcc_knows(audit, gpu, found):
    spec = "FROM pytorch/pytorch:2.0.1-cuda11.7-cudnn8-devel\nRUN pip install flash-attn==1.0.9"
    own = [one for one in audit(spec, gpu, driver="580").findings if one.package == "flash-attn"]
    assert [finding.severity for finding in own if finding.code == "compiler-arch"] == found


def test_two_plugins_clash_over_the_device_type(audit):
    result = audit("jax[cuda12]==0.7.2\njax-cuda13-plugin==0.7.2", driver="580")
    clash = next(finding for finding in result.findings if finding.code == "duplicate-provider")
    assert "device type cuda" in clash.message and "PJRT_Api already exists" in clash.symptom


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("cuda-tile", "undecided"),
        ("torch==2.8.0\nflash-attn-4==4.0.0b4", "undecided"),
        ("torch==2.8.0\nnvidia-cublas-cu12==12.8.4.1\nquack-kernels==0.2.4", "pass"),
        ("vllm", "pass"),
        ("numpyro", "pass"),
        ("numpyro[cuda13]", "pass"),
        ("numpyro\njax", "fail"),
        ("numpyro\njax[cuda13]", "pass"),
        ("chatterbox-tts==0.1.7", "fail"),
        ("chai-lab", "fail"),
    ],
)
def test_packages_whose_names_do_not_mark_them(audit, text, verdict):
    assert audit(text, "b200", driver="580", python_version="3.12").verdict == verdict


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("cuda-python", ["warning"]),
        ("cuda-bindings==13.0.1", ["warning"]),
        ("cuda-python<13", []),
        ("torch==2.10.0\ncuda-python", []),
    ],
)
def test_bindings_need_the_driver_of_their_cuda(audit, text, found):
    assert severities(audit(text, driver="535"), "driver-too-old") == found


@pytest.mark.parametrize(("option", "found"), [("", []), ("--no-deps", ["error"])])
def test_a_library_wheel_that_comes_along_counts(audit, option, found):
    spec = f"FROM python:3.12\nRUN pip install nvidia-cuda-nvrtc-cu12 && pip install {option} openmm-cuda-12==8.2.0"
    assert severities(audit(spec, driver="580"), "toolkit-mismatch") == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("flax", []),
        ("equinox", []),
        ("brax", []),
        ("flax>=0.10.7", ["companion-mismatch"]),
        ("flax==0.10.7", ["companion-mismatch"]),
    ],
)
def test_an_open_dependent_follows_a_pinned_front(codes, text, found):
    assert codes(f"jax[cuda12]==0.4.28\n{text}", driver="580", python_version="3.10") == found


def test_a_package_finds_the_libraries_that_its_own_dependency_has_loaded(audit):
    spec = "pylibraft-cu12==26.10.0\ncuda-toolkit[cublas,curand,cusolver,cusparse]==12.9.1"
    result = audit(spec, "h100", driver="580", python_version="3.12")
    assert not [finding for finding in result.findings if "does not look" in finding.message]


def test_a_wheel_is_judged_though_its_name_matches_the_parts_of_condas_toolkit(audit):
    result = audit("cuda-quantum-cu12==0.16.0.post1", "a100", driver="470", python_version="3.12")
    assert "cuda-quantum-cu12" in result.to_json()["judged"] and result.verdict == "fail"
