"""Edits to a requirements file and to the files that it includes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace

from envsolve.formats.requirements.read import logical_lines, relative_paths
from envsolve.formats.syntax.entries import changed, pin_text, place, refuse_later, source_text
from envsolve.formats.syntax.line_edits import LineEdits
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Ecosystem, Source, Spec, Variant
from envsolve.model.text import Document, Edit

_SOURCE_OPTION = re.compile(r"(?i)-[if]|--(?:index-url|extra-index-url|find-links|no-index)")
_INDEX_OPTION = re.compile(r"(?i)-i|--(?:index|pypi)-url")
_INCLUDE_OPTION = re.compile(r"(?i)-[rc]|--(?:requirement|constraint)")


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    installer = variant.steps[0].installer
    changes = [each for change in changes for each in after_main_index(change, variant)]
    if installer == "uv":
        changes = [each for change in changes for each in without_shadowing(change)]
    return file_edits(spec.documents, spec.path, changes, "conda" if installer == "conda" else "pip")


def paths(document: Document) -> list[tuple[int, int]]:
    return [bounds for start, text in logical_lines(document.text) for bounds in relative_paths(text, start)]


def without_shadowing(change: Change) -> list[Change]:
    """uv takes every package that an extra index has from there alone, which hides PyPI's newer releases of them.

    The index's page for each package that it serves brings only that package.
    """
    if not isinstance(change, SourceChange) or not (new := change.new) or new.kind != "extra-index":
        return [change]
    if change.old and change.old.kind == "extra-index":
        return [change]
    if not change.serves:
        raise NotEditable(f"for uv, {new.address} as an extra index would hide PyPI's packages")
    pages = [Source("find-links", f"{new.address.rstrip('/')}/{name}/") for name in change.serves]
    return [replace(change, old=None if number else change.old, new=page) for number, page in enumerate(pages)]


def after_main_index(change: Change, variant: Variant) -> list[Change]:
    """A new extra index cannot take another source's place above an `--index-url`, where pip would discard it."""
    sources = [source for step in variant.steps for source in step.sources]
    if not isinstance(change, SourceChange) or not change.new or not change.old or change.old not in sources:
        return [change]
    later = {source.kind for source in sources[sources.index(change.old) + 1 :]}
    if change.new.kind != "extra-index" or change.old.kind == "extra-index" or "index" not in later:
        return [change]
    return [replace(change, new=None), replace(change, old=None)]


def sets_index(documents: Mapping[str, Document], path: str) -> bool:
    """Whether a file other than `path` has an `--index-url`, at which pip discards the extra indexes before it."""
    others = (document.text for other, document in documents.items() if other != path)
    return any(_INDEX_OPTION.match(entry) for text in others for _, entry in logical_lines(text))


def file_edits(
    documents: Mapping[str, Document], path: str, changes: Sequence[Change], ecosystem: Ecosystem = "pip"
) -> list[Edit]:
    """For any spec that leads into requirements files, such as a Dockerfile.

    A change with an `old` is made in the file that its span names, and an addition goes to `path`. Step numbers are
    not looked at. Give all the changes to one file in one call.
    """
    refuse_later(changes, "a requirements file")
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
    editors = {file: _RequirementsFile(documents[file], sets_index(documents, file)) for file in by_file}
    return [edit for file, group in by_file.items() for edit in editors[file].edits(group)]


def precedes_sources(entry: str, includes_index: bool) -> bool:
    """Whether a new source belongs after this entry."""
    return bool(_SOURCE_OPTION.match(entry) or (includes_index and _INCLUDE_OPTION.match(entry)))


class _RequirementsFile:
    def __init__(self, document: Document, includes_index: bool) -> None:
        self._includes_index = includes_index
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
                self._lines.insert(self._line_for(change.new), source_text(change.new), change.reason)
        for change in changes:
            if isinstance(change, PinChange) and change.new and not change.old:
                self._lines.append(pin_text(change.new), change.reason)
        for index, group in by_entry.items():
            start, end = self._entries[index][0], self._entries[index][0] + len(self._entries[index][1])
            reason = "; ".join(dict.fromkeys(change.reason for change in group))
            if text := changed(self._document.text[start:end], start, group):
                self._lines.replace(start, end, text, reason)
            else:
                self._lines.remove_keeping_comment(start, end, reason)
        return self._lines.edits()

    def _refuse_stale_hashes(self, changes: list[PinChange | SourceChange]) -> None:
        """Once one line has a hash, pip demands a right one of every line. Dropping them all would hide the loss."""
        wanted = [str(change.new) for change in changes if isinstance(change, PinChange) and change.new]
        if wanted and any(re.search(r"(?:^|\s)--(?:hash|require-hashes)\b", text) for _, text in self._entries):
            raise NotEditable(
                f"{self._document.path} pins hashes, which a change would leave stale: "
                f"ask for {', '.join(wanted)} in the file that it was compiled from, and compile it again"
            )

    def _line_for(self, source: Source) -> int:
        """After the last source; else before the first entry, and before a comment that is set apart as its own."""
        extras = [start for start, text in self._entries if text.lower().startswith("--extra")]
        if source.kind == "index" and extras:
            return self._lines.line_at(extras[0])
        sources = [start + len(text) for start, text in self._entries if precedes_sources(text, self._includes_index)]
        if sources:
            return self._lines.line_at(sources[-1] - 1) + 1
        if not self._entries:
            return 1
        first = self._lines.line_at(self._entries[0][0])
        return next((line for line in range(first, 1, -1) if not self._document.line(line - 1).strip()), first)
