"""What a stack stands on: its Python and its base image, and the others that a fix may put there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from envsolve.matrix import cuda
from envsolve.model.build import Image
from envsolve.model.changes import Change, PinChange, SettingChange
from envsolve.model.spec import Variant
from envsolve.model.stack import Stack
from envsolve.model.versions import minor, numbers
from envsolve.resolve import pythons
from envsolve.resolve.assembly import assemble
from envsolve.resolve.changes.applying import apply
from envsolve.resolve.goal import Cost, Goal, drift
from envsolve.resolve.stacks import select

_OTHER_IMAGE = 4
_PYTHON_BESIDE_THE_IMAGES = 10
"""In the units of `Cost.sources`: an image that comes with the Python is preferred to adding one."""
# From each flavour of a CUDA image to one that holds more.
_RICHER = (("-base-", "-runtime-"), (r"-(base|runtime)\b", "-devel"), (r"(?<=\d)-(runtime|devel)-", r"-cudnn8-\1-"))


@dataclass(frozen=True, eq=False)
class Base:
    make_stacks: Callable[[], Sequence[Stack]]
    cost: Cost = Cost()  # noqa: RUF009
    changes: tuple[Change, ...] = ()
    image: str = ""
    """The new image's reference."""
    python: str = ""
    """The Python that was chosen apart from the image."""

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        """For each machine, what the spec's own pins give on this base."""
        return self.make_stacks()


def other_pythons(base: Base, goal: Goal) -> Iterator[Base]:
    """Those that the spec leaves open, then the newer ones, which it must state."""
    stack = base.stacks[0]
    choice = pythons.choice(stack.variant, goal.machines[0], stack.image, goal.matrix)
    beside_image = choice.by in ("image", "command")
    if (
        "python" in goal.keep
        or choice.by in ("target", "active")
        or (choice.by == "image" and base.image and stack.image and stack.image.python)
    ):
        return
    pinned = [own.build for own in stack.packages.values() if own.kind.computes and own.build and not own.floats]
    left_open = [own for own in choice.versions if all(own in (build.pythons or (own,)) for build in pinned)]
    newer = pythons.newer_than(stack.python, goal.matrix)
    for steps, python in enumerate(dict.fromkeys(own for own in (*left_open, *newer) if own != stack.python), 1):
        cost = Cost(
            python=int(python not in left_open),
            sources=_PYTHON_BESIDE_THE_IMAGES * beside_image,
            drift=steps,
        )
        changes = (*base.changes, *_python_changes(stack.variant, choice, python))
        stacks = [own._replace(python=python) for own in base.stacks]
        yield Base(partial(list, stacks), base.cost.plus(cost), changes, base.image, python)


def _python_changes(variant: Variant, choice: pythons.PythonChoice, python: str) -> list[Change]:
    reason = f"the packages that work here need Python {python} or newer"
    if python in choice.versions:
        return []
    if choice.pin:
        number = next(number for number, step in enumerate(variant.steps) if choice.pin in step.pins)
        return [PinChange(number, choice.pin, choice.pin._replace(constraint=f"{python}.*", build=""), reason)]
    return [SettingChange("python", python, reason)]


def other_images(base: Base, goal: Goal) -> Iterator[Base]:
    """Of the published tags that hold the same things, only the nearest."""
    stack = base.stacks[0]
    old = stack.image
    if not old or not stack.variant.image or "image" in goal.keep:
        return
    aim = next((own.torch.cuda for own in stack.extensions if own.torch and own.torch.step >= 0), "")
    copies_packages = any("copied" in step.options and step.installer != "conda" for step in stack.variant.steps)
    seen = set()
    for reference, additions in sorted(_references(stack.variant.image.value).items(), key=lambda item: item[1]):
        new = goal.matrix.image(reference)
        kit = cuda.toolkit(new.requires_cuda) if new and new.requires_cuda else None
        if not new or new.withdrawn or (kit and not goal.starts(kit)) or _contents(new) in seen:
            continue
        seen.add(_contents(new))
        pythons_apart = _pythons_between(old, new)
        if pythons_apart and (copies_packages or ("python" in goal.keep and old.python)):
            continue
        before, after = ({build.name: build.version for build in own.packages} for own in (old, new))
        cost = Cost(
            broken_apis=min(goal.breaks(before, after), 1) if before else 0,
            python=int(bool(pythons_apart) and not before),
            releases=_releases(old, new, goal.latest),
            sources=_OTHER_IMAGE + additions,
            drift=drift(aim or old.system.cuda or old.requires_cuda, new.system.cuda or new.requires_cuda)
            + pythons_apart * (not before),
        )
        change = SettingChange("image", reference, _reason(new))
        stacks = partial(_on_image, base.stacks, change, new, goal)
        yield Base(stacks, cost.plus(goal.cost_of_cuda(new.requires_cuda)), (change,), reference)


