"""Verdicts that hang on one row of the image and package tables, as the makers' own files give it."""

import pytest

from envsolve.matrix.images import image

NGC = "FROM nvcr.io/nvidia/pytorch:{}-py3"


@pytest.mark.parametrize(
    ("month", "driver"),
    [
        ("19.08", "396.44"),
        ("19.10", "396.44"),
        ("21.04", "455.45"),
        ("21.06", "460.73"),
        ("21.12", "470.82"),
        ("22.01", "440.118"),
        ("22.04", "460.73"),
        ("23.08", "450.80.02"),
        ("23.10", "510.108"),
        ("23.12", "450.80.02"),
        ("24.03", "545.23"),
        ("24.06", "525.105"),
        ("24.10", "525.105"),
        ("25.02", "525.105"),
    ],
)
def test_ngc_accepts_the_older_drivers_of_its_release_notes(audit, month, driver):
    findings = audit(NGC.format(month), "p100" if month < "20" else "t4", driver=driver).findings
    assert "driver-too-old" not in [finding.code for finding in findings]


@pytest.mark.parametrize(("month", "driver"), [("19.06", "396.44"), ("22.05", "440.118"), ("24.01", "510.108")])
def test_ngc_refuses_the_drivers_that_its_release_notes_leave_out(codes, month, driver):
    assert "driver-too-old" in codes(NGC.format(month), "p100", driver=driver)


@pytest.mark.parametrize("month", ["25.09", "26.07"])
def test_ngc_torch_has_kernels_for_thor(codes, month):
    assert "arch-too-new" not in codes(NGC.format(month), "thor", driver="580")


@pytest.mark.parametrize(("tag", "refused"), [("v0.6.4", True), ("v0.6.5", False), ("v0.7.3", False), ("v0.8.0", True)])
def test_vllm_images_have_the_cuda_of_the_release_pipeline(codes, tag, refused):
    assert ("driver-too-old" in codes(f"FROM vllm/vllm-openai:{tag}", "rtx4090", driver="535.183")) is refused


@pytest.mark.parametrize(("tag", "refused"), [("v0.9.2", False), ("v0.10.0", True), ("v0.10.1", False)])
def test_one_vllm_image_is_reported_to_have_lost_blackwell(codes, tag, refused):
    spec = f"FROM vllm/vllm-openai:{tag}"
    assert not codes(spec, "rtx5090", driver="580")
    assert ("arch-too-new" in codes(spec, "rtx5090", "warning", driver="580")) is refused


@pytest.mark.parametrize(("tag", "refused"), [("1.0.0", True), ("1.0.1", False), ("1.0.2", False)])
def test_the_first_text_generation_image_ends_up_with_pypis_torch(codes, tag, refused):
    found = codes(f"FROM ghcr.io/huggingface/text-generation-inference:{tag}", "h100", driver="580")
    assert ("arch-too-new" in found) is refused


@pytest.mark.parametrize("tag", ["v0.4.7-cu124", "v0.5.5-cu130"])
def test_sglang_tags_whose_torch_the_table_cannot_tell_are_unknown(tag):
    assert image(f"lmsysorg/sglang:{tag}") is None


@pytest.mark.parametrize(
    ("requirement", "refused"),
    [
        ("torch-scatter==2.1.2", True),
        ("natten==0.17.5", False),
        ("git+https://github.com/NVIDIA/TransformerEngine.git@v1.13", False),
    ],
)
def test_some_extensions_ignore_torchs_list_of_architectures(codes, requirement, refused):
    spec = f"""
        FROM pytorch/pytorch:2.5.1-cuda12.4-cudnn9-devel
        ENV TORCH_CUDA_ARCH_LIST=8.0 FORCE_CUDA=1 NATTEN_CUDA_ARCH=9.0
        RUN pip install --no-build-isolation {requirement}
    """
    assert bool(codes(spec, "h100", driver="580")) is refused
