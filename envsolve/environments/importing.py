"""Running a project's imports in a new environment. `scripts/importer.py` is the other end."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from envsolve.imports.facts import NameUse
from envsolve.indexes.errors import CannotAsk
from envsolve.model.text import redact
from envsolve.solvers.processes import run

_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "scripts", "importer.py")
_LIMIT = 600.0
_MOST_RESTARTS = 5
_MOST_COMPILERS = 3
_NEEDS_DRIVER = re.compile(
    r"libcuda\.so|libnvidia-ml|no NVIDIA driver|0 active drivers|No CUDA GPUs|driver version is insuff"
)


@dataclass(frozen=True, slots=True)
class ImportOutcome:
    seconds: float = 0.0
    error: str = ""
    """The exception's type and text; empty when it worked."""
    packages: tuple[str, ...] = ()
    """The top-level modules whose code was running, the innermost last."""

    @staticmethod
    def in_log(log: str) -> ImportOutcome:
        """The failure in a build's log, if its script died while it imported an installed package."""
        frames = re.findall(r'File "([^"]+)", line \d+, in <module>', log)
        errors = re.findall(r"(?m)^\s*(\w+Error: .*)", log)
        return ImportOutcome(error=errors[-1], packages=_packages(frames)) if errors else ImportOutcome()

    @property
    def brief(self) -> str:
        """The error without this machine's paths."""
        return re.sub(r" \(/[^)]*\)?|/\S*/", "", self.error)[:160]

    @property
    def absent(self) -> str:
        """The top-level module that was not found."""
        return found[1] if (found := re.match(r"ModuleNotFoundError: No module named '(\w+)'", self.error)) else ""

    @property
    def lacking(self) -> str:
        """The top-level module in which a name was not found."""
        found = re.search(r"(?:name '\w+' from|module) '(\w+)[.']|No module named '(\w+)\.", self.error)
        return (found[1] or found[2]) if found else ""

    @property
    def is_about_host(self) -> bool:
        """Whether something outside Python is missing, such as a system library."""
        return self.error.startswith("OSError") or "cannot open shared object file" in self.error

    @property
    def needs_driver(self) -> bool:
        return bool(_NEEDS_DRIVER.search(self.error))


def run_imports(
    python: str, uses: Sequence[NameUse], own: Mapping[NameUse, Sequence[str]], variables: Mapping[str, str]
) -> dict[NameUse, ImportOutcome]:
    """In one process, as the project would. `own` has the folders that go on the path for the user's own modules."""
    outcomes: dict[NameUse, ImportOutcome] = {}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    path = os.pathsep.join([os.path.dirname(python), os.environ.get("PATH", "")])
    settings = {**inherited, **variables, "PATH": path, "PYTHONNOUSERSITE": "1"}
    for _ in range(_MOST_RESTARTS):
        plan = [(number, *use[:3], own.get(use, ())) for number, use in enumerate(uses) if use not in outcomes]
        if not plan:
            break
        messages, ending = _run(python, plan, settings)
        for message in messages:
            use = uses[message["number"]]
            error = redact(" ".join(message.get("error", "").split()))[:400] if message.get("done") else ending
            outcomes[use] = ImportOutcome(message.get("seconds", 0.0), error, _packages(message.get("files", [])))
    return {
        use: outcomes.get(use, ImportOutcome(error="it was not reached, as earlier imports crashed")) for use in uses
    }


@contextmanager
def compiling(python: str, sources: Sequence[str]) -> Iterator[None]:
    """Meanwhile, spare cores compile these files from the last back. Compiling is most of a first import."""
    spare = min((os.cpu_count() or 1) - 1, _MOST_COMPILERS)
    with TemporaryDirectory(prefix="envsolve-") as folder, ThreadPoolExecutor(_MOST_COMPILERS) as pool:
        for number in range(spare if sources else 0):
            listing = Path(folder, str(number))
            listing.write_text("\n".join(sources[::-1][number::spare]), "utf-8")
            pool.submit(run, [python, "-E", "-m", "compileall", "-q", "-i", str(listing)], os.environ, _LIMIT, folder)
        yield


def _run(python: str, plan: object, variables: Mapping[str, str]) -> tuple[list[dict[str, Any]], str]:
    """The messages, and what to say of an import that began and never ended."""
    with TemporaryDirectory(prefix="envsolve-", ignore_cleanup_errors=True) as folder:
        asked, results = Path(folder, "plan.json"), Path(folder, "results.jsonl")
        asked.write_text(json.dumps(plan), "utf-8")
        results.touch()
        try:
            done = run([python, _SCRIPT, str(asked), str(results)], variables, _LIMIT, folder)
            ending = f"the interpreter died with status {done.returncode}"
        except CannotAsk as error:
            ending = str(error)
        return [json.loads(line) for line in results.read_text("utf-8").splitlines() if line.endswith("}")], ending


def _packages(files: Sequence[str]) -> tuple[str, ...]:
    found = [match[1] for file in files if (match := re.search(r"site-packages[/\\](\w+)", file))]
    return tuple(reversed(dict.fromkeys(reversed(found))))
