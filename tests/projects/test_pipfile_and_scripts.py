import pytest

from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source

MAIN, OLD, NEW = (f"https://wheels.example/{path}" for path in ("simple", "whl/cu118", "whl/cu126"))
PIPFILE = f"""
    [[source]]
    name = "pypi"
    url = "{MAIN}"

    [[source]]
    name = "old"
    url = "{OLD}"

    [packages]
    torch = {{ version = "==2.0.1", index = "old" }}  # paper
    pywin32 = {{ version = "*", sys_platform = "== 'win32'" }}

    [dev-packages]
    pytest = "*"

    [requires]
    python_version = "3.8"
"""
SCRIPT = """#!/usr/bin/env python
# /// script
# requires-python = "==3.8.*"
# dependencies = [
#   "torch==2.0.1",  # paper
#   "six",
# ]
# ///
import torch
"""


def repair(demo):
    old = demo.pin("torch")
    return demo.change(
        PinChange(0, old, old._replace(constraint="==2.7.1"), "kernels"),
        PinChange(0, None, Pin("numpy", "pip", "<2"), "ABI"),
        SourceChange(0, None, Source("extra-index", NEW), "index", ("torch",)),
        SettingChange("python", "3.11", "wheels"),
    )


def test_a_pipfile(project):
    demo = project(PIPFILE, "Pipfile")
    found = [(str(pin), pin.source, pin.marker) for pin in demo.pins("dev-packages")]
    assert found == [("torch==2.0.1", OLD, ""), ("pywin32", "", "sys_platform == 'win32'"), ("pytest", "", "")]
    assert [(source.kind, source.address) for source in demo.variant().steps[0].sources] == [("index", MAIN)]
    text = repair(demo)
    assert [(str(pin), pin.source) for pin in demo.pins()] == [("torch==2.7.1", NEW), ("pywin32", ""), ("numpy<2", "")]
    assert demo.variant().python.value == "==3.11.*"
    assert "# paper" in text and OLD not in text


def test_a_pipfile_without_sources_keeps_pypi(project):
    with pytest.raises(NotEditable, match="would replace PyPI"):
        repair(project('[packages]\ntorch = "*"\n', "Pipfile"))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_keeps_its_block_in_comments(project, newline):
    demo = project(SCRIPT.replace("\n", newline).encode(), "train.py")
    assert (demo.spec.format, demo.variant().steps[0].installer) == ("script", "uv")
    assert repair(demo).replace(newline, "\n") == (
        '#!/usr/bin/env python\n# /// script\n# requires-python = "==3.11.*"\n# dependencies = [\n'
        '#   "torch==2.7.1",  # paper\n#   "six",\n#   "numpy<2",\n# ]\n#\n'
        f'# [[tool.uv.index]]\n# name = "wheels-cu126"\n# url = "{NEW}"\n# explicit = true\n#\n'
        '# [tool.uv.sources]\n# torch = { index = "wheels-cu126" }\n# ///\nimport torch\n'
    )
    assert demo.pin("torch").source == NEW


def test_a_block_that_is_never_closed(project):
    with pytest.raises(InputError, match=r"train\.py:2: the `# /// script` block needs"):
        project(SCRIPT.replace("# ///\n", ""), "train.py")
