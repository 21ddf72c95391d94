"""What the names of things reveal: local versions, build strings, addresses and version constraints."""

from __future__ import annotations

import re
from functools import lru_cache

from envsolve.matrix import cuda
from envsolve.matrix.tables import table
from envsolve.model.spec import Pin
from envsolve.model.versions import minor, numbers

_CUDA = re.compile(
    r"(?:cuda[-_]?|(?<![a-z])cu)(?:(\d{1,2})[.-](\d)(?!\d)|(1\d|[7-9])(\d)(?!\d)|(1\d)(?![\d]))|__(\d+)\.(\d)\."
)
_TORCH = (
    r"(?:torch[-_]?|(?<![a-z])pyt?)(\d)\.(\d{1,2})(?!\d)|(?<![a-z])(?:pt|pyt|torch)([12])(\d{1,3})(?=cu|cpu|[_/]|$)"
)


@lru_cache(maxsize=4096)
def cuda_in(text: str) -> str:
    """`cu118`, `cuda11.8` and `cuda118` are 11.8; `cuda12x` and `cu12` are 12."""
    match = _CUDA.search(text)
    return ".".join(filter(None, match.groups())) if match else ""


def without_cuda(version: str) -> str:
    """The release in a conda version that goes on to name its build: `1.0.2.cu102`, `2.4.0.th24.cu124`."""
    return re.sub(r"([._+]th\d+)?[._+]cu(da)?\d.*", "", version)


@lru_cache(maxsize=4096)
def lacks_cuda(text: str) -> bool:
    """Whether a local version, an index or a build string names a processor other than NVIDIA's."""
    return bool(re.search(r"(?<![a-z])(cpu|rocm|xpu|eigen_|mkl_py)", text)) and not cuda_in(text)


def torch_in(text: str) -> str:
    """The torch minor that an extension's wheel or page is made for: `pt21cu121`, `torch-2.1.0+cu121.html`."""
    if not any(word in text for word in ("torch", "pt", "pyt")):
        return ""
    match = next((found for found in re.finditer(_TORCH, text) if found[3] or not found[0].startswith("py")), None)
    if not match:
        return ""
    if match[1]:
        return f"{match[1]}.{match[2]}"
    digits = match[4]
    if match[0].startswith("torch21") and len(digits) == 2:  # `torch210` is 2.1.0 to some makers, and 2.10 to others.
        return ""
    # `pyt1110`, `pyt201` and `torch260` end in a patch number; `pt113`, `pt21` and `torch113` do not.
    is_a_minor = not match[0].startswith("pyt") and re.fullmatch(r"1\d", digits)
    return f"{match[3]}.{digits if is_a_minor or len(digits) == 1 else digits[:-1]}"


def tagged_version(address: str) -> str:
    """The release that a repository's address is pinned to: `….git@v0.7.4`."""
    match = re.search(r"@[vV]?(\d+(?:\.\d+)+)(?:#|$)", address)
    return match[1] if match else ""


def is_gpu_image(reference: str) -> bool:
    """Whether a reference marks its image as one with software for NVIDIA's GPUs, known to the matrix or not."""
    text = reference.lower().partition("@")[0]
    if re.search(r"(?<![a-z])(cpu|rocm|xpu|intel|gaudi|neuron|tpu)", text):
        return False
    marks = r"cuda|cudnn|nvidia|nvcr\.io|tensorrt|rapidsai|(?<![a-z])(gpu|cu\d\d)|(^|/)pytorch/pytorch"
    return bool(re.search(marks, text)) or any(row["repository"] in text for row in table("serving_images"))


def is_gpu_name(pin: Pin) -> bool:
    """Whether a name (`-gpu`, `-cu12`) or a local version (`+cu118`) marks a package as GPU code."""
    named = "-" in pin.name and re.search(r"-(gpu|cuda-?\d*x?|cu\d{2,3}(x|mkl)?)(-|$)", pin.name)
    return bool(named or cuda_in(pin.constraint.partition("+")[2]))


def stated_version(pin: Pin) -> str:
    """The version, or series, that a pin names; empty for a range."""
    return _stated_by(pin.constraint)


@lru_cache(maxsize=4096)
def _stated_by(constraint: str) -> str:
    match = re.fullmatch(r"(?:===?)?v?(\d[^,|*]*?)(?:\.?\*)?", constraint)
    return match[1].partition("+")[0] if match else ""


def cuda_allowed(pin: Pin) -> list[str]:
    """The CUDA releases that a pin on a CUDA-numbered package admits, oldest first."""
    stated = stated_version(pin)
    if len(numbers(stated)) > 1:
        return [minor(stated)]
    return [kit.version for kit in cuda.toolkits() if pin.allows(kit.version) or pin.allows(f"{kit.version}.1")]
