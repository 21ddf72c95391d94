"""What a paste shows of the machine: torch's and vLLM's `collect_env`, `cupy.show_config()`, `nvidia-smi`."""

from __future__ import annotations

import re

from envsolve.formats.listing.fields import DOTTED, cuda_version, field, value_of
from envsolve.formats.syntax.conda_syntax import SUBDIR
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.machine import System
from envsolve.model.spec import Mention
from envsolve.model.text import Document
from envsolve.model.versions import minor, numbers

_GPU_NAME = r"[^\r\n]{1,80}?(?=\s{1,80}(?:GPU \d|MIG \d|Device \d|\(UUID)|[ \t]{0,200}(?:[\r\n]|\Z))"
_SMI_ROW = r"(?m)^[ \t]{0,8}\d{1,2}[ \t]{1,4}(\w[^\r\n]{1,40}?)[ \t]{1,30}(?:On|Off|WDDM|TCC)[ \t]{1,8}[0-9A-F]{4,8}:"
_LINUX = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}
_VARIABLES = "LD_LIBRARY_PATH|CUDA_HOME|CUDA_PATH|TORCH_CUDA_ARCH_LIST"


def gpus(text: str) -> tuple[str, ...]:
    section = value_of(text, "GPU models and configuration", r"(?s:.{0,4000})")
    section = re.split(r"(?i)Nvidia driver|cuDNN version", section)[0]
    names = re.findall(rf"(?i)GPU \d+: ({_GPU_NAME})", section)
    names += re.findall(r"GPU \d+: ([^\r\n(]{1,80}) \(UUID", text)
    devices = re.findall(rf"(?i)Device (\d+) Name[ \t]{{0,60}}: ({_GPU_NAME})", text)[:64]
    names += [
        _placed(name, value_of(text, f"Device {number} Compute Capability", r"\d{2,3}")) for number, name in devices
    ]
    return tuple(dict.fromkeys(" ".join(name.split()) for name in names or re.findall(_SMI_ROW, text)))


def _placed(name: str, capability: str) -> str:
    """The name, unless only the capability beside it says which GPU it is."""
    from envsolve.matrix.gpus import find

    try:
        return name if not capability or find(name).arch.sm == int(capability) else f"sm_{capability}"
    except InputError:
        return f"sm_{capability}"


def driver(text: str) -> str:
    """CuPy shows only the CUDA version that the driver supports, which stands for the newest such branch."""
    if stated := value_of(text, "(?<!CUDA )driver version", r"\d{3}(?:\.\d+){0,2}\b"):
        return stated
    ceiling = numbers(cuda_version(value_of(text, "CUDA Driver Version", r"\d+")))
    branches = [row["branch"] for row in table("drivers") if numbers(row["cuda"]) <= ceiling] if ceiling else []
    return branches[-1] if branches else ""


def platform(text: str) -> str:
    if stated := re.search(rf"(?i)# platform: ({SUBDIR})", text):
        return stated[1].lower()
    described = " ".join(value_of(text, key, r"[^\r\n:]{1,120}") for key in ("Python platform", "OS")).lower()
    if "linux" not in described and re.search("macos|mac osx|darwin", described):
        return "osx-arm64" if "arm64" in described else "osx-64"
    if ("windows" in described and "linux" not in described) or re.search(r"(?i)in environment at [a-z]:\\", text):
        return "win-64"
    return next((name for word, name in _LINUX.items() if word in described), "")


def python(document: Document, text: str) -> Mention | None:
    found = field(text, "Python version", r"[23]\.\d+")
    return Mention(f"=={found['value']}.*", document.span(*found.span("value"))) if found else None


def system(text: str) -> System | None:
    """`collect_env` takes its "CUDA runtime version" from `nvcc`; CuPy's field of that name is the library's."""
    compiler = value_of(text, "GCC version", rf"(?:\([^)\r\n]{{0,120}}\) )?{DOTTED}")
    found = System(
        cuda=_toolkit(text),
        nvcc=minor(value_of(text, "CUDA runtime version")),
        cudnn=_cudnn(text),
        gcc=compiler.rpartition(" ")[2],
        glibc=_glibc(text),
    )
    return found if found != System() else None


def _glibc(text: str) -> str:
    """Some Pythons report the oldest glibc that they themselves need, such as 2.10, and not the host's."""
    found = re.search(rf"(?i)(?:Libc version[ \t]{{0,60}}: glibc-|with-glibc)({DOTTED})", text)
    return found[1] if found and numbers(found[1]) >= (2, 17) else ""


def _toolkit(text: str) -> str:
    if nvrtc := value_of(text, "NVRTC Version", r"\(\d+, ?\d+\)"):
        return ".".join(re.findall(r"\d+", nvrtc))
    runtime = value_of(text, "CUDA Runtime Version", r"\d{4,5}(?: \(linked to CuPy\) / \d*)?")
    return cuda_version(runtime.rpartition(" ")[2])


def _cudnn(text: str) -> str:
    if code := int(value_of(text, "cuDNN Version", r"\d{4,6}\b") or 0):
        scale = 10_000 if code >= 90_000 else 1000
        return f"{code // scale}.{code % scale // 100}.{code % 100}"
    files = set(re.findall(rf"libcudnn\.so\.({DOTTED})", text)) if field(text, "cuDNN version", "") else set()
    return files.pop() if len(files) == 1 else ""


def variables(document: Document, text: str) -> dict[str, Mention]:
    """vLLM's report ends with the environment's variables."""
    settings = re.finditer(rf"(?m)^({_VARIABLES})=([^\r\n]{{1,4000}})", text) if field(text, "vLLM Version", "") else ()
    return {found[1]: Mention(found[2].strip(), document.span(*found.span(2))) for found in settings}
