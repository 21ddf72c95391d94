"""Edits to a recipe: the commands are changed where they stand."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from envsolve.formats import editing, splice
from envsolve.formats.shell.edit import CommandEditor
from envsolve.formats.shell.notes import ShellSpec
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Edit

UNDECLARED = "undeclared"
"""The option of the step that installs what the code imports and the recipe leaves out."""


@dataclass(frozen=True, slots=True)
class CompletedSpec(Spec):
    """A spec of any format whose variants have gained a step for undeclared imports."""

    stated: Spec | None = field(kw_only=True, compare=False, repr=False)
    """The spec as its files give it, with the same variants in the same order; None when there is none."""


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    if isinstance(spec, CompletedSpec):
        return _completed(spec, variant, changes)
    if not isinstance(spec, ShellSpec):
        raise TypeError("a recipe can be edited only through the spec that its reader gave")
    return [*_escaped(spec, _editor(spec, variant, changes).edits()), *_captions(spec, changes)]


def _captions(spec: ShellSpec, changes: Sequence[Change]) -> Iterator[Edit]:
    """A comment such as `# CUDA 11.7` above a command follows the command to its new CUDA release."""
    for change in changes:
        if not (isinstance(change, PinChange) and change.new and change.old in spec.notes.words):
            continue
        span, cuda = change.old and change.old.span, re.search(r"\+cu(\d+)(\d)$", change.new.constraint)
        if span and cuda and span.line > 1:
            document = spec.documents[span.file]
            caption = re.compile(r"(?i)[\s>]*#\s*(?:for )?cuda ?(\d+\.\d)\W*$")
            if match := caption.match(document.text, *document.line_bounds(span.line - 1)):
                yield Edit(document.span(*match.span(1)), f"{cuda[1]}.{cuda[2]}", change.reason)


def _editor(spec: ShellSpec, variant: Variant, changes: Sequence[Change]) -> CommandEditor:
    editor = CommandEditor(spec, variant, _in_place_of_conda(spec, variant, changes))
    editor.own_lines = not spec.path.lower().endswith((".ipynb", "makefile", ".mk"))
    return editor


def _in_place_of_conda(spec: ShellSpec, variant: Variant, changes: Sequence[Change]) -> list[Change]:
    """Packages that move from a conda command to pip get a command there, and do not join the next one."""
    items = [change for change in changes if not isinstance(change, SettingChange)]
    removed = (own for own in items if isinstance(own, PinChange) and not own.new and own.old in spec.notes.words)
    emptied = {own.step for own in removed if variant.steps[own.step].installer == "conda"}
    edited = {own.step for own in items if own.old or (isinstance(own, PinChange) and own.later)}
    by_pip = [at for at, step in enumerate(variant.steps) if step.installer in ("pip", "uv")]
    moves = {next((later for later in by_pip if later > at), -1): at for at in sorted(emptied)}
    return [
        replace(own, step=moves[own.step])
        if not isinstance(own, SettingChange) and own.step in moves.keys() - edited
        else own
        for own in changes
    ]


def _escaped(spec: Spec, found: list[Edit]) -> list[Edit]:
    """Text in a notebook stands inside a JSON string."""
    if not spec.path.lower().endswith(".ipynb"):
        return found
    found = [
        own._replace(text=re.sub(r'(?<!\\)"', "'", own.text)) if own.span.file == spec.path else own for own in found
    ]
    try:
        json.loads(splice.apply(spec.documents, found).get(spec.path, spec.documents[spec.path]).text)
    except ValueError:
        raise NotEditable(f"{spec.path}: the command cannot be changed in place; use --output") from None
    return found


def _completed(spec: CompletedSpec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    """What changes in the step for undeclared imports is written down for the first time."""
    stated = spec.stated.variants[spec.variants.index(variant)] if spec.stated else Variant(())
    added = next((at for at, step in enumerate(variant.steps) if UNDECLARED in step.options), len(variant.steps))
    usable = [at for at, step in enumerate(stated.steps) if step.installer != "apt" and "uninstall" not in step.options]
    if not spec.stated or not usable:
        raise NotEditable("no file states what to install; `--output requirements.txt` writes one")
    by_pip = [at for at in usable if stated.steps[at].installer != "conda"]
    home = by_pip[0] if by_pip else usable[-1]
    own = [change for change in changes if not isinstance(change, SettingChange) and change.step == added]
    rest = [_renumbered(change, added) for change in changes if change not in own]
    if own:
        replaced = {change.old for change in own}
        kept = (pin for pin in variant.steps[added].pins if pin not in replaced)
        own += [PinChange(added, None, pin, "the code imports it") for pin in kept]
    additions = [replace(change, step=home, old=None) for change in own if change.new]
    if isinstance(spec.stated, ShellSpec) and spec.stated.format == "recipe":
        editor = _editor(spec.stated, stated, rest)
        if editor.add_before(home, additions):
            return _escaped(spec, editor.edits())
    return editing.edits(spec.stated, stated, [*rest, *_shared(additions)])


def _renumbered(change: Change, added: int) -> Change:
    return change if isinstance(change, SettingChange) else replace(change, step=change.step - (change.step > added))


def _shared(additions: Sequence[PinChange | SourceChange]) -> Iterator[Change]:
    """In a step that installs other packages too, a new index must not replace the default one."""
    for change in additions:
        if isinstance(change, SourceChange) and change.new and change.new.kind == "index":
            yield replace(change, new=change.new._replace(kind="extra-index"))
        else:
            yield change
