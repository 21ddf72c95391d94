import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from envsolve.formats.context import Context
from envsolve.formats.splice import apply
from envsolve.formats.writing import write, write_new
from envsolve.model.changes import NotEditable
from envsolve.model.errors import InputError
from envsolve.model.text import Document, Edit

TEXT = Document("a", "one two")


def spliced(*edits, document=TEXT):
    return apply({"a": document}, [Edit(document.span(start, end), text, "") for start, end, text in edits])


def test_splicing():
    edits = (4, 7, "2"), (4, 4, "y "), (4, 4, "x "), (4, 7, "2"), (3, 4, "_")
    assert spliced(*edits)["a"].text == "one_y x 2"
    assert spliced() == spliced((0, 3, "one")) == {}


@pytest.mark.parametrize("other", [(2, 5, "y"), (0, 3, "y"), (1, 1, "y")])
def test_overlapping_edits_are_refused(other):
    with pytest.raises(NotEditable, match="a:1"):
        spliced((0, 3, "x"), other)


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(NotEditable, match="latin-1"):
        spliced((0, 0, "→"), document=replace(TEXT, encoding="latin-1"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    for name in "ab":
        (tmp_path / name).write_text(f"old {name}")
    return tmp_path


def planned(*paths):
    originals = {path: Context().load(path) for path in paths}
    return originals, {path: replace(document, text=document.text + "!") for path, document in originals.items()}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_backups_never_overwrite_each_other(folder):
    assert write(*planned("a")) == ["a.bak"]
    assert write(*planned("a")) == ["a.1.bak"]
    assert contents(folder) == {"a": "old a!!", "a.bak": "old a", "a.1.bak": "old a!", "b": "old b"}


def test_mode_and_link_survive(folder):
    (folder / "a").chmod(0o640)
    (folder / "link").symlink_to("a")
    write(*planned("link"))
    assert ((folder / "link").is_symlink(), (folder / "a").read_text()) == (True, "old a!")
    assert {(folder / name).stat().st_mode & 0o777 for name in ("a", "link.bak")} == {0o640}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_no_backup_of_what_git_has(folder):
    subprocess.run("git init -q && git add a b", shell=True, check=True)
    (folder / "b").write_text("edited since")
    assert write(*planned("a", "b")) == ["b.bak"]


def test_a_file_changed_since_reading_stops_everything(folder):
    plan = planned("a", "b")
    (folder / "b").write_text("theirs")
    with pytest.raises(InputError, match="b: has changed since it was read"):
        write(*plan)
    assert contents(folder) == {"a": "old a", "b": "theirs"}


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failure_half_way_puts_everything_back(folder, monkeypatch, failure):
    def rename(source, target, rename=os.replace):
        if target.endswith("b"):
            raise failure
        rename(source, target)

    monkeypatch.setattr(os, "replace", rename)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        write(*planned("a", "b"))
    assert contents(folder) == {"a": "old a", "b": "old b"}


def test_writing_elsewhere(folder):
    document = Document("x", "né\r\n", "utf-16-le", b"\xff\xfe")
    assert (write_new("new", document), write_new("a", document), write_new("a", document)) == ([], ["a.bak"], [])
    assert (folder / "new").read_bytes() == (folder / "a").read_bytes() == document.encode()
    assert (folder / "new").stat().st_mode == (folder / "b").stat().st_mode
    with pytest.raises(InputError, match="absent/new: cannot be written"):
        write_new("absent/new", document)


def test_a_new_file_goes_away_again_when_another_cannot_be_written(folder):
    with pytest.raises(InputError, match="absent/lock: cannot be written"):
        write(*planned("a"), [Document("new", "x"), Document("absent/lock", "x")])
    assert contents(folder) == {"a": "old a", "b": "old b"}
