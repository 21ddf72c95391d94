"""Edits to a Dockerfile. What lies in the files that it leads into goes to those files' own editors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.formats import editing
from envsolve.formats.dockerfile import edit_settings
from envsolve.formats.dockerfile.edit_command_line import CommandLine, text_of
from envsolve.formats.dockerfile.edit_rewriting import Draft
from envsolve.formats.dockerfile.notes import Command, DockerSpec, Included, place_of
from envsolve.formats.syntax.entries import rewritten
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Mention, Pin, Source, Spec, Variant
from envsolve.model.text import Edit

_ItemChange = PinChange | SourceChange


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    if not isinstance(spec, DockerSpec):
        raise TypeError("a Dockerfile can be edited only through the spec that its reader gave")
    return _Editor(spec, variant, list(dict.fromkeys(changes))).edits()


class _Editor:
    def __init__(self, spec: DockerSpec, variant: Variant, changes: list[Change]) -> None:
        self._notes = spec.notes
        self._variant = variant
        self._changes = changes
        self._draft = Draft(spec.documents[spec.path])
        self._lines: dict[int, CommandLine] = {}
        self._elsewhere: dict[object, tuple[Included, list[Change]]] = {}
        self._changed: set[Pin | Source | Mention] = set()

    def edits(self) -> list[Edit]:
        for change in self._changes:
            if isinstance(change, SettingChange) and change.kind == "python":
                change = edit_settings.python_change(self._notes, self._variant, change)
            if isinstance(change, SettingChange):
                self._set(change)
            else:
                self._change(change)
        for line in self._lines.values():
            line.finish()
        edit_settings.refuse_side_effects(self._draft, self._notes, self._changed)
        return [*self._draft.edits(), *self._delegated()]

    def _set(self, change: SettingChange) -> None:
        mention = self._variant.image if change.kind == "image" else self._variant.python
        if change.kind == "variable":
            edit_settings.set_variable(self._draft, self._notes, self._variant, change)
        elif mention:
            self._changed.add(mention)
            self._draft.rewrite(self._notes.words[mention], change.value, change.reason)

    def _command(self, number: int) -> Command:
        steps = self._variant.steps
        command = self._notes.commands.get(place_of(steps[number])) if 0 <= number < len(steps) else None
        if not command:
            raise NotEditable("what has to change comes with the base image, and no command here installs it")
        return command

    def _line(self, number: int) -> CommandLine:
        if number not in self._lines:
            self._lines[number] = CommandLine(self._draft, self._command(number), self._variant.steps[number])
        return self._lines[number]

    def _change(self, change: _ItemChange) -> None:
        old, new = change.old, change.new
        if old is None:
            self._add(change)
        elif word := self._notes.words.get(old):
            self._changed.add(old)
            if value := _replacement(word.value, old, new):
                self._draft.rewrite(word, value, change.reason)
            else:
                self._line(change.step).remove(old, word, change.reason)
                self._add(replace(change, old=None))
        elif included := self._holder(change.step, old):
            self._delegate(included, change)
        else:
            raise NotEditable(f"{old if isinstance(old, Pin) else old.address} is not written in any of these files")

    def _add(self, change: _ItemChange) -> None:
        if not change.new:
            return
        backend = self._command(change.step).backend
        if backend and isinstance(change.new, Source) and (name := re.search(r"/whl/(\w+)/?$", change.new.address)):
            self._draft.rewrite(backend, name[1], change.reason)
        elif included := self._home(change):
            self._delegate(included, change)
        else:
            self._line(change.step).add(change.new, change.reason)

    def _holder(self, step: int, stated: Pin | Source) -> Included | None:
        """The file that something was read from. Heredocs share a path, so what they hold is looked at too."""
        for included in self._command(step).files if stated.span else ():
            steps = included.spec.variants[included.variant].steps
            spans = [pin.span for each in steps for pin in each.pins]
            if stated.span in spans + [source.span for each in steps for source in each.sources]:
                return included
        return None

    def _home(self, change: _ItemChange) -> Included | None:
        """An addition goes beside the packages that it is made for, so that their file is right on its own too."""
        files, step = self._command(change.step).files, self._variant.steps[change.step]
        only = next((included for included in files if included.alone), None)
        for_conda = isinstance(change.new, Pin) and change.new.ecosystem == "conda"
        if only and (only.spec.format != "requirements" or for_conda):
            return only
        serves = change.serves if isinstance(change, SourceChange) else ()
        related = [pin for pin in step.pins if pin.name in serves]
        related += [
            each.old for each in self._changes if isinstance(each, PinChange) and each.step == change.step and each.old
        ]
        pin = next((pin for pin in (*related, *step.pins) if not pin.only_constrains), None)
        included = self._holder(change.step, pin) if pin and step.installer != "conda" else None
        return included if included and included.spec.format == "requirements" else None

    def _delegate(self, included: Included, change: _ItemChange) -> None:
        spec = included.spec
        key = id(spec) if spec.path == self._draft.document.path else spec.path
        self._elsewhere.setdefault(key, (included, []))[1].append(replace(change, step=included.step))

    def _delegated(self) -> Iterator[Edit]:
        for included, changes in self._elsewhere.values():
            yield from editing.edits(included.spec, included.spec.variants[included.variant], changes)


def _replacement(text: str, old: Pin | Source, new: Pin | Source | None) -> str:
    """What the same word should read instead; empty when the new thing cannot take the old one's place."""
    if isinstance(old, Pin) and isinstance(new, Pin) and old.ecosystem == new.ecosystem:
        return text_of(new) if old.ecosystem == "apt" or old.url else rewritten(text, old, new)
    if isinstance(old, Source) and isinstance(new, Source) and old.kind == new.kind:
        return new.address
    return ""
