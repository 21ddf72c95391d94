"""conda itself, with conda-libmamba-solver."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

from envsolve.indexes.errors import CannotAsk
from envsolve.indexes.listing import knock
from envsolve.model.network import Network
from envsolve.solvers.conda_protocol import CondaConflict, CondaRecord, CondaRequest, matchspec
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.processes import last_words, one_line, run

_NO_SOLUTION = re.compile(r"Unsatisfiable|PackagesNotFound|ResolvePackageNotFound|SpecsConfigurationConflict")
# `conda search` takes one name a run, and each run reads the channels again.
_SEARCH = """
import json, sys
from conda.api import SubdirData
from conda.base.context import context
context.__init__()
channels, names = json.loads(sys.argv[1])
found = [record for name in names for record in SubdirData.query_all(name, channels, context.subdirs)]
print(json.dumps({"records": [{**record.dump(), "channel": record.channel.base_url} for record in found]}, default=str))
"""


def find() -> str:
    """The conda beside this interpreter, the active one, or the one on the path; empty when there is none."""
    beside = shutil.which("conda", path=os.pathsep.join(os.path.join(sys.prefix, sub) for sub in ("bin", "Scripts")))
    found = beside or shutil.which(os.environ.get("CONDA_EXE") or "conda")
    return os.path.abspath(found) if found else ""


class CondaProgram:
    finds_lowest = False

    def __init__(self, program: str, network: Network, options: SolveOptions) -> None:
        if options.as_of:
            raise CannotAsk("conda cannot solve as of a date; install py-rattler and leave out `--solver conda`")
        self._program, self._network, self._options = program, network, options

    def search(self, request: CondaRequest) -> list[CondaRecord]:
        question = json.dumps([request.channels, [pin.name for pin in request.pins]])
        reply = self._run([_interpreter(self._program), "-c", _SEARCH, question], request, self._options.limit)
        return list(map(_record, reply["records"]))

    def solve(self, request: CondaRequest) -> list[CondaRecord] | CondaConflict:
        with TemporaryDirectory(prefix="envsolve-") as folder:
            reply = self._create(request, os.path.join(folder, "env"), ["--dry-run"], self._options.limit)
        if "exception_name" in reply:
            return _conflict(reply, request)
        actions = reply.get("actions", {})
        full = {row["name"]: row for row in actions.get("FETCH", ())}
        return [_record({**row, **full.get(row["name"], {})}) for row in actions.get("LINK", ())]

    def install(self, request: CondaRequest, prefix: str) -> None:
        reply = self._create(request, prefix, [], None)
        if "exception_name" in reply:
            raise CannotAsk(one_line(reply["message"]))

    def _create(self, request: CondaRequest, prefix: str, flags: Sequence[str], limit: float | None) -> dict[str, Any]:
        arguments = ["create", "--yes", "--quiet", "--solver=libmamba", "--no-default-packages", "--prefix", prefix]
        arguments += ["--json", "--override-channels", *(f"--channel={address}" for address in request.channels)]
        return self._run([self._program, *arguments, *flags, *map(matchspec, request.pins)], request, limit)

    def _run(self, command: Sequence[str], request: CondaRequest, limit: float | None) -> dict[str, Any]:
        for address in request.channels:
            knock(f"{address}/noarch/repodata.json", self._network, self._options.timeout)
        # Outside the user's project, whose files could shadow conda's modules.
        done = run(command, self._variables(request), limit, os.path.dirname(command[0]))
        try:
            reply: dict[str, Any] = json.JSONDecoder().raw_decode(done.stdout[done.stdout.index("{") :])[0]
        except ValueError:
            hint = "; install conda-libmamba-solver beside it" * ("invalid choice" in done.stderr)
            raise CannotAsk(f"conda could not finish: {last_words(done.stderr)}{hint}") from None
        if "exception_name" in reply and not _NO_SOLUTION.search(reply["exception_name"]):
            raise CannotAsk(f"conda could not finish: {one_line(reply.get('message') or reply['exception_name'])}")
        return reply

    def _variables(self, request: CondaRequest) -> dict[str, str]:
        virtual = request.target.virtual_packages()
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("CONDA_OVERRIDE_")},
            **{f"CONDA_OVERRIDE_{name[2:].upper()}": version for name, version in virtual.items()},
            "CONDA_SUBDIR": request.target.machine.platform,
            "CONDA_CHANNEL_PRIORITY": request.priority,
            "CONDA_REMOTE_CONNECT_TIMEOUT_SECS": str(self._network.timeout or self._options.timeout),
            "CONDA_REMOTE_READ_TIMEOUT_SECS": str(self._network.timeout or self._options.timeout),
            "CONDA_REMOTE_MAX_RETRIES": "1",
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_REPORT_ERRORS": "false",
        }


@cache
def _interpreter(program: str) -> str:
    done = run([program, "info", "--json"], os.environ, 60)
    try:
        return str(json.loads(done.stdout)["sys.executable"])
    except (ValueError, KeyError):
        raise CannotAsk(f"conda does not work: {last_words(done.stderr)}") from None


def _record(row: dict[str, Any]) -> CondaRecord:
    build = row.get("build") or row["build_string"]
    channel = row.get("base_url") or re.sub(r"/(noarch|(linux|win)-\w+)$", "", row["channel"])
    # A dry run gives the dependencies only of packages that conda has yet to download.
    guessed = ["python"] * bool(re.search(r"py(\d|h|_|$)", build))
    return CondaRecord(row["name"], row["version"], build, channel, tuple(row.get("depends", guessed)))


def _conflict(reply: dict[str, Any], request: CondaRequest) -> CondaConflict:
    """libmamba draws the requested packages as the outermost branches of a tree; conda lists the ones that it lacks."""
    message = re.split(r"\n+Current channels:", reply["message"])[0]
    tree = message.partition("Could not solve for environment specs\n")[2]
    names = re.findall(r"^(?:[├└]─|  -) (?:\S+::)?([\w.+-]+)", tree or message, re.MULTILINE)
    return CondaConflict(tree or message, frozenset(names) & {pin.name for pin in request.pins})
