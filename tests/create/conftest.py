import pytest

from tests.solvers.registries import registry  # noqa: F401


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write files into a project folder, which is the working directory."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)

    def write(**files):
        for name, text in files.items():
            folder, _, last = name.replace("__", "/").rpartition("/")
            path = root / folder / ".".join(last.rsplit("_", 1))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return root

    return write
