"""The base image, the Python version and environment variables."""

from __future__ import annotations

import re

from envsolve.formats.dockerfile.edit_rewriting import Draft, quoted
from envsolve.formats.dockerfile.notes import Notes, place_of
from envsolve.formats.dockerfile.words import Word
from envsolve.matrix import packages
from envsolve.matrix.images import alternatives, image
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange
from envsolve.model.spec import Mention, Pin, Source, Step, Variant


def python_change(notes: Notes, variant: Variant, change: SettingChange) -> Change:
    """The change to a conda pin or the base image that moves Python; the change itself where a value states it."""
    conda = [(number, step) for number, step in enumerate(variant.steps) if step.installer == "conda"]
    conda = [(number, step) for number, step in conda if "uninstall" not in step.options]
    for number, step in reversed(conda):
        if old := next((pin for pin in step.pins if pin.name == "python"), None):
            return PinChange(number, old, Pin("python", "conda", f"{change.value}.*", source=old.source), change.reason)
    if variant.python in notes.words:
        return change
    if conda:
        return PinChange(conda[0][0], None, Pin("python", "conda", f"{change.value}.*"), change.reason)
    named = any("." in step.python for step in variant.steps)
    reference = variant.image.value if variant.image and not named and not _exact(variant.python) else ""
    for other in alternatives(reference) if re.search(r"(?:^|/)python(?::|$)", reference) else ():
        if (known := image(other)) and known.python == change.value:
            return SettingChange("image", other, change.reason)
    raise NotEditable(
        f"Python {change.value} is needed, and this build takes its Python from the system: "
        f"make an environment with `uv venv --python {change.value}` or conda"
    )


def _exact(python: Mention | None) -> bool:
    return python is not None and python.value.startswith("==")


def set_variable(draft: Draft, notes: Notes, variant: Variant, change: SettingChange) -> None:
    """Wherever it is set for a step that compiles or for the running program; else in a new `ENV`."""
    commands = [notes.commands[place_of(step)] for step in variant.steps if _compiles(step)]
    words = [command.variables[change.name] for command in commands if change.name in command.variables]
    lacking = [command for command in commands if change.name not in command.variables]
    if change.name in variant.variables:
        words.append(notes.words[variant.variables[change.name]])
    for word in dict.fromkeys(words):
        (draft.rewrite if len(word.pieces) == 1 else draft.overwrite)(word, change.value, change.reason)
    if words and not lacking:
        return
    document, (start, end) = draft.document, notes.stages[variant.name]
    keyword = "env" if document.text.startswith("from", start) else "ENV"
    line = f"{keyword} {change.name}={quoted(change.value)}"
    if not lacking:
        draft.replace(end, end, document.newline + line, change.reason)
        return
    number = document.span(lacking[0].instruction, 0).line
    while number > 1 and document.line(number - 1).lstrip().startswith("#"):
        number -= 1
    at = document.line_bounds(number)[0]
    draft.replace(at, at, line + document.newline, change.reason)


def _compiles(step: Step) -> bool:
    if step.installer in ("conda", "apt") or "uninstall" in step.options:
        return False
    kinds = ((pin, packages.kind(pin.name, "pip")) for pin in step.pins)
    return any(
        pin.compiles or (kind and (kind.role == "extension" or (pin.url and not pin.build))) for pin, kind in kinds
    )


def refuse_side_effects(draft: Draft, notes: Notes, changed: set[Pin | Source | Mention]) -> None:
    """A variable may be changed for one use only if its other uses can follow."""
    names = {stated.name for stated in changed if isinstance(stated, Pin)}
    for stated, word in notes.words.items():
        moved = [piece for piece in word.pieces if (piece.start, piece.end) in draft.changed]
        if not moved or stated in changed:
            continue
        if isinstance(stated, Mention):
            follows = stated not in notes.images or _value_after(draft, word) in alternatives(stated.value)
        elif isinstance(stated, Pin):
            follows = stated.ecosystem == "apt" or stated.name in names
        else:
            follows = any(isinstance(other, Source) and other.address == stated.address for other in changed)
        if not follows:
            line = draft.document.span(word.start, 0).line
            cause = f"{moved[0].variable or 'this value'} is also used on line {line}, which cannot follow the change"
            raise draft.refusal(moved[0].start, cause)


def _value_after(draft: Draft, word: Word) -> str:
    texts = (draft.wanted.get((piece.start, piece.end), piece.text) if piece.exact else "?" for piece in word.pieces)
    return "".join(texts)
