"""From changes to edits of the text. Each format has a module, imported when a spec of its kind is repaired."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from envsolve.model.changes import Change, NotEditable
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Edit


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    """Edits after which reading the spec gives the variant with the changes made. Raises NotEditable."""
    if spec.format == "lock":
        again = f", then run `{spec.relock}`" if spec.relock else " and lock again"
        raise NotEditable(f"a lock is not edited by hand: fix {spec.manifest or 'the file it was made from'}{again}")
    if spec.format == "installed":
        raise NotEditable("an installed environment has no file to edit: fix the spec that it was made from")
    result: list[Edit] = import_module(f"{__package__}.{spec.format}.edit").edits(spec, variant, changes)
    return result
