"""Asking the real driver whether it can load fat binaries. No kernel is launched."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from envsolve.environments.scripts.children import Child
from envsolve.model.errors import InputError
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu

# A lazy driver puts off its work, and so its errors, until a kernel is first used.
_EAGER = {"CUDA_MODULE_LOADING": "EAGER", "CUDA_MODULE_DATA_LOADING": "EAGER"}
# Any other status may have left the process in a state that would colour the next answer.
_HARMLESS = (0, 209, 222)


class NoGpu(InputError):
    """There is no driver or GPU to ask."""


@dataclass(frozen=True, slots=True)
class Answer:
    """What one GPU's driver did with one fat binary."""

    gpu: Gpu
    code: int | None
    """0 loaded, 209 no code for this GPU, 222 PTX too new, and so on; None when the driver gave no answer."""
    name: str
    """Such as `CUDA_SUCCESS`; without a code, `crash` or `timeout`."""


def load(images: Sequence[bytes], *, timeout: float = 120.0) -> list[tuple[Answer, ...]]:
    """For each image in order, the answer on each visible GPU. A crash or a hang costs only its own answer."""
    with (
        tempfile.TemporaryDirectory(prefix="envsolve-") as directory,
        closing(Child(directory, {**os.environ, **_EAGER}, timeout, lambda: False)) as child,
    ):
        gpus = _gpus(child)
        path = os.path.join(directory, "image.fatbin")
        answers = []
        for image in images:
            with open(path, "wb") as file:
                file.write(image)
            answers.append(tuple(_ask(child, index, gpu, path) for index, gpu in enumerate(gpus)))
        return answers


def _gpus(child: Child) -> list[Gpu]:
    reply = child.call("driver", "census")
    if "error" in reply:
        raise NoGpu(f"the NVIDIA driver does not start: {reply['error']}")
    if absent := reply["value"]["absent"]:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        raise NoGpu(absent if visible is None else f"{absent}, with CUDA_VISIBLE_DEVICES={visible!r}")
    return [Gpu(gpu["name"], Arch.of(gpu["sm"])) for gpu in reply["value"]["gpus"]]


def _ask(child: Child, index: int, gpu: Gpu, path: str) -> Answer:
    reply = child.call("driver", "load", index, path)
    if reply.get("spent") in ("crash", "timeout"):
        return Answer(gpu, None, reply["spent"])
    if "error" in reply:
        raise NoGpu(f"{gpu} cannot be used: {reply['error']}")
    answer = Answer(gpu, *reply["value"])
    if answer.code not in _HARMLESS:
        child.close()
    return answer
