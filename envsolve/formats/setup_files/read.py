"""`setup.py` and `setup.cfg`: the base set, and one variant for each extra on top of it."""

from __future__ import annotations

from envsolve.formats.context import Context, check_count
from envsolve.formats.extras import is_alternative
from envsolve.formats.setup_files.declared import Declared, declared
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document


def read(document: Document, context: Context) -> Spec:
    before = set(context.documents)
    found, variants, count = declared(document, context), [], 0
    for extra in dict.fromkeys(["", *found.sets]):
        step = Step("pip", tuple(_wanted(found, extra)), span=document.span(0, 0))
        check_count(count := count + 1 + len(step.pins), document.path)
        variants.append(Variant((step,), extra, python=found.python, optional=is_alternative(extra)))
    files = {pin.span.file for pins in found.sets.values() for pin in pins if pin.span}
    files |= {each.span.file for each in (*found.gaps, found.python) if each and each.span}
    documents = {path: each for path, each in context.documents.items() if path in files or path not in before}
    return Spec(
        document.path, "setup_files", tuple(variants), {**documents, document.path: document}, tuple(found.gaps)
    )


def _wanted(found: Declared, extra: str) -> list[Pin]:
    """An extra can ask for others through the project's own name."""
    names, pins = list(dict.fromkeys(["", extra])), []
    for name in names:
        for pin in found.sets.get(name, ()):
            if pin.name == found.name:
                names += [other for other in pin.extras if other not in names]
            else:
                pins.append(pin)
    return list(dict.fromkeys(pins))
