"""Each kind of message, in the least text that shows it."""

import pytest

from envsolve.logs import diagnose

SITE = "/env/lib/python3.10/site-packages"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
MISSING = "cannot open shared object file: No such file or directory"
TORCH_SYMBOL = "undefined symbol: _ZN2at4_ops5zeros4callEN3c108ArrayRefIlEE"
NO_OPERATOR = "NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:\n"
TOO_OLD_FOR_FLASH = "requires device with capability > (8, 0) but your GPU has capability (7, 5) (too old)\n"


def frame(path, code=""):
    return f'  File "{path}", line 1, in f\n    {code}\n'


def warning(gpu, sm, archs):
    return (
        f"{gpu} with CUDA capability {sm} is not compatible with the current PyTorch installation.\n"
        f"The current PyTorch install supports CUDA capabilities {archs}.\n"
    )


def ranged(gpu, capability, low, high):
    return (
        f"Found GPU0 {gpu} which is of cuda capability {capability}.\n"
        f"Minimum and Maximum cuda capability supported by this version of PyTorch is\n({low}) - ({high})\n"
    )


LOGS = {
    "arch-too-new": [
        "on my RTX 5090:\n" + NO_KERNEL,
        "cuda runtime error (48) at /pytorch/aten/src/THC/THCGeneral.cpp:1",
        "THCudaCheck FAIL file=/pytorch/aten/src/THC/THCGeneral.cpp line=383 error=11 : invalid argument",
        "failed to run cuBLAS routine: CUBLAS_STATUS_EXECUTION_FAILED",
        "on an H100: Exception: cublasLt ran into an error!",
        "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR",
        frame(f"{SITE}/mmcv/ops/nms.py", "ext_module.nms(x)") + NO_KERNEL,
        NO_OPERATOR + "but your GPU has capability (12, 0) (too new)",
        "Error Code 1: Internal Error (Unsupported SM: 0xc00)",
        "[WARNING]your gpu arch (8, 6) isn't compiled in prebuilt, may cause invalid device function.",
        "The GPU compute capability in your current machine is 120, which is not supported by Paddle",
        frame(f"{SITE}/gsplat/rendering.py", "_C.projection_fwd(means)") + NO_KERNEL,
        "error 209: no kernel image is available for execution on the device /project/csrc/sampling.cu:12",
    ],
    "arch-dropped": [
        NO_KERNEL + "this is a v100",
        ranged("GeForce GTX 1060", "6.1", "7.0", "12.0"),
        "RuntimeError: FlashAttention only supports Ampere GPUs or newer.",
        "ptxas a.ptx, line 9; error   : Feature '.bf16' requires .target sm_80 or higher",
        "UnsupportedCUDAError: A GPU with NVIDIA Volta™ (Compute Capability 7.0) or newer architecture is required.",
        "Error Code 9: API Usage Error (Target GPU SM 61 is not supported by this TensorRT release.)",
        "Error Code 1: Internal Error (Unsupported SM: 0x601)",
        frame("main.py") + "xgboost.core.XGBoostError: ../src/a.cuh: 447: This program was not compiled for SM 37",
    ],
    "ptx-jit-only": ["TensorFlow was not built with CUDA kernel binaries compatible with compute capability 9.0."],
    "driver-too-old": [
        "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime version",
        "Cuda initialization failure with error 35.",
        "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver",
        f"ImportError: {SITE}/vllm/_C.abi3.so: undefined symbol: cuTensorMapEncodeTiled",
        "  - nothing provides __cuda needed by pytorch-2.5.1-cuda120",
    ],
    "driver-broken": [
        "Failed to initialize NVML: Driver/library version mismatch",
        'could not select device driver "" with capabilities: [[gpu]].',
        f"libcudart.so.11.0: {MISSING}\nlibcuda.so.1: {MISSING}",
        "Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions? Error 2: out of memory",
        "cudaGetDeviceCount returned 38",
    ],
    "ptx-too-new": [
        "LinkerError: [222] Call to cuLinkAddData results in UNKNOWN_CUDA_ERROR",
        "Using CUDA toolkit version (12, 3) with CUDA driver version (12, 2) requires minor version compatibility",
        "BUT THERE IS AN ERROR:\n"
        + frame("/home/me/try.py", "P.im2col(x)")
        + frame(f"{SITE}/kernels/im2col.py", "cupy.cuda.compile_with_cache(code)")
        + frame("cupy/cuda/driver.pyx")
        + "cupy.cuda.driver.CUDADriverError: CUDA_ERROR_INVALID_PTX: a PTX JIT compilation failed",
    ],
    "toolkit-mismatch": [
        f"{SITE}/nvidia/cusparse/lib/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnv",
        "libcublas.so.11: symbol cublasLtGetStatusString version libcublasLt.so.11 not defined in file libcublasLt",
        'a.cu(2): catastrophic error: cannot open source file "cuda_fp16.h"\n1 error detected in the compilation of',
        '/usr/local/cuda/include/cuda_fp8.hpp(9): error: identifier "__half_raw" is undefined',
        "W tensorflow/stream_executor/dso_loader.cc:64] Could not load dynamic library 'cudart64_110.dll'",
        "Found cuSOLVER version 11405, but JAX was built against version 11502, which is newer.",
        "RuntimeError: Configured CUDA binary not found at libbitsandbytes_cuda130.so",
    ],
    "cudnn-mismatch": [
        "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9}",
        "Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0.\nDNN library is not found.",
        "Found cuDNN version 8700, but JAX was built against version 8904, which is newer.",
    ],
    "cpu-build": [
        "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed.",
        "Specified provider 'CUDAExecutionProvider' is not in available provider names.",
        "RuntimeError: nms_impl: implementation for device cuda:0 not found.",
        frame(f"{SITE}/torch/cuda/__init__.py")
        + "AttributeError: module 'torch._C' has no attribute '_cuda_setDevice'",
        "CUDA used to build PyTorch: None\nIs CUDA available: False",
    ],
    "companion-mismatch": [
        "RuntimeError: operator torchvision::nms does not exist",
        f"OSError: {SITE}/torch_sparse/_version_cuda.so: {TORCH_SYMBOL}",
        frame(r"C:\e\site-packages\torchaudio\_extension.py")
        + frame(r"C:\e\site-packages\torch\_ops.py")
        + frame(r"C:\e\lib\ctypes\__init__.py")
        + "OSError: [WinError 127] 找不到指定的程序。",
        NO_OPERATOR + "xFormers wasn't build with CUDA support\n" + TOO_OLD_FOR_FLASH,
        "The conflict is caused by:\n  The user requested torch==2.1.0\n  xformers 0.0.20 depends on torch==2.0.1",
        "a.cu:5:10: fatal error: THC/THC.h: No such file or directory",
        "Exception: Version mismatch: Open3D needs PyTorch version 1.7.*, but version 1.8.1 is installed!",
        "ImportError: k2 was built using PyTorch 1.13.1+cu117\nBut you are using PyTorch 2.4.1 to run it",
    ],
    "duplicate-provider": [
        f"ImportError: {SITE}/torch/lib/libtorch_python.so: {TORCH_SYMBOL}",
        frame(f"{SITE}/torch/__init__.py") + "AttributeError: module 'torch._C' has no attribute 'StorageBase'",
    ],
    "compiler-arch": [
        "ptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'",
        "NVRTC_ERROR_COMPILATION (6)\nnvrtc: error: invalid value for --gpu-architecture (-arch)",
        "on an RTX 5090: FlashInfer requires GPUs with sm75 or higher",
        "ValueError: Unknown CUDA arch (8.9) or GPU not supported",
        "    arch_list[-1] += '+PTX'\nIndexError: list index out of range",
    ],
    "compiler-mismatch": [
        "#error -- unsupported GNU version! gcc versions later than 11 are not supported!",
        "OSError: CUDA_HOME environment variable is not set.",
        "Installed CUDA version 11.8 does not match the version torch was compiled with 12.1, unable to compile",
        "fatal error: cusparse.h: No such file or directory",
    ],
    "prebuilt-extension": [
        frame("/project/ops/roi.py", "return _C.roi_forward(x)") + NO_KERNEL,
        "error in ms_deformable_im2col_cuda: no kernel image is available for execution on the device",
        f"ImportError: /project/lib/_C.cpython-38-x86_64-linux-gnu.so: {TORCH_SYMBOL}",
        frame("/project/ops/nms.py", "from model import _C") + f"ImportError: libcudart.so.9.0: {MISSING}",
        frame(f"{SITE}/pointnet2-0.0.0-py3.10-linux-x86_64.egg/pointnet2/utils.py", "_ext.sample(x)") + NO_KERNEL,
        "CUDA kernel failed : no kernel image is available for execution on the device\n"
        + frame(f"{SITE}/torch/nn/functional.py", "return torch._C._nn.gelu(x)")
        + NO_KERNEL,
    ],
    "no-such-build": [
        "Because torch==1.12.0+cu113 has no wheels with a matching Python ABI\n      tag and you require it",
        "PackagesNotFoundError: The following packages are not available from current channels:\n\n  - cudatoolkit=12",
        "Because demo depends on torch (2.0.1+cu118) which doesn't match any versions, version solving failed.",
        "ERROR: torch-1.8.0-cp36-cp36m-win_amd64.whl is not a supported wheel on this platform.",
    ],
    "abi-mismatch": [
        "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.0.1 as it may crash.",
        f"ImportError: {SITE}/torch/lib/libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent",
        "libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by a.so)",
        "ImportError: cannot import name 'packaging' from 'pkg_resources' (/env/pkg_resources/__init__.py)",
        r'[WinError 126] The specified module could not be found. Error loading "C:\t\fbgemm.dll" or one of its'
        " dependencies.",
    ],
    "import-fails": [
        frame(f"{SITE}/diffusers/utils.py")
        + f"ImportError: cannot import name 'cached_download' from 'huggingface_hub' ({SITE}/huggingface_hub/a.py)",
        frame("/project/model.py") + "AttributeError: module 'tensorflow' has no attribute 'placeholder'",
        frame(f"{SITE}/flax/core.py")
        + frame(f"{SITE}/jax/_src/deprecations.py")
        + "AttributeError: module 'jax.random' has no attribute 'KeyArray'",
        frame(f"{SITE}/taming/main.py") + "ModuleNotFoundError: No module named 'pytorch_lightning.utilities.old'",
        frame(f"{SITE}/attrdict/mapping.py")
        + "ImportError: cannot import name 'Mapping' from 'collections' (/usr/lib/python3.10/collections/__init__.py)",
        f'  File "{SITE}/transformers/a.py", line 1, in <module>\n' + "NameError: name 'nn' is not defined",
        f"File {SITE}/peft/a.py:9\n----> 9 Tag.fixed\n\nAttributeError: type object 'Tag' has no attribute 'fixed'",
        "tokenizers>=0.21,<0.22 is required for a normal functioning of this module, but found tokenizers==0.20.3.",
    ],
    "not-environment": [
        OUT_OF_MEMORY,
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 16x2)",
        "RuntimeError: Expected all tensors to be on the same device, but found at least two devices",
        '/tmp/a/kern.cu(7): error: identifier "x" is undefined',
        NO_OPERATOR + "device=cpu (supported: {'cuda'})\n" + TOO_OLD_FOR_FLASH,
        "Temporary failure in name resolution\nERROR: No matching distribution found for torch",
    ],
}
HARMLESS = [
    "W tensorflow/compiler/tf2tensorrt/utils/py_utils.cc:38] TF-TRT Warning: Could not find TensorRT\n",
    f"W tensorflow/compiler/a.cc:64] Could not load dynamic library 'libnvinfer.so.7'; libnvinfer.so.7: {MISSING}\n",
    "Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN when one has been registered\n",
    "successful NUMA node read from SysFS had negative value (-1)\n",
    "Installed CUDA version 11.8 does not match the version torch was compiled with 11.7 but since the APIs are"
    " compatible, accepting this combination\n",
    "Unable to initialize backend 'rocm': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'\n",
    ranged("NVIDIA GB10", "12.1", "8.0", "12.0"),
]


