"""From the state of a host after its commands to the variants of a spec."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate

from envsolve.formats.shell.state import BASE, Host
from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Pin, Step, Variant


def of(host: Host, name: str) -> Iterator[Variant]:
    """The environment that the host ends up in, then any other that holds GPU packages."""
    filled = list(dict.fromkeys(key for key, _ in reversed(host.steps) if key is not None))
    main = active = host.login or host.on_path(host.lookup("PATH"))
    others = [key for key in filled if key != active and _holds_gpu_packages(host, key)]
    if not _holds_gpu_packages(host, active):
        main = others[0] if others else active if active in filled or not filled else filled[0]
    variables = {name: host.reading.mention(word) for name, word in host.variables.items()}
    for key in dict.fromkeys([main, *others]):
        own_name = name if key == main else f"{name} {key.removeprefix('envs/') or 'base'}".strip()
        yield _environment(host, key)._replace(name=own_name, variables=variables)


def _holds_gpu_packages(host: Host, environment: str) -> bool:
    host.reading.spend(len(host.steps) / 10)
    return names_gpu_package((step for key, step in host.steps if key == environment), host.reading.context.matrix)


def names_gpu_package(steps: Iterable[Step], matrix: Matrix) -> bool:
    roles = (matrix.role(pin.name, pin.ecosystem) for step in steps if step.installer != "apt" for pin in step.pins)
    return any(role and role.role != "dependency" for role in roles)


def names_framework(steps: Iterable[Step], matrix: Matrix) -> bool:
    """Whether the steps name what computes on the GPU, or a companion that is published with it."""
    roles = (matrix.role(pin.name, pin.ecosystem) for step in steps if step.installer != "apt" for pin in step.pins)
    return any(role and (role.computes or role.role == "front" or role.trait("variants-from")) for role in roles)


def _environment(host: Host, environment: str) -> Variant:
    """An environment that does not see the image's packages starts by removing them."""
    made = host.environments.get(environment)
    visible = {None, environment, made.sees if made else None}
    image = host.known_image if BASE not in visible else None
    removed = tuple(Pin(build.name, "pip") for build in image.packages) if image else ()
    steps = [Step("pip", removed, options=frozenset({"uninstall"}))] if removed else []
    counts = list(accumulate((key in visible for key, _ in host.steps), initial=len(steps)))
    steps += [step for key, step in host.steps if key in visible]
    return Variant(
        tuple(steps),
        image=host.image,
        python=made.python if made else None,
        platform=host.platform,
        compilations=tuple(own._replace(step=counts[before]) for before, own in host.compilations),
    )
