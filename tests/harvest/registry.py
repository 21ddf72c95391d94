"""A package index and a conda channel on loopback."""

import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, unquote

from tests.binaries.fakes import elf, fatbin, zipped, zstd
from tests.loopback import LoopbackServer

LINUX = "manylinux_2_28_x86_64"


def wheel(name, requires=(), files=None):
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    return zipped({**(files or {}), f"{name}-0.dist-info/METADATA": f"Name: {name}\n{metadata}"})


def torch_wheel(cuda="12.8", sass="80 90", recorded=None, requires=(), files=None):
    if cuda is None:
        return wheel("torch", requires, {"torch/version.py": "cuda: Optional[str] = None\n"})
    flags = ";".join(f"-gencode;arch=compute_{sm},code=sm_{sm}" for sm in (recorded or sass).split())
    kernels = fatbin(sass) * 2 + fatbin("50 60 70", "70@8.7") * 5
    contents = {
        "torch/version.py": f"cuda: Optional[str] = '{cuda}'\n",
        "torch/include/ATen/cuda/CUDAConfig.h": f'#define NVCC_FLAGS_EXTRA "{flags}"\n',
        "torch/lib/libtorch_cuda.so": elf(
            kernels, needed=["libcudart.so.12", "libcudnn.so.9"], versions=["GLIBC_2.32"]
        ),
    }
    return wheel("torch", requires, {**contents, **(files or {})})


class Registry(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.types, self.pages, self.repodata = {}, {}, {}, {}
        self.faults = {}
        """By a part of the path: what the next requests meet, a status or `cut`."""
        self.ranges, self.password = True, None
        self.sent = Counter()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def upload(self, filename, data, **fields):
        """Onto the JSON index at /simple."""
        path = f"/simple/{_project(filename)}/"
        self.files[f"/files/{filename}"] = data
        entry = {"filename": filename, "url": f"../../files/{filename}", "hashes": {}, "size": len(data)}
        self.pages.setdefault(path, {})[filename] = {**entry, "upload-time": "2031-02-03T04:05:06Z", **fields}
        page = {"meta": {"api-version": "1.1"}, "name": _project(filename), "files": list(self.pages[path].values())}
        self.files[path], self.types[path] = json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json"

    def upload_variant(self, variant, filename, data):
        """Onto the HTML index at /whl/VARIANT."""
        path = f"/whl/{variant}/{_project(filename)}/"
        self.files[f"/whl/{variant}/{filename}"] = data
        link = f'<a href="/whl/{variant}/{quote(filename)}#sha256=00">{filename}</a><br/>'
        self.files[path], self.types[path] = self.files.get(path, b"") + link.encode(), "text/html"

    def upload_conda(self, filename, data=b"", depends=(), compressed=True, **fields):
        """Onto the channel at /conda-forge."""
        name, version, build = re.sub(r"\.(conda|tar\.bz2)$", "", filename).rsplit("-", 2)
        record = {"name": name, "version": version, "build": build, "depends": list(depends), **fields}
        self.repodata[filename] = {**record, "build_number": int(build.rpartition("_")[2]), "timestamp": 1927858000000}
        text = json.dumps({"info": {}, "packages": self.repodata}, indent=1).encode()
        self.files[f"/conda-forge/linux-64/{filename}"] = data
        self.files["/conda-forge/linux-64/repodata.json" + ".zst" * compressed] = zstd(text) if compressed else text

    def fetched(self):
        """The package files that were read since the last call."""
        names = {path.rpartition("/")[2] for path in self.sent if not path.endswith("/") and "repodata" not in path}
        self.sent.clear()
        return names


def _project(filename):
    return re.split(r"-\d", filename)[0].replace("_", "-")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, unquote(self.path)
        pending = next((faults for part, faults in registry.faults.items() if part in path and faults), None)
        fault = pending.pop(0) if pending and self.command == "GET" else None
        if registry.password and self.headers["Authorization"] != registry.password:
            fault = 401
        if isinstance(fault, int) or path not in registry.files:
            self.send_error(fault or 404)
            return
        data = registry.files[path]
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "") if registry.ranges else None
        self.send_response(206 if span else 200)
        if span:
            start, end = int(span[1]), min(int(span[2] or len(data)), len(data) - 1)
            self.send_header("Content-Range", f"bytes {start}-{end}/{len(data)}")
            data = data[start : end + 1]
        self.send_header("Content-Type", registry.types.get(path, "application/octet-stream"))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command == "GET":
            registry.sent[path] += len(data)
            self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
