"""A spec with edits made but not yet written, and how it differs from the files on disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile

from envsolve.formats import editing, splice
from envsolve.model.changes import Change, LineChange
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document, Edit

Reader = Callable[[Mapping[str, Document]], Spec]


@dataclass(frozen=True, slots=True)
class Draft:
    spec: Spec
    original: Mapping[str, Document]
    read: Reader
    changed: Mapping[str, Document] = field(default_factory=dict)
    reasons: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By file and the stripped text of a line that an edit made or removed."""

    def edited(self, variant: Variant, changes: Sequence[Change]) -> Draft:
        """Raises NotEditable."""
        edits = editing.edits(self.spec, variant, changes) if changes else []
        changed = {**self.changed, **splice.apply(self.spec.documents, edits)}
        reasons = {**self.reasons, **dict(_reasons(self.spec.documents, changed, edits))}
        original = {**self.spec.documents, **self.original}
        return replace(self, spec=self.read(changed), original=original, changed=changed, reasons=reasons)

    def lines(self) -> list[LineChange]:
        return [change for path in self.changed for change in self._lines(path)]

    def _lines(self, path: str) -> Iterator[LineChange]:
        before, after = (document.text.splitlines() for document in (self.original[path], self.changed[path]))
        for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            for offset, old, new in _paired(before[start:end], after[new_start:new_end]) if tag != "equal" else ():
                reason = self.reasons.get((path, new.strip())) or self.reasons.get((path, old.strip()), "")
                if old.strip() or new.strip():
                    yield LineChange(path, start + offset + 1, old, new, reason)

    def diff(self) -> str:
        parts = (
            unified_diff(self.original[path].text.splitlines(), new.text.splitlines(), path, path, n=2, lineterm="")
            for path, new in self.changed.items()
        )
        return "".join(f"{line}\n" for part in parts for line in part)


def _paired(before: list[str], after: list[str]) -> Iterator[tuple[int, str, str]]:
    """Old and new lines side by side, when they start with the same word."""
    old, new = ([_first_word(line) for line in lines] for lines in (before, after))
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for offset in range(max(end - start, new_end - new_start)):
            left, right = start + offset, new_start + offset
            yield min(left, end), before[left] if left < end else "", after[right] if right < new_end else ""


def _first_word(line: str) -> str:
    return "".join(takewhile(lambda letter: letter.isalnum() or letter in "-_", line.lstrip(" \t-\"'")))


def _reasons(
    before: Mapping[str, Document], after: Mapping[str, Document], edits: Sequence[Edit]
) -> Iterator[tuple[tuple[str, str], str]]:
    """Each line that an edit touches, in its old and its new form, with the reasons of all the edits on it."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    shifts: dict[str, int] = {}
    distinct = {(edit.span.file, edit.span.start, edit.span.end, edit.text): edit for edit in edits}
    for edit in sorted(distinct.values(), key=lambda edit: (edit.span.start, edit.span.end)):
        path, start, end = edit.span.file, edit.span.start, edit.span.end
        shift = shifts.get(path, 0)
        shifts[path] = shift + len(edit.text) - (end - start)
        whole_lines = edit.text.endswith(("\n", "\r")) or edit.text.startswith(("\n", "\r"))
        touched = [] if start == end and whole_lines else _around(before[path], start, end)
        if edit.text and path in after:
            touched += _around(after[path], start + shift, start + shift + len(edit.text))
        for line in touched:
            found.setdefault((path, line.strip()), {})[edit.reason] = None
    return ((key, "; ".join(reasons)) for key, reasons in found.items() if key[1])


def _around(document: Document, start: int, end: int) -> list[str]:
    text = document.text[start:end]
    start, end = start + len(text) - len(text.lstrip("\r\n")), end - len(text) + len(text.rstrip())
    first, last = document.span(start, start).line, document.span(max(end - 1, start), end).line
    return [document.line(number) for number in range(first, last + 1)]
