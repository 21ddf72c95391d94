"""The notebooks run, offline, and their results are the ones that their prose tells of."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
STORIES = {
    "revive": (["fail", "fail", "fixed"], "torch==2.1.0"),
    "fleet": (["fail", "fixed", "impossible", "fixed"], "<Figure"),
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    for name in (
        "JUPYTER_DATA_DIR",
        "IPYTHONDIR",
    ):  # The kernel is then this interpreter, whatever the user has set up.
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells), "notebooks are stored without outputs"

    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)

    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    assert all("text/html" in data or "image/png" in data for data in shown)
    text = "\n".join(data["text/plain"] for data in shown)
    verdicts, highlight = STORIES[path.stem]
    assert re.findall(r"(?m)^(pass|fail|undecided|fixed|unchanged|impossible): ", text) == verdicts
    assert highlight in text