def codes(text):
    return [finding.code for finding in diagnose(text)]


@pytest.mark.parametrize(("code", "text"), [(code, text) for code, texts in LOGS.items() for text in texts])
def test_the_cause_comes_first_and_alone_is_an_error(code, text):
    first, *others = diagnose(text)
    assert (first.code, first.severity) == (code, "error")
    assert first.help and first.evidence[0].source
    assert all(other.severity != "error" and other.help for other in others)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Epoch 1: loss 0.35, 209 steps",
        frame("main.py") + "KeyError: 'label'",
        f"ImportError: libGL.so.1: {MISSING}",
        "ModuleNotFoundError: No module named 'yaml'",
        "AttributeError: module 'numpy' has no attribute 'arary'",
        frame("main.py") + "ImportError: cannot import name 'load' from 'utils' (/project/utils.py)",
        frame("main.py") + "AttributeError: module 'utils' has no attribute 'load'",
        frame("main.py") + "ModuleNotFoundError: No module named 'models.resnet'",
        frame("main.py") + "AttributeError: module 'os' has no attribute 'pth'",
        frame(f"{SITE}/pandas/frame.py") + "TypeError: drop() got an unexpected keyword argument 'colums'",
        "cuda runtime error (34) : device not ready",
        *HARMLESS,
    ],
)
def test_nothing_is_guessed(text):
    assert diagnose(text) == ()


