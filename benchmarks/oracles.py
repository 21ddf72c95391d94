"""Hold the scan against the real tools: the dynamic loader for symbols, and cuobjdump for kernels.

python benchmarks/oracles.py symbols --framework torch==2.2.2 torch==2.4.1 --extension auto-gptq==0.7.1 ...
python benchmarks/oracles.py kernels faiss-gpu-cu12==1.13.2 ...

Linux x86-64 wheels come from the index that pip is set to use, one at a time. `symbols` runs their libraries'
initialisers in a child process. cuobjdump 12.9 is the last that reads Kepler's cubins.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from zipfile import ZipFile

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from envsolve.binaries import contents, exports
from envsolve.binaries.search import is_compiled
from envsolve.indexes import listing, pip_settings, web

# ctypes binds every symbol at once, as `import` does. Each library is loaded in a fork of its own.
_LOAD = """
import ctypes, importlib, os, sys
importlib.import_module(sys.argv[1])
for path in sys.argv[2:]:
    if not os.fork():
        try:
            ctypes.CDLL(path)
        except OSError as error:
            print(path, error, sep="\\t", flush=True)
        else:
            print(path, "", sep="\\t", flush=True)
        os._exit(0)
    os.wait()
"""


def unpack(release: str, folder: Path, python: str = "") -> contents.ScanResult:
    name, _, version = release.partition("==")
    pip = pip_settings.read("pip")
    listed = listing.listed(f"{(pip.index or PYPI_SIMPLE_ENDPOINT).rstrip('/')}/{name}/", pip.network, web.TIMEOUT)
    wheels = [each for each in listed if each.version == version and re.search("linux.*x86_64", each.filename)]
    if not wheels:
        sys.exit(f"{release} has no wheel for Linux on x86-64")
    wheel = max(wheels, key=lambda each: f"-cp{python.replace('.', '')}-" in each.filename)
    with web.client(pip.network).download(wheel.url) as file, ZipFile(file) as archive:
        paths = [path for path in archive.namelist() if is_compiled(os.path.basename(path))]
        archive.extractall(folder, paths)
    return contents.of_files(str(folder), paths)


def kernels(releases: list[str]) -> int:
    """For every library, how many fat binaries hold each target."""
    agreeing = 0
    for release in releases:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Counter[tuple[str, str, str]](), Counter[tuple[str, str, str]]()
            for library in unpack(release, Path(folder)).libraries:
                for group in library.groups:
                    for kind, targets in (("cubin", group.sass), ("ptx", group.ptx)):
                        names = {(library.path, f"{target.arch.sm}", kind) for target in targets}
                        ours.update(dict.fromkeys(names, group.size))
                listing = _output("cuobjdump", "-all", "-lelf", "-lptx", os.path.join(folder, library.path))
                theirs.update((library.path, *found) for found in re.findall(r"sm_(\d+)[af]?\.(cubin|ptx)\n", listing))
            same = set(ours) == set(theirs)
            agreeing += same
            counts = "" if ours == theirs else ", in other numbers"
            print(
                f"{release}: {len(ours)} targets"
                + (f" agree{counts}" if same else f"; differ: {set(ours) ^ set(theirs)}")
            )
    print(f"{agreeing} of {len(releases)} wheels agree")
    return agreeing != len(releases)


def symbols(frameworks: list[str], extensions: list[str], python: str) -> int:
    """A pair that fails for another reason than a symbol, such as a missing library, is printed and not counted."""
    agreeing = pairs = 0
    with tempfile.TemporaryDirectory() as root:
        mains = {}
        for release in extensions:
            found = unpack(release, Path(root, release), python)
            mains[release] = max(found.libraries, key=lambda each: (bool(each.groups), len(each.linkage.imports)))
        for framework in frameworks:
            name, _, version = framework.partition("==")
            with tempfile.TemporaryDirectory() as site:
                uv = [sys.executable, "-m", "uv"]
                subprocess.run(
                    [*uv, "pip", "install", "-q", "--python", python, "--target", site, framework], check=True
                )
                paths = {release: Path(root, release, library.path) for release, library in mains.items()}
                errors = _load_errors(_output(*uv, "python", "find", python).strip(), name, Path(site), paths.values())
            for release, library in mains.items():
                predicted = version in exports.shipped(name).satisfying(library.linkage.imports)
                error = errors.get(str(paths[release]), "crashed")
                answered = not error or "undefined symbol" in error
                pairs += answered
                agreeing += answered and predicted == (not error)
                print(f"{release} on {framework}: predicted {predicted}; {error[-80:] or 'loads'}", flush=True)
    print(f"{agreeing} of {pairs} pairs agree")
    return agreeing != pairs


def _load_errors(python: str, framework: str, site: Path, libraries: Collection[Path]) -> dict[str, str]:
    search = ":".join(map(str, [site / framework / "lib", *site.glob("nvidia/*/lib")]))
    variables = {**os.environ, "LD_LIBRARY_PATH": search, "PYTHONPATH": str(site)}
    done = subprocess.run([python, "-c", _LOAD, framework, *libraries], env=variables, capture_output=True, text=True)
    return dict(line.split("\t", 1) for line in done.stdout.splitlines() if "\t" in line)


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("kernels").add_argument("releases", nargs="+")
    of_symbols = verbs.add_parser("symbols")
    of_symbols.add_argument("--framework", nargs="+", required=True)
    of_symbols.add_argument("--extension", nargs="+", required=True)
    of_symbols.add_argument("--python", default="3.11", metavar="X.Y", help="one that the frameworks have wheels for")
    args = parser.parse_args()
    sys.exit(kernels(args.releases) if args.verb == "kernels" else symbols(args.framework, args.extension, args.python))
