"""A wheel's or source distribution's row, from its listing and its own notes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from envsolve.harvest.notes import WheelNotes
from envsolve.harvest.recipes import Recipe, is_idle_extra, is_tie, matches
from envsolve.harvest.releases import ListedRelease, cuda_variant, dotted, named_cuda
from envsolve.model.build import Build
from envsolve.model.kernels import Group, Target
from envsolve.model.stack import CUDNN
from envsolve.model.versions import canonical, major, minor, numbers, pip_allows

_RUNTIME_WHEELS = re.compile(r"(nvidia-cublas|nvidia-cuda-runtime|cuda-toolkit)\b(?!.*\bextra ==)")
_CUDA_PIN = re.compile(r"(?:nvidia-cuda-runtime(?:-cu\d+)?|cuda-toolkit(?:\[[^]]*\])?)(?:==|~=)(\d+(?:\.\d+)?)")
_CUDNN_PIN = re.compile(r"nvidia-cudnn-cu\d+==(\d+(?:\.\d+){0,2})")


def describe(release: ListedRelease, notes: WheelNotes, recipe: Recipe) -> Build:
    requires = tuple(dict.fromkeys(ties(notes["requires"], recipe.extras)))
    build = release.build._replace(requires=requires, source=f"metadata of {release.filename}")
    facts = _facts(build, notes, recipe)
    if "source" in facts:
        build = build._replace(source=f"{build.source} | {facts['source']}")
    if "cpu" in facts or build.cpu_only:
        return build._replace(variant="cpu")
    # NVIDIA holds its names with empty wheels for any platform.
    if recipe.dependent or (recipe.is_a and build.platform in ("any", "source")):
        return build
    if build.platform == "source":
        return build._replace(cuda=named_cuda(build.name))
    if recipe.surveyed:
        return build._replace(cuda=named_cuda(build.name), unscanned=bool(notes["binaries"]))
    cuda = _cuda(build, facts, recipe)
    bundles_nvrtc = any(re.match(r"(lib)?nvrtc(64_|[-.].*so\.\d)", name) for name in notes["binaries"])
    return build._replace(
        variant=build.variant or (cuda_variant(cuda) if recipe.variants else ""),
        cuda=cuda,
        cudnn=_cudnn(build, facts, recipe),
        runtime="wheels" if recipe.runtime and any(map(_RUNTIME_WHEELS.match, requires)) else recipe.runtime,
        kernels=_recorded_kernels(facts),
        compiler=cuda if bundles_nvrtc or recipe.is_a == "compiler" else "",
    )


def ties(lines: Iterable[str], extras: list[str]) -> Iterator[str]:
    """The requirements that bear on a GPU stack."""
    for line in lines:
        if not is_tie(canonical(re.split(r"[^\w.-]", line, maxsplit=1)[0])):
            continue
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        extra = re.search(r'\bextra == "([^"]+)"', str(requirement.marker))
        if not extra or (matches(extra[1], extras) and not is_idle_extra(extra[1])):
            requirement.name, requirement.url = canonical(requirement.name), None
            yield str(requirement)


def _facts(build: Build, notes: WheelNotes, recipe: Recipe) -> dict[str, str]:
    facts: dict[str, str] = {}
    for stated in recipe.stated if build.origin == "pypi" else ():
        applies = all(stated.get(key, getattr(build, key)) == getattr(build, key) for key in ("name", "platform"))
        if applies and pip_allows(stated["versions"], _final(build)):
            facts.update(stated)
    for glob, text in notes["texts"].items():
        for pattern in recipe.probes.get(glob, ()):
            if match := re.search(pattern, text):
                facts.update({name: value for name, value in match.groupdict().items() if value})
    return facts


def _final(build: Build) -> str:
    """A release candidate is built like the release that it leads to."""
    return ".".join(map(str, numbers(build.version)))


def _cuda(build: Build, facts: dict[str, str], recipe: Recipe) -> str:
    """What the build recorded, or else what its name, its version or its pins say."""
    if "cuda" in facts:
        return minor(dotted(facts["cuda"]))
    if "cuda_code" in facts:
        return "{}.{}".format(*divmod(int(facts["cuda_code"]), 100))
    if recipe.is_a == "compiler":
        return minor(build.version)
    if named := named_cuda(build.name) or dotted(build.variant.removeprefix("cu")):
        return named
    if recipe.is_a == "library":
        return str(major(build.version))
    pins = {match[1] for match in map(_CUDA_PIN.match, build.requires) if match}
    return pins.pop() if len(pins) == 1 and recipe.libraries else ""


def _cudnn(build: Build, facts: dict[str, str], recipe: Recipe) -> str:
    if recipe.is_a == "dnn":
        return ".".join(map(str, numbers(build.version)[:3]))
    pins = [match[1] for match in map(_CUDNN_PIN.match, build.requires) if match and recipe.libraries]
    return max([*pins[:1], facts.get(CUDNN, "")], key=lambda version: len(numbers(version)))


def _recorded_kernels(facts: dict[str, str]) -> Group | None:
    """`targets` is nvcc's flags. `capabilities` is TensorFlow's list, where `compute_80` means a cubin and PTX."""
    if "targets" in facts:
        sass, ptx = (re.findall(rf"code={kind}_(\d{{2,3}}[af]?)\b", facts["targets"]) for kind in ("sm", "compute"))
    else:
        listed = facts.get("capabilities", "")
        sass, ptx = (re.findall(rf"{kind}_(\d{{2,3}}[af]?)\b", listed) for kind in ("(?:sm|compute)", "compute"))
    cubins, portable = (tuple(sorted(set(map(Target.parse, targets)))) for targets in (sass, ptx))
    return Group(cubins, portable) if cubins or portable else None