@pytest.mark.parametrize(
    "text",
    [
        *HARMLESS,
        "UserWarning: Failed to initialize NumPy: _ARRAY_API not found\n",
        f"UserWarning: Failed to load image Python extension: libtorch_cuda_cu.so: {MISSING}\n  warn(text)\n",
        '    210     raise AssertionError("Torch not compiled with CUDA enabled")\n',
    ],
)
def test_warnings_and_quoted_source_yield_to_a_real_error(text):
    assert codes(text + OUT_OF_MEMORY)[0] == "not-environment"


def test_a_root_cause_outranks_and_hides_its_consequences():
    assertion = "a.cu:9: kernel: block: [0,0,0], thread: [3,0,0] Assertion `index < size` failed.\n"
    [finding] = diagnose("RuntimeError: CUBLAS_STATUS_EXECUTION_FAILED\n" + assertion)
    assert (finding.code, finding.line) == ("not-environment", 2)
    assert "index < size" in finding.message


def test_the_printed_arch_list_settles_which_way_the_gpu_misses():
    assert codes(NO_KERNEL) == ["arch-too-new", "arch-dropped", "prebuilt-extension"]
    assert codes(warning("A100", "sm_80", "sm_37 sm_70") + NO_KERNEL) == ["arch-too-new"]
    assert codes(warning("Tesla K40m", "sm_35", "sm_37 sm_70") + NO_KERNEL) == ["arch-dropped"]
    assert codes("torch 2.11.0+cu130 on a Tesla P100\n" + NO_KERNEL) == ["arch-dropped"]


