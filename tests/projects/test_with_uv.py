"""An edited project, locked by the real uv against an index on loopback, and that lock read back."""

import os
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from envsolve.formats import read
from envsolve.formats.pyproject import markers
from envsolve.model.changes import PinChange, SourceChange
from envsolve.model.spec import Source
from tests.loopback import LoopbackServer

uv = pytest.importorskip("uv")
WHEELS = {"simple": ["2.0.1", "2.7.1"], "whl/cpu": ["2.0.1+cpu", "2.7.1+cpu"], "whl/cu126": ["2.7.1+cu126"]}
HEAD = '[project]\nname = "demo"\nversion = "0"\nrequires-python = ">=3.10"\n'
CPU = '[[tool.uv.index]]\nname = "cpu"\nurl = "SERVER/whl/cpu"\nexplicit = true\n'
EXTRAS = '[project.optional-dependencies]\ncpu = ["torch==2.0.1"]\ngpu = ["torch==2.0.1"]\n'
CONFLICT = '[tool.uv]\nconflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("index")
    for index, versions in WHEELS.items():
        (folder := root / index / "torch").mkdir(parents=True)
        for version in versions:
            with zipfile.ZipFile(folder / f"torch-{version}-py3-none-any.whl", "w") as wheel:
                metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
                wheel.writestr(f"torch-{version}.dist-info/METADATA", metadata)
    with LoopbackServer(partial(SimpleHTTPRequestHandler, directory=root)) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize(
    ("body", "variant", "others"),
    [
        ('dependencies = ["torch==2.0.1"]\n', "", {}),
        (f'dependencies = ["torch"]\n{CPU}[tool.uv.sources]\ntorch = {{ index = "cpu" }}\n', "", {}),
        (
            f'dependencies = ["torch"]\n{CPU}[tool.uv.sources]\n'
            "torch = { index = 'cpu', marker = \"sys_platform == 'darwin'\" }\n",
            "",
            {},
        ),
        (EXTRAS, "gpu", {"cpu": "2.0.1"}),
        (f'{EXTRAS}{CONFLICT}sources.torch = [{{ index = "cpu", extra = "cpu" }}]\n{CPU}', "gpu", {"cpu": "2.0.1+cpu"}),
        (
            'dependencies = ["torch"]\noptional-dependencies = { cpu = ["torch"], gpu = [] }\n'
            f'{CONFLICT}sources.torch = [{{ index = "cpu", extra = "cpu" }}]\n{CPU}',
            "gpu",
            {"cpu": "2.7.1+cpu"},
        ),
    ],
    ids=["plain", "retargeted", "by-platform", "extras", "declared-extras", "base-beside-an-extra"],
)
def test_uv_locks_what_the_edit_asks_for(project, tmp_path, server, body, variant, others):
    demo = project(HEAD + body.replace("SERVER", server), installer="uv")
    old = demo.pins(variant)[-1]
    demo.change(
        PinChange(0, old, old._replace(constraint="==2.7.1+cu126"), "kernels"),
        SourceChange(0, None, Source("extra-index", f"{server}/whl/cu126"), "index", ("torch",)),
        name=variant,
    )
    settings = {key: value for key, value in os.environ.items() if not key.startswith("UV_")}
    command = [
        uv.find_uv_bin(),
        "lock",
        "--no-cache",
        "--python",
        sys.executable,
        "--default-index",
        f"{server}/simple",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, demo.text + done.stderr
    locked = {
        each.name: [
            pin.exact for pin in each.steps[0].pins if markers.places(pin.marker) & markers.on_platform("linux-64")
        ]
        for each in read(str(tmp_path / "uv.lock")).variants
    }
    assert locked[variant] == ["2.7.1+cu126"]
    assert {name: locked[name][0] for name in others} == others
