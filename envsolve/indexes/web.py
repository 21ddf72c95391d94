"""The HTTP client: pages, streams, and zip files read by ranges. It is slow to import, so callers import it late."""

from __future__ import annotations

import shutil
import tarfile
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import IO, Any, TypeVar, cast
from urllib.parse import urlsplit
from zipfile import BadZipFile, ZipFile

import remotezip
import requests
import urllib3
from requests.utils import get_auth_from_url, get_netrc_auth

from envsolve import __version__
from envsolve.indexes.addresses import is_remote, local_path, public, with_login
from envsolve.indexes.errors import FetchError
from envsolve.model.errors import InputError
from envsolve.model.network import Network
from envsolve.model.text import redact

__all__ = ["FetchError", "Web", "client", "netrc_login", "retrying", "status_of"]

T = TypeVar("T")
TIMEOUT = 60.0
PAUSES = (1.0, 4.0, 15.0)
_LISTINGS = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
# A connection that drops in mid-file shows up as any of these.
_FAULTS = (
    OSError,
    EOFError,
    BadZipFile,
    InputError,
    tarfile.TarError,
    zlib.error,
    urllib3.exceptions.HTTPError,
    remotezip.RemoteZipError,
)


class _Session(requests.Session):
    """Applies the user's settings to every request, redirected ones included."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        self.headers["User-Agent"] = f"envsolve/{__version__}"

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        """As in pip, a login in the address outranks one in netrc."""
        login = get_auth_from_url(request.url or "")
        request.auth = request.auth or (login if any(login) else None)
        return super().prepare_request(request)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        network, address = self._network, urlsplit(request.url or "")
        trusted = {"*", address.hostname, f"{address.hostname}:{address.port}"}.intersection(network.trusted_hosts)
        options["verify"] = False if trusted else network.certificates or options.get("verify") or True
        if network.client_certificate:
            options["cert"] = network.client_certificate
        if network.proxy:
            options["proxies"] = {"all": network.proxy}
        return super().send(request, **options)


class Web:
    """A session for each thread. A timeout in the user's settings replaces the given one."""

    def __init__(self, network: Network | None = None, timeout: float = TIMEOUT) -> None:
        self._network = network or Network()
        self.timeout = self._network.timeout or timeout
        self._local = threading.local()
        self._answering: set[str] = set()

    @property
    def session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            self._local.session = _Session(self._network)
        return cast(requests.Session, self._local.session)

    def page(self, url: str) -> tuple[str, str]:
        """A listing's text and final address. The text is empty when the host lacks it, which some say with 403."""

        def get() -> tuple[str, str]:
            response = self.session.get(url, headers={"Accept": _LISTINGS}, timeout=self.timeout)
            if response.status_code in (403, 404, 410):
                return "", url
            response.raise_for_status()
            return response.content.decode("utf-8", "replace"), with_login(response.url, url)

        return retrying(public(url), get, pauses=(0.0,))

    def knock(self, url: str) -> None:
        """Fail at once on a host that is absent or silent, where a solver would retry for minutes.

        Every other fault is left for the solver to meet, as its certificates and credentials may differ from ours.
        """
        if not url.startswith("http") or url in self._answering:
            return
        try:
            self.session.head(url, timeout=self.timeout)
        except (requests.ConnectionError, requests.Timeout) as error:
            reason = getattr(error.args[0], "reason", None)
            if isinstance(error, requests.Timeout) or isinstance(reason, urllib3.exceptions.NewConnectionError):
                raise FetchError(f"{public(url)} could not be reached: {_cause(error, 0)}") from None
        except (OSError, urllib3.exceptions.HTTPError):
            pass
        self._answering.add(url)

    @contextmanager
    def stream(self, url: str) -> Iterator[IO[bytes]]:
        with self.session.get(url, stream=True, timeout=self.timeout) as response:
            response.raise_for_status()
            # Some servers label a .tar.gz as gzip-encoded; it must stay as it is on their disk.
            response.raw.decode_content = not url.endswith(".gz")
            yield cast(IO[bytes], response.raw)

    def size(self, url: str) -> int:
        headers = {"Accept-Encoding": "identity"}
        response = self.session.head(url, headers=headers, timeout=self.timeout, allow_redirects=True)
        response.raise_for_status()
        return int(response.headers.get("Content-Length", 0))

    def part(self, url: str, start: int, end: int) -> bytes:
        """The bytes from `start` up to `end`; the whole file from a server that knows no ranges."""

        def get() -> bytes:
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            response = self.session.get(url, headers=headers, timeout=self.timeout)
            response.raise_for_status()
            return response.content

        return retrying(public(url), get, PAUSES[:1])

    @contextmanager
    def zip(self, url: str) -> Iterator[ZipFile]:
        """Only the members that are opened travel, unless the server knows no ranges."""
        if not is_remote(url):
            with ZipFile(local_path(url)) as local:
                yield local
            return
        try:
            archive = remotezip.RemoteZip(
                url,
                session=self.session,
                support_suffix_range=False,
                timeout=self.timeout,
                allow_redirects=True,
                headers={"Accept-Encoding": "identity"},
            )
        except remotezip.RangeNotSupported:
            with self.download(url) as file, ZipFile(file) as whole:
                yield whole
        else:
            with archive:
                yield archive

    @contextmanager
    def download(self, url: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            with self.stream(url) as stream:
                shutil.copyfileobj(stream, file)
            file.seek(0)
            yield file


@cache
def client(network: Network, timeout: float = TIMEOUT) -> Web:
    """One client for each group of settings, so that connections are kept."""
    return Web(network, timeout)


def netrc_login(url: str) -> tuple[str, str] | None:
    return get_netrc_auth(url)


def status_of(error: BaseException | None) -> int:
    """The HTTP status behind an error, or 0."""
    while error is not None:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            return error.response.status_code
        error = error.__cause__ or error.__context__
    return 0


def retrying(what: str, action: Callable[[], T], pauses: Sequence[float] | None = None) -> T:
    """Repeat an action after faults that may pass. Raises FetchError."""
    left = iter(PAUSES if pauses is None else pauses)
    while True:
        try:
            return action()
        except _FAULTS as error:
            status = status_of(error)
            if _lasting(error, status) or (pause := next(left, None)) is None:
                raise FetchError(redact(f"{what}: {_cause(error, status)}")) from error
            time.sleep(pause)


def _lasting(error: Exception, status: int) -> bool:
    """A refusal, or a file that arrived whole and is damaged."""
    if isinstance(error, InputError):
        return error.__cause__ is None
    return isinstance(error, requests.exceptions.SSLError) or (400 <= status < 500 and status not in (408, 429))


def _cause(error: Exception, status: int) -> str:
    """The client's own texts repeat the path, where a token can lie without its scheme for `redact` to find."""
    if status:
        return f"the server answered {status}"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate was not accepted"
    if isinstance(error, requests.Timeout):
        return "the server did not answer in time"
    if isinstance(error, requests.RequestException | urllib3.exceptions.HTTPError | remotezip.RemoteIOError):
        return "the connection failed"
    return error.cause if isinstance(error, InputError) else str(error)