def test_an_error_number_is_read_in_the_scheme_of_the_logs_cuda():
    assert codes("CUDA error 34")[0] == "driver-broken"
    assert codes("CUDA used to build PyTorch: 9.0.176\nCUDA error 34") == []
    assert codes("CUDA used to build PyTorch: 11.8\nCUDA error 48") == []


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("Unsupported .version 7.3; current version is '7.1'", ["CUDA 11.3", "CUDA 11.1", "465.19.01"]),
        ("torch 2.1.0+cu121: The NVIDIA driver on your system is too old (found version 11040).", ["11.4", "525.60"]),
        ("nvcc fatal : Unsupported gpu architecture 'compute_35'", ["sm_35", "5.0 to 11.8"]),
        (f"{SITE}/xformers/_C.so: {TORCH_SYMBOL}", ["_C.so", "at::_ops::zeros::call"]),
        (NO_KERNEL * 312, ["312 times"]),
    ],
)
def test_the_finding_gives_the_numbers(text, told):
    first = diagnose(text)[0]
    assert [each for each in told if each not in first.message + first.help] == []


@pytest.mark.parametrize("error", [NO_KERNEL, "ImportError: cannot import name '_C' from 'gsplat'"])
def test_an_installed_package_is_blamed_by_name_and_the_projects_build_folder_is_not(error):
    first = diagnose(frame("/srv/render.py") + frame(f"{SITE}/gsplat/rendering.py", "_C.project(x)") + error)[0]
    assert first.package == "gsplat" and "gsplat" in first.message + first.help
    assert "build/" not in first.help


@pytest.mark.parametrize(
    ("error", "package"),
    [
        ("ImportError: cannot import name 'HfFolder' from 'huggingface_hub'", "huggingface-hub"),
        ("AttributeError: module 'torchaudio' has no attribute 'list_audio_backends'", "torchaudio"),
    ],
)
def test_the_package_that_lacks_a_name_is_the_findings(error, package):
    [finding] = diagnose(frame(f"{SITE}/speechbrain/a.py") + error)
    assert (finding.code, finding.package) == ("import-fails", package)


def test_a_missing_name_is_told_with_both_packages():
    error = f"ImportError: cannot import name 'HybridCache' from 'transformers' ({SITE}/transformers/__init__.py)"
    [finding] = diagnose(frame(f"{SITE}/peft/model.py") + error)
    assert finding.message == "peft uses `transformers.HybridCache`, which the installed transformers does not have"
