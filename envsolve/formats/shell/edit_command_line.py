"""Add words to an install command, or take them away, in the command's own layout."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import groupby

from envsolve.formats.shell.edit_rewriting import ScriptEdits, quoted
from envsolve.formats.shell.notes import InstallCommand
from envsolve.formats.shell.words import Word
from envsolve.formats.syntax.entries import is_conda, pin_text
from envsolve.model.spec import SOURCE_FLAGS, Pin, Source, Step

_BETWEEN_WORDS = r"[\s\\`,]*"


def text_of(pin: Pin) -> str:
    if pin.ecosystem == "apt":
        return f"{pin.name}={pin.exact}" if pin.exact else pin.name
    return pin_text(pin)


@dataclass
class CommandLine:
    draft: ScriptEdits
    command: InstallCommand
    step: Step
    own_lines: bool = False
    """Whether a new command may take a new line, as it may not inside a `RUN`."""
    reasons: list[str] = field(default_factory=list)
    _added: list[Pin | Source] = field(default_factory=list)
    _earlier: list[Pin | Source] = field(default_factory=list)
    _later: list[Pin] = field(default_factory=list)
    _removed: set[int] = field(default_factory=set)
    _gone: set[Pin | Source] = field(default_factory=set)

    def add(self, new: Pin | Source, reason: str) -> None:
        if "uninstall" in self.step.options:
            raise self.draft.refusal(self.command.words[0].start, "this command only removes packages")
        if is_conda(new) and self.step.installer != "conda":
            what = f"the conda package {new}" if isinstance(new, Pin) else f"the channel {new.address}"
            raise self.draft.refusal(self.command.words[0].start, f"{self.step.installer} cannot use {what}")
        self._added.append(new)
        self.reasons.append(reason)

    def add_earlier(self, new: Pin | Source, reason: str) -> None:
        self._earlier.append(new)
        self.reasons.append(reason)

    def add_later(self, new: Pin, reason: str) -> None:
        """Install a package by a command that follows this one, and builds it against what this one installs."""
        self._later.append(new)
        self.reasons.append(reason)

    def remove(self, old: Pin | Source, word: Word, reason: str) -> None:
        start, words = word.start if word.flag < 0 else word.flag, self.command.words
        places = {at for at, each in enumerate(words) if start <= each.start and each.end <= word.end}
        self._gone.add(old)
        self.reasons.append(reason)
        if len(places) > 1 and re.match(r"-\w\w", words[min(places)].value):
            raise self.draft.refusal(start, "the option to remove is run together with another")
        # Several words stand in one place when a variable holds a list.
        if places and sum(each.end == word.end for each in words) == 1:
            self._removed |= places
        elif word.flag < 0 and len(word.pieces) == 1 and not (isinstance(old, Source) and old.kind == "channel"):
            self.draft.rewrite(word, "", reason)
        else:
            raise self.draft.refusal(word.start, f"{word.value} is set apart from the command; remove it by hand")

    def finish(self) -> None:
        reason, words = "; ".join(dict.fromkeys(self.reasons)), self.command.words
        if not reason:
            return
        if words[0].written and words[0].written.stands_for:
            raise self.draft.refusal(words[0].start, "the command is put together when it runs")
        for_pip = [new for new in self._added if self._needs_pip(new)]
        own = [new for new in self._added if new not in for_pip]
        left = [pin for pin in self.step.pins if pin not in self._gone] + [new for new in own if isinstance(new, Pin)]
        if not left and "create" not in [word.value for word in words]:
            commands = (self._pip_command(self._earlier), self._pip_command(for_pip), self._later_command())
            self._replace_command(self._joint().join(filter(None, commands)), reason)
            return
        if self._earlier:
            self.draft.replace(words[0].start, words[0].start, self._pip_command(self._earlier) + self._joint(), reason)
        self._remove_words(reason)
        for new in sorted(own, key=lambda new: isinstance(new, Source)):
            self._insert(new, reason)
        if for_pip:
            self._add_command(self._pip_command(for_pip), reason)
        if self._later:
            self._append(self._later_command(), reason)

    @property
    def _runs_setup(self) -> bool:
        return self.step.installer == "pip" and any(word.value.endswith("setup.py") for word in self.command.words[:2])

    def _needs_pip(self, new: Pin | Source) -> bool:
        """Whether it takes a pip command of its own."""
        return self._runs_setup or (self.step.installer == "conda" and not is_conda(new))

    def _add_command(self, text: str, reason: str) -> None:
        """A build wants its packages first, but nothing may come between a command and its assignments."""
        start = self.command.words[0].start
        before = self.draft.sources.text[self.command.instruction : start].rstrip(" \t\r\n\\")
        if self._runs_setup and (not before or before.upper().endswith(("RUN", "&&", ";"))):
            self.draft.replace(start, start, f"{text} && ", reason)
        else:
            self._append(text, reason)

    def _append(self, text: str, reason: str) -> None:
        end = self.command.words[-1].end
        self.draft.replace(end, end, self._joint() + text, reason)

    def _joint(self) -> str:
        """What parts it from a new command: a new line in the same margin, where it stands alone on its own."""
        sources, start, end = self.draft.sources, self.command.words[0].start, self.command.words[-1].end
        margin = sources.text[sources.line_start(start) : start]
        last_on_line = re.compile(r"[ \t]*(?:\r|\n|\Z)").match(sources.text, end)
        alone = self.own_lines and last_on_line and re.fullmatch(r"[\s>]*(?:\$ )?", margin)
        continued = sources.text[max(start - len(margin) - 3, 0) : start - len(margin)].rstrip().endswith("\\")
        return sources.document_at(start).newline + margin if alone and not continued else " && "

    def _later_command(self) -> str:
        return self._pip_command(list(self._later), "--no-build-isolation")

    def _words_for(self, new: Pin | Source) -> list[str]:
        if isinstance(new, Source):
            texts = ["--no-index"] if new.kind == "no-index" else [SOURCE_FLAGS[new.kind], new.address]
        else:
            texts = [text_of(new)]
        if self.command.exec_form:
            return ['"' + text.replace('"', '\\"') + '"' for text in texts]
        written = [word.written for word in self.command.words if word.written]
        like = "'" if any(text.value.startswith("'") for text in written) else ""
        return [quoted(text, written[0].within if written else "", like) for text in texts]

    def _insert(self, new: Pin | Source, reason: str) -> None:
        words, source = self.command.words, self.draft.sources.text
        space = ", " if self.command.exec_form else " "
        text = space.join(self._words_for(new))
        kept = (word for at, word in enumerate(words) if at not in self._removed)
        channels = (word for word in kept if re.match(r"-\w?c|--channel(?:=|$)", word.value))
        if isinstance(new, Source) and new.kind == "channel" and (first := next(channels, None)):
            self.draft.replace(first.start, first.start, text + space, reason)
            return
        # In a command with a line for each package, the new one gets a line too.
        gap = source[words[-2].end : words[-1].start]
        if not self.command.exec_form and re.fullmatch(r"[ \t]*[\\`](?:\r\n?|\n)[ \t]*", gap):
            space = gap
        self.draft.replace(words[-1].end, words[-1].end, space + text, reason)

    def _remove_words(self, reason: str) -> None:
        words, source = self.command.words, self.draft.sources.text
        for removed, run in groupby(range(len(words)), self._removed.__contains__):
            first, *rest = run
            last = rest[-1] if rest else first
            start, end = words[first].start, words[last].end
            if last + 1 == len(words):
                between = re.sub(r"(?m)^\s*#.*", "", source[words[first - 1].end : start])
                start = words[first - 1].end if re.fullmatch(_BETWEEN_WORDS, between) else start
            elif re.fullmatch(_BETWEEN_WORDS, source[end : words[last + 1].start]):
                end = words[last + 1].start
            if removed:
                self.draft.cut(start, end, reason)

    def _pip_command(self, additions: list[Pin | Source], *flags: str) -> str:
        if not additions:
            return ""
        start = self.command.words[0].start
        if not any(isinstance(new, Pin) for new in additions):
            raise self.draft.refusal(start, "this command takes no pip index")
        if self.command.exec_form:
            raise self.draft.refusal(start, "a RUN in JSON form cannot take a second command")
        ordered = sorted(additions, key=lambda new: isinstance(new, Source))
        return " ".join([self._installer(), *flags, *(text for new in ordered for text in self._words_for(new))])

    def _installer(self) -> str:
        """The start of a pip command that fills the same environment."""
        words, source = self.command.words, self.draft.sources.text
        values = [word.value for word in words]
        if self.step.installer == "conda" or self._runs_setup:
            by_name = any(re.match(r"-[np]|--name|--prefix", value) for value in values)
            return "pip install" if self.own_lines and not by_name else f"{self._python()} -m pip install"
        if "install" not in values or not any(re.search(r"pip[\d.]*$", value) for value in values):
            raise self.draft.refusal(words[0].start, "no pip command can be added after this one")
        kept = [f" {value}" for value in values if value in ("--system", "--user", "--no-cache-dir", "--no-cache")]
        return source[words[0].start : words[values.index("install")].end] + "".join(kept)

    def _python(self) -> str:
        """How to run the Python of the environment that the command fills."""
        words, source = self.command.words, self.draft.sources.text
        program = source[words[0].start : words[0].end]
        if self._runs_setup:
            return program
        if named := next((at for at, word in enumerate(words) if re.match(r"-[np]|--name|--prefix", word.value)), 0):
            last = named + bool(re.fullmatch(r"-[np]|--name|--prefix", words[named].value))
            return f"{program} run {source[words[named].start : words[min(last, len(words) - 1)].end]} python"
        if "micromamba" in program:
            return f"{program} run python"
        return program[: program.rfind("/") + 1] + "python" if re.fullmatch(r"[\w/.-]+", program) else "python"

    def _replace_command(self, text: str, reason: str) -> None:
        """An installer with nothing to install fails, so the command has to go."""
        source, words, first = self.draft.sources.text, self.command.words, self.command.instruction
        start, end = words[0].start, words[-1].end
        rest = re.compile(r"\]?[ \t]*(?:\r\n?|\n|\Z)").match(source, end)
        line = self.draft.sources.line_start(start)
        self.draft.discard(start, end)
        if not text and rest and re.fullmatch(r"(?i)run\s+(--\S+\s+)*\[?", source[first:start]):
            self.draft.cut(first, rest.end(), reason)
        elif not text and rest and self.own_lines and first == start and re.fullmatch(r"[\s>$]*", source[line:start]):
            self.draft.cut(line, rest.end(), reason)
        else:
            self.draft.replace(start, end, text or ('"true"' if self.command.exec_form else "true"), reason)
