"""A recipe written out as a real spec: an environment file, or requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from envsolve.formats.shell.includes import is_local
from envsolve.formats.syntax.entries import pin_text
from envsolve.model.errors import InputError
from envsolve.model.spec import SOURCE_FLAGS, Pin, Spec, Step, Variant
from envsolve.model.text import Document


def to_spec(spec: Spec, path: str) -> Document:
    """The recipe's first route. The file's name chooses the format. Raises InputError."""
    variant = spec.variants[0]
    if variant.image:
        raise InputError("a recipe with a base image cannot be written as another kind of spec", spec.path)
    conda = [step for step in variant.steps if step.installer == "conda"]
    pip = [step for step in variant.steps if step.installer not in ("conda", "apt")]
    pins = _final(variant)
    local = [pin for pin in pins if is_local(pin)]
    entries = [*_source_options(pip), *(pin_text(pin) for pin in pins if pin.ecosystem == "pip" and pin not in local)]
    if path.lower().endswith((".yml", ".yaml")):
        lines = _environment(variant, conda, [pin for pin in pins if pin.ecosystem == "conda"], entries)
    elif any(pin.ecosystem == "conda" and pin.name not in ("python", "pip") for pin in pins):
        raise InputError("this recipe installs conda packages, so it needs a name such as environment.yml", path)
    else:
        lines = [*(f"# Python {pin.constraint}" for pin in pins if pin.name == "python"), *entries]
    for pin in local:
        folder = os.path.join(".", os.path.relpath(pin.url, os.path.dirname(path) or "."))
        lines.append(
            f"# Then: pip install --no-deps {'--no-build-isolation ' * pin.compiles}{folder.removesuffix('/.')}"
        )
    return Document(path, "".join(f"{line}\n" for line in lines))


def _final(variant: Variant) -> list[Pin]:
    """A later step's requirement replaces an earlier one, unless it asks for no more than the name."""
    found: dict[tuple[str, str, str], Pin] = {}
    for step in (step for step in variant.steps if step.installer != "apt"):
        for pin in (pin for pin in step.pins if not pin.only_constrains):
            key = (pin.ecosystem, pin.name, pin.marker)
            if "uninstall" in step.options:
                found.pop(key, None)
            elif key not in found or pin.exact or pin.url or (pin.constraint and not found[key].exact):
                found[key] = pin._replace(source="") if pin.ecosystem == "pip" else pin
    return list(found.values())


def _source_options(steps: Sequence[Step]) -> list[str]:
    """An index that served one command becomes an extra one, since the file holds every command's packages."""
    sources = [source for step in steps for source in step.sources if source.kind in SOURCE_FLAGS]
    kinds = ("extra-index" if source.kind == "index" and len(steps) > 1 else source.kind for source in sources)
    return list(dict.fromkeys(f"{SOURCE_FLAGS[kind]} {own.address}" for kind, own in zip(kinds, sources, strict=True)))


def _environment(variant: Variant, steps: Sequence[Step], pins: Sequence[Pin], entries: Sequence[str]) -> list[str]:
    channels = dict.fromkeys(source.address for step in steps for source in step.sources if source.kind == "channel")
    packages, names = list(map(pin_text, pins)), {pin.name for pin in pins}
    if "python" not in names:
        stated = re.fullmatch(r"==(\d\.\d+)[.\d*]*", variant.python.value) if variant.python else None
        packages.insert(0, f"python={stated[1]}" if stated else "python")
    lines = ["channels:", *_items(list(channels), 2)] if channels else []
    lines += ["dependencies:", *_items(packages + ["pip"] * bool(entries and "pip" not in names), 2)]
    return [*lines, "  - pip:", *_items(entries, 6)] if entries else lines


def _items(values: Sequence[str], indent: int) -> Iterator[str]:
    for value in values:
        quoted = "'{}'".format(value.replace("'", "''")) if re.search(r": | #|^[@*&!%]", value) else value
        yield f"{' ' * indent}- {quoted}"
