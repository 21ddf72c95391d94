"""The exact solved set, as a file that the user's installer takes."""

from __future__ import annotations

from collections.abc import Sequence

import yaml

from envsolve.indexes.addresses import public
from envsolve.model.spec import SOURCE_FLAGS, Pin, Step
from envsolve.solvers.outcomes import Solved


def lock_text(solved: Solved) -> str:
    """An `environment.yml` when conda takes part, and otherwise a requirements file."""
    header = f"# Solved by envsolve for {solved.machine.platform} and Python {solved.python}.\n"
    if solved.unproved:
        header += f"# Unproved, and perhaps in need of more packages: {' '.join(', '.join(solved.unproved).split())}\n"
    steps = lasting(solved.variant.steps)
    conda = [step for step in steps if step.installer == "conda" and step.pins]
    pip = _requirements([step for step in steps if step.installer not in ("conda", "apt")])
    if not conda:
        return header + "".join(f"{line}\n" for line in pip)
    channels = list(dict.fromkeys(public(source.address) for step in conda for source in step.sources))
    pins = [pin._replace(source=public(pin.source) if len(channels) > 1 else "") for pin in final_pins(conda)]
    environment = {
        "channels": channels + ["nodefaults"] * ("defaults" not in channels),
        "dependencies": [*map(str, pins), *[{"pip": pip}] * bool(pip)],
    }
    return header + yaml.safe_dump(environment, sort_keys=False, width=10_000)


def lasting(steps: Sequence[Step]) -> list[Step]:
    """The steps that install, without what a later one uninstalls."""
    kept: list[Step] = []
    removed: set[str] = set()
    for step in reversed(steps):
        if "uninstall" in step.options:
            removed |= {pin.name for pin in step.pins}
        else:
            kept.insert(0, step._replace(pins=tuple(pin for pin in step.pins if pin.name not in removed)))
    return kept


def final_pins(steps: list[Step]) -> list[Pin]:
    """A later step's package replaces an earlier one's."""
    return list({pin.name or pin.url: pin for step in steps for pin in step.pins}.values())


def _requirements(steps: list[Step]) -> list[str]:
    pins = final_pins(steps)
    sources = [(source.kind, public(source.address)) for step in steps for source in step.sources]
    if len({frozenset((each.kind, each.address) for each in step.sources) for step in steps if step.pins}) > 1:
        # Steps with different indexes share one file here, so none of them may shut out the others.
        sources = [("extra-index" if kind == "index" else kind, at) for kind, at in sources if kind != "no-index"]
    listed = {address for _, address in sources}
    sources += [("extra-index", public(pin.source)) for pin in pins if pin.source and public(pin.source) not in listed]
    flags = ["--no-index" if kind == "no-index" else f"{SOURCE_FLAGS[kind]} {address}" for kind, address in sources]
    return [*dict.fromkeys(flags), *map(_line, pins)] if pins else []


def _line(pin: Pin) -> str:
    if not pin.url:
        return str(pin)
    return f"{pin._replace(constraint='')} @ {public(pin.url)}" if pin.name and "://" in pin.url else public(pin.url)
