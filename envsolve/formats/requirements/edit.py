"""Edits to a requirements file and to the files that it includes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence

from envsolve.formats.requirements.read import logical_lines
from envsolve.formats.syntax.entries import changed, pin_text, place, source_text
from envsolve.formats.syntax.line_edits import LineEdits
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Ecosystem, Spec, Variant
from envsolve.model.text import Document, Edit

_SOURCE_OPTION = re.compile(r"(?i)-[if]|--(?:index-url|extra-index-url|find-links|no-index)")


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    return file_edits(spec.documents, spec.path, changes, "conda" if variant.steps[0].installer == "conda" else "pip")


def file_edits(
    documents: Mapping[str, Document], path: str, changes: Sequence[Change], ecosystem: Ecosystem = "pip"
) -> list[Edit]:
    """For any spec that leads into requirements files, such as a Dockerfile.

    A change with an `old` is made in the file that its span names, and an addition goes to `path`. Step numbers are
    not looked at. Give all the changes to one file in one call.
    """
    by_file: dict[str, list[PinChange | SourceChange]] = {}
    for change in dict.fromkeys(changes):
        if isinstance(change, SettingChange):
            what = {"python": "a Python version", "image": "a base image", "variable": change.name}[change.kind]
            raise NotEditable(f"a requirements file cannot set {what}; {change.value} is needed")
        if isinstance(change, PinChange) and change.new and change.new.ecosystem != ecosystem:
            raise NotEditable(
                f"a {ecosystem} requirements file cannot name the {change.new.ecosystem} package {change.new}"
            )
        if isinstance(change, SourceChange) and ecosystem == "conda":
            raise NotEditable("a list for `conda install --file` cannot name a source")
        by_file.setdefault(place(change).file if change.old else path, []).append(change)
    return [edit for file, group in by_file.items() for edit in _File(documents[file]).edits(group)]


class _File:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._entries = list(logical_lines(document.text))
        self._lines = LineEdits(document)

    def edits(self, changes: list[PinChange | SourceChange]) -> list[Edit]:
        self._refuse_stale_hashes(changes)
        by_entry: dict[int, list[PinChange | SourceChange]] = {}
        for change in changes:
            if change.old:
                index = bisect_right(self._entries, place(change).start, key=lambda entry: entry[0]) - 1
                by_entry.setdefault(index, []).append(change)
            elif isinstance(change, SourceChange) and change.new:
                self._lines.insert(self._line_for_sources(), source_text(change.new), change.reason)
        for change in changes:
            if isinstance(change, PinChange) and change.new and not change.old:
                self._lines.append(pin_text(change.new), change.reason)
        for index, group in by_entry.items():
            start, end = self._entries[index][0], self._entries[index][0] + len(self._entries[index][1])
            reason = "; ".join(dict.fromkeys(change.reason for change in group))
            if text := changed(self._document.text[start:end], start, group):
                self._lines.replace(start, end, text, reason)
            else:
                self._lines.remove(start, end, reason)
        return self._lines.edits()

    def _refuse_stale_hashes(self, changes: list[PinChange | SourceChange]) -> None:
        """Once one line has a hash, pip demands a right one of every line. Dropping them all would hide the loss."""
        wanted = [str(change.new) for change in changes if isinstance(change, PinChange) and change.new]
        if wanted and any(re.search(r"(?:^|\s)--(?:hash|require-hashes)\b", text) for _, text in self._entries):
            raise NotEditable(
                f"{self._document.path} pins hashes, which a change would leave stale: "
                f"ask for {', '.join(wanted)} in the file that it was compiled from, and compile it again"
            )

    def _line_for_sources(self) -> int:
        """After the last source; else before the first entry, and before a comment that is set apart as its own."""
        sources = [start + len(text) for start, text in self._entries if _SOURCE_OPTION.match(text)]
        if sources:
            return self._lines.line_at(sources[-1] - 1) + 1
        if not self._entries:
            return 1
        first = self._lines.line_at(self._entries[0][0])
        return next((line for line in range(first, 1, -1) if not self._document.line(line - 1).strip()), first)
