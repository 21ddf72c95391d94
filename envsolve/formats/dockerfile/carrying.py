"""`COPY --from`: the environments that go from one stage to another with their files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.formats.dockerfile.stage import Stage
from envsolve.formats.shell.state import BASE, environment_key
from envsolve.model.spec import Mention

_HOLDS_BASE = r"(?:/usr(?:/local)?|/opt(?:/conda)?|.*/\.local)(?:/lib(?:/python[\d.]+)?)?|.*-packages|/"
_PACKAGES = r"/lib(?:/python[\d.]+(?:/\w+-packages)?)?$"


def carry(origin: Stage, source: str, stage: Stage, target: str) -> None:
    stage.reading.spend((len(origin.steps) + len(origin.environments) + len(origin.targets)) / 10)
    for key, prefix in _copied(origin, source, target):
        if (origin, key) in stage.copies:
            continue
        stage.copies.append((origin, key))
        new = BASE if prefix is None else environment_key(prefix)
        if prefix is not None:
            made = origin.environments.get(key)
            stage.make_environment(prefix, (made.python if made else None) or _python_of(origin, stage))
        if key == origin.conda_base and prefix is not None:
            stage.conda_base = new
        for step in (step for where, step in origin.steps if where == key):
            stage.reading.spend(len(step.pins) / 10)
            # Whatever had to be compiled was compiled in the other stage, with that stage's tools.
            pins = tuple(pin._replace(compiles=False) if pin.compiles else pin for pin in step.pins)
            stage.steps.append((new, step._replace(pins=pins, options=step.options | {"copied"})))


def _copied(origin: Stage, source: str, target: str) -> Iterator[tuple[str, str | None]]:
    """Each environment under the source, and its prefix afterwards; None when it joins the image's own Python."""
    whole, moved = re.sub(_PACKAGES, "", source), re.sub(_PACKAGES, "", target)
    found = False
    for key, environment in origin.environments.items():
        prefix = environment.prefix
        if environment_key(whole) == key or _under(prefix, whole):
            found = True
            inside = prefix[len(whole) :] if _under(prefix, whole) else ""
            yield key, None if moved + inside in ("/usr", "/usr/local") else moved + inside
        elif not prefix.startswith("/") and re.search(r"(?:conda|forge|mamba)\d?(?:/envs)?$|/envs$", whole):
            yield key, prefix
    for folder, key in origin.targets.items():
        if _under(folder, source):
            yield key, None
    if not found and re.fullmatch(_HOLDS_BASE, source):
        yield BASE, moved if source == "/opt/conda" else None


def _under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _python_of(origin: Stage, stage: Stage) -> Mention | None:
    """An environment brings its Python along, unless the new stage has one of its own for it to run on."""
    old, new = origin.known_image, stage.known_image
    return Mention(f"=={old.python}.*") if old and old.python and not (new and new.python) else None
