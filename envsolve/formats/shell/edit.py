"""Edits to install commands. What lies in the files that they name goes to those files' own editors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.formats import editing
from envsolve.formats.requirements.edit import without_shadowing
from envsolve.formats.shell import edit_settings
from envsolve.formats.shell.edit_command_line import CommandLine, text_of
from envsolve.formats.shell.edit_rewriting import ScriptEdits, quoted
from envsolve.formats.shell.notes import Included, InstallCommand, ShellSpec, place_of
from envsolve.formats.shell.pythons import version_in
from envsolve.formats.syntax.entries import rewritten
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Mention, Pin, Source, Variant
from envsolve.model.text import Edit

_ItemChange = PinChange | SourceChange


class CommandEditor:
    """A format whose commands stand in an image build overrides how Python and variables are set."""

    own_lines = True
    """Whether a new command may take a new line."""

    def __init__(self, spec: ShellSpec, variant: Variant, changes: Sequence[Change]) -> None:
        self._spec = spec
        self._notes = spec.notes
        self._variant = variant
        self._changes = list(dict.fromkeys(changes))
        self._draft = ScriptEdits(spec.sources)
        self._lines: dict[int, CommandLine] = {}
        self._elsewhere: dict[object, tuple[Included, list[Change]]] = {}
        self._changed: set[Pin | Source | Mention] = set()

    def edits(self) -> list[Edit]:
        for change in self._changes:
            if not isinstance(change, SettingChange):
                self._change(change)
            elif change.kind == "python":
                self._set_python(change)
            elif change.kind == "variable":
                self._set_variable(change)
            elif self._variant.image:
                self._rewrite(self._variant.image, change.value, change.reason)
        for line in self._lines.values():
            line.finish()
        edit_settings.refuse_side_effects(self._draft, self._notes, self._changed)
        return [*self._draft.edits(), *self._delegated()]

    def add_before(self, step: int, additions: Sequence[_ItemChange]) -> bool:
        """Put packages into a pip command of their own, ahead of a step's. False if the step is no pip command."""
        words = self._command(step).words
        typed = all(word.written and not word.written.stands_for for word in words[:1])
        if not typed or not re.search(r"pip[\d.]* install", " ".join(word.value for word in words[:5])):
            return False
        for change in additions:
            if change.new:
                self._line(step).add_earlier(change.new, change.reason)
        return True

    def _rewrite(self, mention: Mention, value: str, reason: str) -> None:
        self._changed.add(mention)
        self._draft.rewrite(self._notes.words[mention], value, reason)

    def _set_python(self, change: SettingChange) -> None:
        stated = self._variant.python if self._variant.python in self._notes.words else None
        if pin_change := edit_settings.conda_python(self._variant, change, may_add=not stated):
            self._change(pin_change)
        elif stated:
            self._rewrite(stated, change.value, change.reason)
        else:
            self._set_system_python(change)

    def _set_system_python(self, change: SettingChange) -> None:
        """Where no environment states its Python, the commands that name one by its version are changed."""
        steps = self._variant.steps
        named = [self._command(number).words[0] for number, step in enumerate(steps) if "." in step.python]
        versions = [version for word in named if (version := version_in(word))]
        if not versions or self._variant.image:
            raise NotEditable(
                f"Python {change.value} is needed, and these commands take their Python from the system: "
                f"make an environment with `uv venv --python {change.value}` or conda"
            )
        for version in versions:
            self._draft.rewrite(version, change.value, change.reason)

    def _set_variable(self, change: SettingChange) -> None:
        """Wherever it is set for a step that reads it or for the running program; else before the first such step."""
        lacking, found = edit_settings.rewrite_variable(self._draft, self._spec, self._variant, change)
        if lacking or not found:
            self._add_variable(change, lacking)

    def _add_variable(self, change: SettingChange, commands: list[InstallCommand]) -> None:
        if not commands:
            raise NotEditable(f"{change.name} has to be {change.value} when the program runs, and no command sets it")
        for command in commands:
            start = command.words[0].start
            self._draft.replace(start, start, f"{change.name}={quoted(change.value)} ", change.reason)

    def _command(self, number: int) -> InstallCommand:
        steps = self._variant.steps
        command = self._notes.commands.get(place_of(steps[number])) if 0 <= number < len(steps) else None
        if not command:
            raise NotEditable("what has to change comes with the base image, and no command here installs it")
        return command

    def _line(self, number: int) -> CommandLine:
        if number not in self._lines:
            self._lines[number] = CommandLine(
                self._draft, self._command(number), self._variant.steps[number], self.own_lines
            )
        return self._lines[number]

    def _change(self, change: _ItemChange) -> None:
        old, new = change.old, change.new
        if isinstance(change, PinChange) and change.later and change.new:
            self._line(change.step).add_later(change.new, change.reason)
            self._change(replace(change, new=None, later=False))
        elif old is None:
            self._add(change)
        elif (word := self._notes.words.get(old)) and (new or not self._holder(change.step, old)):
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
            for own in without_shadowing(change) if self._variant.steps[change.step].installer == "uv" else [change]:
                if not isinstance(own, SettingChange) and own.new:
                    self._line(change.step).add(own.new, change.reason)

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
        key = id(spec) if spec.path == self._spec.path else spec.path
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