def _on_image(stacks: Sequence[Stack], change: SettingChange, image: Image, goal: Goal) -> list[Stack]:
    """Only an image that holds packages changes what the pins give."""
    variant, found = apply(stacks[0].variant, [change]), []
    for stack, machine in zip(stacks, goal.machines, strict=True):
        if image.packages or (stack.image and stack.image.packages):
            found.append(select(variant, machine, goal.matrix))
            continue
        left_open = pythons.choice(variant, machine, image, goal.matrix).versions
        system_only = variant._replace(steps=tuple(step for step in variant.steps if step.installer == "apt"))
        bare = assemble(
            system_only, machine, image, stack.python if stack.python in left_open else left_open[0], goal.matrix
        )
        supplies = (*(copy for copy in stack.supplies if copy.package), *bare.supplies)
        found.append(
            stack._replace(
                variant=variant,
                python=bare.python,
                image=image,
                system=bare.system,
                supplies=supplies,
                glibc=bare.glibc,
            )
        )
    return found


def _contents(image: Image) -> tuple[object, ...]:
    system = replace(image.system, cudnn=minor(image.system.cudnn))
    return system, image.python, image.distro_python, image.packages, image.requires_cuda


def _pythons_between(old: Image, new: Image) -> int:
    before, after = ((*numbers(own.python or own.distro_python), 0, 0) for own in (old, new))
    return abs(20 * (after[0] - before[0]) + after[1] - before[1])


def _references(reference: str) -> dict[str, int]:
    """The published tags of the same flavour, then of richer ones, each with how many things it adds."""
    from envsolve.matrix.images import alternatives

    flavours = {reference: 0}
    for pattern, richer in _RICHER:
        for flavour, additions in list(flavours.items()):
            flavours.setdefault(re.sub(pattern, richer, flavour), additions + 1)
    for flavour, additions in list(flavours.items()):  # A later Ubuntu brings a later Python.
        if ubuntu := re.search(r"(?<=ubuntu)(\d\d)\.04", flavour):
            for steps in (1, 2):
                later = flavour.replace(ubuntu[0], f"{int(ubuntu[1]) + 2 * steps}.04")
                flavours.setdefault(later, additions + steps - 1)
    found: dict[str, int] = {}
    for flavour, additions in flavours.items():
        others = alternatives(flavour)
        published = bool(others) and flavour in alternatives(others[0])
        for other in reversed((*others, *[flavour] * published)):  # The latest patch wins a tie.
            found.setdefault(other, additions)
    found.pop(reference, None)
    return found


def _releases(old: Image, new: Image, latest: bool) -> int:
    """How far the framework that the image holds moves, in the units that pins use. Back costs as much as forward."""
    if not (old.packages and new.packages):
        return 0
    before, after = ((*numbers(image.packages[0].version), 0, 0, 0) for image in (old, new))
    position = [1000 * (20 * version[0] + version[1]) + 2 * version[2] for version in (before, after)]
    return 10**6 - position[1] if latest else abs(position[1] - position[0]) + (after < before)


def _reason(image: Image) -> str:
    system = image.system
    parts = [f"{build.name} {build.version}".strip() for build in image.packages[:1]]
    parts += [f"CUDA {minor(system.cuda or image.requires_cuda)}"] if image.requires_cuda else []
    parts += ["nvcc"] * bool(system.nvcc) + [f"cuDNN {system.cudnn}"] * bool(system.cudnn)
    return f"the nearest image that works here: {', '.join(parts) or f'Python {image.python}'}"
