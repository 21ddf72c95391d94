"""Small package indexes and conda channels, in a directory and on loopback."""

import base64
import functools
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler

import pytest

from envsolve.formats.syntax.conda_syntax import parse_matchspec
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.model.machine import Machine
from envsolve.model.spec import Source, Step, Variant
from envsolve.model.text import Span
from envsolve.solvers import Solved, SolveOptions, conda_solver, solve
from tests.loopback import LoopbackServer

LINUX = "manylinux_2_17_x86_64"
BOTH_SOLVERS = [
    "rattler",
    pytest.param("conda", marks=pytest.mark.skipif(not conda_solver.find(), reason="needs conda, or CONDA_EXE")),
]


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.requests.append(self.path)
        login = self.server.login
        if login and self.headers.get("Authorization") != "Basic " + base64.b64encode(login.encode()).decode():
            return self.send_error(401)
        if self.path in self.server.redirects:
            self.send_response(302)
            self.send_header("Location", self.server.redirects[self.path])
            return self.end_headers()
        listing = os.path.join(self.translate_path(self.path), "dates.json")
        if self.path.endswith("/") and os.path.isfile(listing):
            self.path += "dates.json"
        return super().send_head()

    def guess_type(self, path):
        return "application/vnd.pypi.simple.v1+json" if path.endswith("dates.json") else super().guess_type(path)

    def log_message(self, *arguments):
        pass


class Registry:
    """`simple` is the user's mirror of PyPI, and a channel named `forge` lies at `forge`."""

    def __init__(self, root, tls=None):
        self.root = root
        root.mkdir(exist_ok=True)
        self.server = LoopbackServer(functools.partial(Handler, directory=root))
        self.server.requests, self.server.login, self.server.redirects = [], "", {}
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def asked(self, prefix):
        return any(path.startswith(f"/{prefix}") for path in self.server.requests)

    def wheel(self, name, version, *requires, tag="py3-none-any", index="simple", uploaded="", **more):
        path = write_wheel(self.root / index / name, name, version, *requires, tag=tag, **more)
        if uploaded:
            listing = path.parent / "dates.json"
            files = json.loads(listing.read_text())["files"] if listing.exists() else []
            files.append(
                {"filename": path.name, "url": path.name, "upload-time": f"{uploaded}T12:00:00Z"}
                | {"size": path.stat().st_size, "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}}
            )
            listing.write_text(json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}))
        return f"{self.url}/{index}/{name}/{path.name}"

    def sdist(self, name, version):
        """Building it leaves a file named `built` behind."""
        folder = self.root / "simple" / name
        folder.mkdir(parents=True, exist_ok=True)
        code = f"open({str(self.root / 'built')!r}, 'w')"
        write_tar(folder / f"{name}-{version}.tar.gz", "gz", {f"{name}-{version}/setup.py": code})

    def conda(self, name, version, *depends, build="0", channel="forge", files=None, **more):
        record = {"name": name, "version": version, "build": build, "build_number": 0, "depends": depends, **more}
        record["subdir"] = "linux-64"
        for subdir in ("linux-64", "noarch"):
            (self.root / channel / subdir).mkdir(parents=True, exist_ok=True)
        folder = self.root / channel / "linux-64"
        archive = folder / f"{name}-{version}-{build}.tar.bz2"
        files = files or {}
        write_tar(archive, "bz2", {"info/index.json": json.dumps(record), "info/files": "\n".join(files), **files})
        data = archive.read_bytes()
        record.update(size=len(data), md5=hashlib.md5(data).hexdigest(), sha256=hashlib.sha256(data).hexdigest())
        index = folder / "repodata.json"
        packages = json.loads(index.read_text())["packages"] if index.exists() else {}
        index.write_text(json.dumps({"info": {"subdir": "linux-64"}, "packages": {**packages, archive.name: record}}))
        (self.root / channel / "noarch/repodata.json").write_text('{"info": {"subdir": "noarch"}, "packages": {}}')

    def pythons(self, *versions, channel="forge"):
        self.conda("pip", "24.0", channel=channel)
        for version in versions:
            self.conda("python", version, channel=channel)

    def module(self, name, version, python, *depends, **more):
        """A conda package that is built for one Python."""
        more.setdefault("build", f"py{python.replace('.', '')}_0")
        self.conda(name, version, f"python {python}.*", *depends, **more)


def write_wheel(folder, name, version, *requires, tag="py3-none-any", modules=None, home=""):
    """`modules` has the text of each file; by default there is one module of the same name."""
    folder.mkdir(parents=True, exist_ok=True)
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Home-page: {home}",
        *(f"Requires-Dist: {r}" for r in requires),
    ]
    files = {
        **(modules or {f"{module}.py": f"version = {version!r}\n"}),
        f"{info}/METADATA": "\n".join(lines) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    path = folder / f"{module}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
        wheel.writestr(f"{info}/RECORD", "".join(f"{member},,\n" for member in [*files, f"{info}/RECORD"]))
    return path


def write_tar(path, compression, files):
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))


@pytest.fixture
def registry(tmp_path, tmp_path_factory, monkeypatch):
    """A registry that the user's settings lead to, with every real setting and cache out of the way."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "CONDA", "XDG_")) and name != "CONDA_EXE":
            monkeypatch.delenv(name)
    served = Registry(tmp_path / "served")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tmp_path / "pkgs"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{served.url}/simple")
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", served.url)
    monkeypatch.setenv("CONDA_DEFAULT_CHANNELS", f"{served.url}/pkgs/main")
    yield served
    assert not (served.root / "built").exists(), "a source distribution was built"
    served.close()


def pip(*texts, sources=(), installer="pip", options=(), resolved=False):
    pins = tuple(parse_requirement(text, Span("spec", line, 1, 0, 0)) for line, text in enumerate(texts, 1))
    return Step(installer, pins, tuple(Source(*each) for each in sources), None, resolved, frozenset(options))


def conda(*texts, channels=("forge", "nodefaults"), options=()):
    pins = tuple(parse_matchspec(text, Span("spec", line, 1, 0, 0)) for line, text in enumerate(texts, 1))
    return Step("conda", pins, tuple(Source("channel", each) for each in channels), options=frozenset(options))


def solving(*steps, python="3.9", machine=None, **options):
    return solve(Variant(steps), machine or Machine(), python, SolveOptions(**options))


def versions(outcome, step=-1):
    assert isinstance(outcome, Solved), outcome
    return {pin.name: pin.exact for pin in outcome.variant.steps[step].pins}
