"""The embedded conda solver."""

from __future__ import annotations

import asyncio
import json
import os
import re
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import cache, lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote

import rattler
from rattler import exceptions

from envsolve.indexes import web
from envsolve.indexes.cache import period
from envsolve.indexes.errors import CannotAsk
from envsolve.indexes.listing import knock
from envsolve.model.network import Network
from envsolve.model.spec import Pin
from envsolve.solvers.conda_protocol import CondaConflict, CondaRecord, CondaRequest, matchspec
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.processes import one_line

_T = TypeVar("_T")
_REST = "envsolve-rest"
_PRIORITIES = {
    "strict": rattler.ChannelPriority.Strict,
    "flexible": rattler.ChannelPriority.Flexible,
    "disabled": rattler.ChannelPriority.Disabled,
}


class RattlerSolver:
    finds_lowest = True

    def __init__(self, network: Network, options: SolveOptions) -> None:
        self._network, self._options = network, options
        self._originals: dict[CondaRecord, rattler.RepoDataRecord] = {}

    def search(self, request: CondaRequest) -> list[CondaRecord]:
        names = [rattler.MatchSpec(pin.name) for pin in request.pins]
        query = self._gateway(request).query(
            _channels(request), _subdirs(request), names, recursive=False, channel_relations="disabled"
        )
        cutoff = self._cutoff()
        found = (record for records in self._wait(query, self._options.limit) for record in records)
        return [
            self._remember(record)
            for record in found
            if not (cutoff and record.timestamp and record.timestamp.replace(tzinfo=None) > cutoff)
        ]

    def solve(self, request: CondaRequest) -> list[CondaRecord] | CondaConflict:
        try:
            return [self._remember(record) for record in self._solve(request) if record.name.normalized != _REST]
        except exceptions.SolverError as error:
            if "cancel" in str(error).lower()[:80]:
                raise CannotAsk(f"rattler gave no answer within {self._options.limit:g} s") from None
            return _conflict(str(error), request)
        except exceptions.InvalidMatchSpecError as error:
            raise CannotAsk(f"rattler cannot read a requirement: {one_line(str(error))}") from None

    def install(self, request: CondaRequest, prefix: str) -> None:
        records = self.solve(request)
        if isinstance(records, CondaConflict):
            raise CannotAsk(one_line(records.explanation))
        originals = [self._originals[record] for record in records]
        client = _client(self._network)
        self._wait(rattler.install(originals, prefix, execute_link_scripts=True, show_progress=False, client=client))

    def _solve(self, request: CondaRequest) -> list[rattler.RepoDataRecord]:
        # Only direct requirements can be solved lowest first, so the others move into a package that requires them.
        direct = [pin for pin in request.pins if not request.lowest or pin.name in request.lowest or pin.source]
        rest = [matchspec(pin) for pin in request.pins if pin not in direct]
        solving = rattler.solve(
            [*_channels(request), *[_Rest(rest)] * bool(rest)],
            [rattler.MatchSpec(text) for text in [*map(_matchspec, direct), *[_REST] * bool(rest)]],
            self._gateway(request),
            _subdirs(request),
            locked_packages=[self._original(record, request) for record in request.preferred],
            virtual_packages=[_virtual(*each) for each in request.target.virtual_packages().items()],
            timeout=timedelta(seconds=self._options.limit),
            channel_priority=_PRIORITIES[request.priority],
            exclude_newer=datetime.combine(request.cutoff, time.max) if request.cutoff else self._cutoff(),
            timestamp_policy="allow-missing",
            strategy="lowest-direct" if request.lowest else "highest",
            channel_relations="disabled" if self._options.sources or self._options.wheelhouse else None,
            add_pip_as_python_dependency=True,
        )
        return self._wait(solving, self._options.limit)

    def _original(self, record: CondaRecord, request: CondaRequest) -> rattler.RepoDataRecord:
        if record not in self._originals:
            self.search(replace(request, pins=[Pin(each.name, "conda") for each in request.preferred]))
        return self._originals[record]

    def _remember(self, original: rattler.RepoDataRecord) -> CondaRecord:
        channel = (original.channel or "").rstrip("/")
        record = CondaRecord(
            original.name.normalized, str(original.version), str(original.build), channel, (*original.depends,)
        )
        self._originals[record] = original
        return record

    def _cutoff(self) -> datetime | None:
        return datetime.combine(self._options.as_of, time.max) if self._options.as_of else None

    def _gateway(self, request: CondaRequest) -> rattler.Gateway:
        for channel in _channels(request):
            knock(f"{channel.base_url}noarch/repodata.json", self._network, self._options.timeout)
        return _gateway(self._network, period())

    def _wait(self, work: Coroutine[Any, Any, _T], limit: float | None = None) -> _T:
        try:
            return _run(asyncio.wait_for(work, limit))
        except (TimeoutError, asyncio.TimeoutError):
            raise CannotAsk(f"rattler gave no answer within {limit:g} s") from None
        except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError, OSError) as error:
            raise CannotAsk(f"rattler could not finish: {one_line(str(error))}") from None


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    """A notebook's thread already runs a loop, and cannot start another."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


def _channels(request: CondaRequest) -> list[rattler.Channel]:
    try:
        return [rattler.Channel(_signed(address)) for address in request.channels]
    except exceptions.InvalidChannelError as error:
        raise CannotAsk(f"a channel cannot be read: {one_line(str(error))}") from None


def _signed(channel: str) -> str:
    """rattler does not read netrc, so a login from there goes into the address."""
    url = rattler.Channel(channel).base_url
    login = web.netrc_login(url) if "@" not in url else None
    return url.replace("://", f"://{':'.join(quote(part, safe='') for part in login)}@", 1) if login else channel


def _matchspec(pin: Pin) -> str:
    return matchspec(pin._replace(source=_signed(pin.source)) if pin.source else pin)


def _subdirs(request: CondaRequest) -> list[rattler.Subdir]:
    return [rattler.Subdir(cast(Any, name)) for name in (request.target.machine.platform, "noarch")]


def _virtual(name: str, version: str) -> rattler.GenericVirtualPackage:
    return rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))


class _Rest:
    """A source of one package, which requires the given ones."""

    def __init__(self, needs: list[str]) -> None:
        record = rattler.PackageRecord(_REST, "0", rattler.BuildString("0"), 0, "noarch", depends=needs)
        self._record = rattler.RepoDataRecord(record, "rest-0-0.conda", "file:///noarch/rest-0-0.conda", "file:///")

    async def fetch_package_records(
        self, platform: rattler.Subdir, name: rattler.PackageName
    ) -> list[rattler.RepoDataRecord]:
        return [self._record] if name.normalized in self.package_names(platform) else []

    def package_names(self, platform: rattler.Subdir) -> list[str]:
        return [_REST] if str(platform) == "noarch" else []


@lru_cache(maxsize=2)
def _gateway(network: Network, period: int) -> rattler.Gateway:
    return rattler.Gateway(client=_client(network))


@cache
def _client(network: Network) -> rattler.Client:
    lines = [f"tls-no-verify = {json.dumps('*' in network.trusted_hosts)}", 'tls-root-certs = "system"']
    with _variables(network.variables()):
        return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)), max_retries=1)


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """rattler takes certificates and proxies from the environment, at the moment that a client is made."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _conflict(message: str, request: CondaRequest) -> CondaConflict:
    """rattler hides the builds that a request rules out, and then reports them as missing; name the request instead."""
    pins = {pin.name: pin for pin in request.pins}
    lines, names = [], set()
    for line in message.removeprefix("Cannot solve the request because of: ").splitlines():
        found = re.match(r"[\s│├└─]*(?:No candidates were found for )?(?:\S+::)?([\w.+-]+)", line)
        if found and (pin := pins.get(found[1])):
            names.add(pin.name)
            if (pin.constraint or pin.build) and f"{matchspec(pin)}," not in line:
                line = line.replace("for which no candidates were found", f"but the spec has {pin._replace(source='')}")
        if f"{_REST} * " not in line:
            lines.append(line.replace(f"{_REST} 0", "the spec"))
    return CondaConflict("\n".join(lines), frozenset(names))
