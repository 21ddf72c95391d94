"""Edits to what is no pin: the Python version and environment variables."""

from __future__ import annotations

from envsolve.formats.shell.edit_rewriting import ScriptEdits
from envsolve.formats.shell.notes import EditNotes, InstallCommand, ShellSpec, place_of
from envsolve.formats.shell.words import Word
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.images import alternatives
from envsolve.model.changes import PinChange, SettingChange
from envsolve.model.spec import Mention, Pin, Source, Step, Variant


def conda_python(variant: Variant, change: SettingChange, *, may_add: bool) -> PinChange | None:
    """The change to conda's `python` pin that moves Python; None when conda does not install it."""
    conda = [(number, step) for number, step in enumerate(variant.steps) if step.installer == "conda"]
    conda = [(number, step) for number, step in conda if "uninstall" not in step.options]
    for number, step in reversed(conda):
        if old := next((pin for pin in step.pins if pin.name == "python"), None):
            return PinChange(number, old, Pin("python", "conda", f"{change.value}.*", source=old.source), change.reason)
    new = Pin("python", "conda", f"{change.value}.*")
    return PinChange(conda[0][0], None, new, change.reason) if conda and may_add else None


def rewrite_variable(
    draft: ScriptEdits, spec: ShellSpec, variant: Variant, change: SettingChange
) -> tuple[list[InstallCommand], bool]:
    """Gives the commands that read the variable but lack it, and whether it was set anywhere."""
    steps = (step for step in variant.steps if _reads(step, change.name, spec.matrix))
    commands = [command for step in steps if (command := spec.notes.commands.get(place_of(step)))]
    words = [command.variables[change.name] for command in commands if change.name in command.variables]
    if change.name in variant.variables:
        words.append(spec.notes.words[variant.variables[change.name]])
    for word in dict.fromkeys(words):
        (draft.rewrite if len(word.pieces) == 1 else draft.overwrite)(word, change.value, change.reason)
    return [command for command in commands if change.name not in command.variables], bool(words)


def _reads(step: Step, variable: str, matrix: Matrix) -> bool:
    """conda reads its own variables. Any other is for a step that compiles."""
    if step.installer == "apt" or "uninstall" in step.options:
        return False
    if step.installer == "conda" or variable.startswith("CONDA_"):
        return step.installer == "conda" and variable.startswith("CONDA_")
    kinds = ((pin, matrix.role(pin.name, "pip")) for pin in step.pins)
    return any(
        pin.compiles or (kind and (kind.role == "extension" or (pin.url and not pin.build))) for pin, kind in kinds
    )


def refuse_side_effects(draft: ScriptEdits, notes: EditNotes, changed: set[Pin | Source | Mention]) -> None:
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
            line = draft.sources.span(word.start, word.start).line
            cause = f"{moved[0].variable or 'this value'} is also used on line {line}, which cannot follow the change"
            raise draft.refusal(moved[0].start, cause)


def _value_after(draft: ScriptEdits, word: Word) -> str:
    texts = (draft.wanted.get((piece.start, piece.end), piece.text) if piece.exact else "?" for piece in word.pieces)
    return "".join(texts)
