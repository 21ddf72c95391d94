"""Commands that compile CUDA code themselves, and the architectures that nvcc's and CMake's options name."""

from __future__ import annotations

import posixpath
import re

from envsolve.formats.shell.state import Call
from envsolve.model.compilation import Compilation

GENCODE = re.compile(r"""arch=compute_\d+[af]?,\s*code=[\\"'\[]*((?:(?:sm|compute)_\d+[af]?,?)+)""")
ARCH = re.compile(r"""(?<![\w-])(?:-arch|--gpu-architecture)(?:[= ]|["'],\s*["'])(sm|compute)_(\d+[af]?)\b""")
_CODE = re.compile(r"""(?<![\w-])(?:-code|--gpu-code)[= ]["']?((?:(?:sm|compute)_\d+[af]?,?)+)""")


def nvcc_targets(text: str) -> tuple[str, ...]:
    """What nvcc's options embed. `-arch=sm_70` alone stands for that machine code and its PTX."""
    found = [name for listed in GENCODE.findall(text) + _CODE.findall(text) for name in listed.split(",") if name]
    for kind, number in ARCH.findall(text) if not _CODE.search(text) else ():
        found += [f"{kind}_{number}", f"compute_{number}"]
    return tuple(dict.fromkeys(found))


def cmake_targets(architectures: str) -> tuple[str, ...]:
    """From a value of `CMAKE_CUDA_ARCHITECTURES`; none for `native`, `all` or a variable."""
    values = [re.fullmatch(r"(\d+[af]?)(-real|-virtual)?", value) for value in re.findall(r"[^;\s\"']+", architectures)]
    kinds = {"-real": ["sm"], "-virtual": ["compute"], None: ["sm", "compute"]}
    return tuple(f"{kind}_{value[1]}" for value in values if value for kind in kinds[value[2]]) if all(values) else ()


def nvcc(call: Call) -> None:
    values = [word.value for word in call.words]
    if source := next((value for value in values if value.endswith(".cu")), None):
        known = not any(word.unknown for word in call.words)
        targets = nvcc_targets(" ".join(values)) if known else ()
        _add(call, Compilation(posixpath.basename(source), "nvcc", call.span, targets))


def cmake(call: Call) -> None:
    for word in call.words:
        setting = re.match(r"(?:-D)?CMAKE_CUDA_ARCHITECTURES(?::\w+)?=(.*)", word.value)
        if setting and (targets := cmake_targets(setting[1])):
            _add(call, Compilation("the CMake project", "cmake", call.reading.span(word), targets))


def _add(call: Call, compilation: Compilation) -> None:
    origin = call.session.find(".")
    folder = call.reading.context.on_disk(origin.address) if origin and origin.kind == "context" else ""
    call.host.compilations.append((len(call.host.steps), compilation._replace(folder=folder)))
