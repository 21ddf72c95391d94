"""What the readers of all locks share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from envsolve.formats.context import Context, check_count
from envsolve.formats.syntax.pip_syntax import describe_address
from envsolve.model.spec import Gap, Pin, Source, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical

_PINS_PER_ENTRY = 10
"""A lock repeats its packages in each variant, so the limit on entries is this much wider for all of them together."""


def lock_spec(
    document: Document,
    context: Context,
    variants: Iterable[Variant],
    gaps: Iterable[Gap] = (),
    manifest: str = "",
    relock: str = "",
) -> Spec:
    kept, count = [], 0
    for variant in variants:
        kept.append(variant)
        count += _PINS_PER_ENTRY + sum(len(step.pins) for step in variant.steps)
        check_count(count // _PINS_PER_ENTRY, document.path)
    return Spec(
        document.path,
        "lock",
        tuple(kept) or (Variant((Step("pip", (), resolved=True),)),),
        {**context.documents, document.path: document},
        tuple(dict.fromkeys(gaps)),
        manifest=manifest,
        relock=relock,
    )


def beside(document: Document, *names: str) -> str:
    """The first of these files that lies beside the lock."""
    paths = (os.path.normpath(os.path.join(os.path.dirname(document.path), name)) for name in names)
    return next((path for path in paths if os.path.isfile(path)), "")


def conda_steps(
    pins: Sequence[Pin], channels: Sequence[Source] = (), indexes: Sequence[Source] = ()
) -> tuple[Step, ...]:
    """A conda step, and a pip step where there are pip packages."""
    conda = Step("conda", tuple(pin for pin in pins if pin.ecosystem == "conda"), tuple(channels), resolved=True)
    pip = Step("pip", tuple(pin for pin in pins if pin.ecosystem == "pip"), tuple(indexes), resolved=True)
    return (conda, pip) if pip.pins else (conda,)


def pip_file(address: str, name: str = "", version: str = "") -> Pin:
    """A package that a lock names by its file. Raises ValueError."""
    found_name, found_version, tags = describe_address(address)
    version = found_version if tags else version or found_version
    return Pin(canonical(name) or found_name, "pip", f"=={version}" if version else "", tags, url=address)
