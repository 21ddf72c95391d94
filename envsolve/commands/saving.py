"""Saving fixes: which files may be written, and then all of them or none."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from envsolve.formats import editing, writing
from envsolve.formats.drafts import Draft
from envsolve.model.errors import InputError
from envsolve.model.text import Document
from envsolve.model.walking import is_within


def save(drafts: Sequence[Draft], named: Sequence[str], new: Sequence[Document] = ()) -> list[str]:
    """Write what the drafts change, and the `new` documents. `named` are the paths that the user gave.

    Returns the backups made. Raises InputError, with nothing written.
    """
    roots = _writable_roots(named)
    originals: dict[str, Document] = {}
    changed: dict[str, Document] = {}
    for draft in drafts:
        for path, document in draft.changed.items():
            if not any(is_within(root, path) for root in roots):
                raise InputError(_outside(path, "name that file too, to let `fix` change it"), path)
            if changed.setdefault(path, document) != document:
                raise InputError("the specs that include it need different changes, so nothing was written", path)
            originals[path] = draft.original[path]
    for path in (document.path for document in new):
        if _seems_local(path) and not any(is_within(root, path) for root in roots):
            raise InputError(_outside(path, "name that file itself, to write to it"), path)
    return writing.write(originals, changed, new)


def as_output(draft: Draft, output: str) -> Document:
    """The corrected spec as it must read at another path."""
    path = draft.spec.path
    if others := [other for other in draft.changed if other != path]:
        raise InputError(f"the fix also changes {', '.join(others)}, which --output cannot hold; use --write")
    document = draft.changed.get(path) or draft.spec.documents[path]
    return replace(editing.relocated(document, draft.spec.format, output), path=output)


def _writable_roots(named: Sequence[str]) -> list[str]:
    """The working directory's repository, and that of each path named elsewhere.

    A cloned repository chooses its own links and includes, so where they lead adds nothing.
    """
    elsewhere = (os.path.abspath(path) for path in named if not _seems_local(path))
    folders = (path if os.path.isdir(path) else os.path.dirname(path) for path in elsewhere)
    return [_repository(folder) for folder in (os.getcwd(), *folders)]


def _seems_local(path: str) -> bool:
    """Whether a path lies in the working directory's repository as it is spelt, before links are followed."""
    return os.path.join(os.path.abspath(path), "").startswith(os.path.join(_repository(os.getcwd()), ""))


def _repository(folder: str) -> str:
    """The top of the checkout that holds a folder; the folder itself outside one."""
    top = folder
    while not os.path.lexists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return folder
    return top


def _outside(path: str, advice: str) -> str:
    return f"{os.path.realpath(path)} lies outside the repository and the working directory; {advice}"
