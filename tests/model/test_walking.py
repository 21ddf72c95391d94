import os

from envsolve.model import walking


def found(root, **options):
    return [os.path.relpath(path, root) for path in walking.files(str(root), lambda name: ".txt" in name, **options)]


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_shallow_files_come_first(tmp_path):
    make(tmp_path, "a/b/c.txt", "b/a.txt", "z.txt", "other.md")
    assert found(tmp_path) == ["z.txt", "b/a.txt", "a/b/c.txt"]


def test_environments_data_and_tool_folders_are_left_out(tmp_path):
    make(tmp_path, "env/pyvenv.cfg", "env/a.txt", "logs/a.txt", ".git/a.txt", "data/__init__.py", "data/a.txt")
    assert found(tmp_path) == ["data/a.txt"]
    assert len(found(tmp_path, enter=bool, boundaries=())) == 4


def test_no_link_leads_out_and_no_fifo_is_given(tmp_path):
    make(tmp_path, "outside/secret.txt", "tree/own.txt")
    tree = tmp_path / "tree"
    os.mkfifo(tree / "pipe.txt")
    links = {"folder": "../outside", "out.txt": "../outside/secret.txt", "in.txt": "own.txt", "to-pipe.txt": "pipe.txt"}
    for name, target in {**links, "loop.txt": "loop.txt", "up": "."}.items():
        (tree / name).symlink_to(target)
    assert found(tree) == ["in.txt", "own.txt"]


def test_a_folder_that_cannot_be_listed_is_reported(tmp_path):
    errors = []
    assert found(tmp_path / "absent", on_error=errors.append) == []
    assert [error.file for error in errors] == [str(tmp_path / "absent")]
