import pytest

from envsolve.environments.loading import NoGpu, load


@pytest.fixture(autouse=True)
def two_gpus(stub_driver, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", stub_driver)
    monkeypatch.setenv("STUB_GPUS", "2")
    monkeypatch.setenv("CUDA_MODULE_LOADING", "LAZY")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_each_gpu_answers_for_each_image():
    answers = load([b"0 209", b"222 0"])
    assert [[(answer.gpu.arch.sm, answer.code, answer.name) for answer in image] for image in answers] == [
        [(90, 0, "CUDA_SUCCESS"), (80, 209, "CUDA_ERROR_NO_BINARY_FOR_GPU")],
        [(90, 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"), (80, 0, "CUDA_SUCCESS")],
    ]


def test_a_crash_or_hang_costs_one_answer(monkeypatch):
    monkeypatch.setenv("STUB_GPUS", "1")
    answers = load([b"crash", b"209", b"hang", b"0"], timeout=2)
    assert [answer.name if answer.code is None else answer.code for (answer,) in answers] == [
        "crash",
        209,
        "timeout",
        0,
    ]


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [("STUB_GPUS", "0", "finds no GPU"), ("CUDA_VISIBLE_DEVICES", "", "DEVICES=''"), ("STUB_INIT", "803", "error 803")],
)
def test_without_a_gpu_there_is_no_answer(monkeypatch, name, value, reason):
    monkeypatch.setenv(name, value)
    with pytest.raises(NoGpu, match=reason):
        load([b"0"])
