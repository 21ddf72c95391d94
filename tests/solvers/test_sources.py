"""Which hosts are asked, with which settings, and what happens when they do not answer."""

import shutil
import socket
import ssl
import subprocess
import time

import pytest

from envsolve.indexes import pip_settings
from envsolve.indexes.addresses import public
from envsolve.indexes.errors import CannotAsk
from envsolve.indexes.listing import listed
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build, Image
from envsolve.model.findings import Evidence
from envsolve.model.machine import Machine, System
from envsolve.model.network import Network
from envsolve.model.spec import Mention, Variant
from envsolve.solvers import SolveOptions, Unreachable, Unsatisfiable, lock_text, solve
from tests.solvers.registries import Registry, conda, pip, solving, versions, write_wheel


def test_only_the_named_sources_are_contacted(registry):
    registry.pythons("3.9.1")
    registry.conda("lib", "1.0")
    registry.conda("lib", "2.0", channel="vendor")
    registry.wheel("torch", "1.0")
    registry.wheel("torch", "2.0+cu118", index="whl")
    direct = registry.wheel("direct", "1.0", index="whl")
    first = conda("vendor::lib", channels=["vendor", "defaults"])
    second = pip("torch", "private", f"direct @ {direct}", sources=[("index", f"{registry.url}/whl")])
    solved = solving(first, second, sources=("pypi", "forge"))
    assert (versions(solved, 0)["lib"], versions(solved)["torch"]) == ("1.0", "1.0")
    assert set(solved.unproved) == {"private", "direct"}
    assert not any(map(registry.asked, ["vendor", "pkgs", "whl"]))


def test_a_wheels_own_address_requirement_is_not_fetched_from_a_source_left_out(registry):
    other = registry.wheel("tool", "1.0", index="other")
    address = registry.wheel("app", "1.0", f"tool @ {other}")
    assert solving(pip(f"app @ {address}"), sources=("pypi",)).unproved == ("tool",)
    assert not registry.asked("other")


def test_an_address_as_the_only_source(registry):
    registry.wheel("torch", "9.0")
    registry.wheel("torch", "2.0+cu118", index="whl")
    assert versions(solving(pip("torch"), sources=(f"{registry.url}/whl",))) == {"torch": "2.0+cu118"}
    assert not registry.asked("simple")


def test_sources_of_the_wrong_kind_are_no_verdict(registry):
    assert "--source" in solving(conda("python"), sources=("pypi",)).reason
    assert "--source" in solving(pip("torch"), sources=("forge",)).reason


def test_a_wheelhouse_needs_no_network(registry, tmp_path):
    write_wheel(tmp_path / "house", "torch", "2.0+cu118")
    registry.wheel("absent", "1.0")
    step = pip("torch", sources=[("extra-index", f"{registry.url}/whl")])
    assert versions(solving(step, wheelhouse=str(tmp_path / "house"))) == {"torch": "2.0+cu118"}
    assert isinstance(solving(pip("absent"), wheelhouse=str(tmp_path / "house")), Unsatisfiable)
    assert isinstance(solving(conda("python"), wheelhouse=str(tmp_path / "house")), Unreachable)
    assert not registry.server.requests


def test_settings_that_describe_this_machine_do_not_reach_the_solve(registry, tmp_path, monkeypatch):
    registry.wheel("torch", "2.0")
    write_wheel(tmp_path / "local", "torch", "3.0+cpu")
    write_wheel(tmp_path / "index/torch", "torch", "4.0")
    (tmp_path / "caps.txt").write_text("torch<2")
    (tmp_path / "pip.conf").write_text(
        f"[global]\nconstraint = {tmp_path}/caps.txt\nextra-index-url = file://{tmp_path}/index\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name, value in [("PIP_FIND_LINKS", "local"), ("UV_FIND_LINKS", "local"), ("UV_CONSTRAINT", "caps.txt")]:
        monkeypatch.setenv(name, str(tmp_path / value))
    assert versions(solving(pip("torch"))) == {"torch": "2.0"}
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert versions(solving(pip("torch"))) == {"torch": "3.0+cpu"}


def test_each_installers_own_settings_come_first(registry, tmp_path, monkeypatch):
    (tmp_path / "uv.toml").write_text('[[index]]\nname = "our-own"\nurl = "https://uv.example/simple"\ndefault = true')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "ann")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "a/b")
    assert pip_settings.read("uv").index == "https://ann:a%2Fb@uv.example/simple"
    assert pip_settings.read("pip").index == f"{registry.url}/simple"


@pytest.mark.parametrize(
    "condarc",
    [
        "custom_channels: {forge: URL/mirror}",
        "mirrored_channels: {forge: [URL/mirror/forge]}",
        "channel_alias: URL/mirror",
    ],
)
def test_condarc_mirrors(registry, tmp_path, monkeypatch, condarc):
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS") if "alias" in condarc else None
    registry.pythons("3.9.1", channel="mirror/forge")
    (tmp_path / "home/.condarc").write_text(condarc.replace("URL", registry.url))
    assert {pin.source for pin in solving(conda("python")).variant.steps[0].pins} == {"forge"}


@pytest.mark.parametrize("text", ["channels: 3", "[", "custom_multichannels: {a: b}"])
def test_a_broken_condarc_is_named(registry, tmp_path, text):
    (tmp_path / "home/.condarc").write_text(text)
    assert ".condarc is not" in solving(conda("python")).reason


def test_credentials_are_used_and_never_shown(registry):
    registry.server.login = "ann:hunter2"
    registry.pythons("3.9.1")
    registry.wheel("app", "1.0")
    registry.sdist("tool", "1.0")

    def steps(password):
        root = registry.url.replace("://", f"://ann:{password}@")
        channels = [f"{root}/forge", "nodefaults"]
        return conda("python", channels=channels), pip("app", "tool", sources=[("index", f"{root}/simple")])

    for step in steps("hunter3"):
        refused = solving(step)
        assert isinstance(refused, Unreachable) and "hunter" not in refused.reason
    solved = solving(*steps("hunter2"))
    assert versions(solved) == {"app": "1.0", "tool": "1.0"}
    assert "hunter" not in lock_text(solved) and f"{registry.url}/simple" in lock_text(solved)


def test_netrc(registry, tmp_path):
    registry.server.login = "ann:hunter2"
    registry.pythons("3.9.1")
    registry.sdist("tool", "1.0")
    (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login ann password hunter2\n")
    (tmp_path / "home/.netrc").chmod(0o600)
    assert versions(solving(conda("python"), pip("tool"))) == {"tool": "1.0"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_the_users_certificates(registry, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=mirror"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*request.split(), *extensions.split(), "-keyout", key, "-out", cert], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    secure = Registry(tmp_path / "secure", context)
    secure.pythons("3.9.1")
    secure.sdist("tool", "1.0")
    steps = conda("python", channels=[f"{secure.url}/forge", "nodefaults"]), pip("tool")
    monkeypatch.setenv("PIP_INDEX_URL", f"{secure.url}/simple")
    assert all(isinstance(solving(step), Unreachable) for step in steps)
    monkeypatch.setenv("PIP_CERT", str(cert))
    (tmp_path / "home/.condarc").write_text(f"ssl_verify: {cert}")
    assert versions(solving(*steps)) == {"tool": "1.0"}
    secure.close()


@pytest.mark.parametrize("listening", [True, False])
def test_a_silent_or_absent_host_is_given_up_on_at_once(registry, listening):
    with socket.socket() as host:
        host.bind(("127.0.0.1", 0))
        if listening:
            host.listen()
        url = f"http://127.0.0.1:{host.getsockname()[1]}"
        for step in conda("python", channels=[f"{url}/forge", "nodefaults"]), pip("a", sources=[("index", url)]):
            started = time.monotonic()
            assert url in solving(step, timeout=0.2).reason
            assert time.monotonic() - started < 5


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://ann:p@ss@host.example/simple", "https://host.example/simple"),
        ("https://${USER}:${TOKEN}@host.example/simple", "https://${USER}:${TOKEN}@host.example/simple"),
        ("https://host.example/t/ab-12345678/forge", "https://host.example/forge"),
        ("https://host.example/a.whl?token=abc&v=1", "https://host.example/a.whl?v=1"),
        ("git+ssh://git@host.example/a.git@v1", "git+ssh://git@host.example/a.git@v1"),
    ],
)
def test_public_addresses(address, shown):
    assert public(address) == shown


def test_a_private_base_images_packages_and_glibc_count(registry):
    registry.wheel("app", "1.0", "inhouse")
    registry.wheel("app", "2.0", "inhouse", tag="py3-none-manylinux_2_28_x86_64")
    held = Build("inhouse", "3.1", "pypi", "linux-64")
    image = Image("corp/base:*", System(glibc="2.17"), Evidence("", "documented", ""), packages=(held,))
    variant = Variant((pip("app"),), image=Mention("corp/base:1"))
    outcome = solve(variant, Machine(), "3.9", SolveOptions(matrix=Matrix(images=[image])))
    assert versions(outcome) == {"app": "1.0"}


def test_a_login_follows_a_redirect_on_the_same_host_only(registry, tmp_path):
    other = Registry(tmp_path / "other")
    for server in (registry, other):
        server.server.login = "ann:hunter2"
        server.wheel("app", "1.0")
    registry.server.redirects = {"/here/": "/simple/app/", "/away/": f"{other.url}/simple/app/"}
    root = registry.url.replace("://", "://ann:hunter2@")
    (file,) = listed(f"{root}/here/", Network(), 5)
    assert file.url == f"{root}/simple/app/app-1.0-py3-none-any.whl"
    with pytest.raises(CannotAsk, match="401"):
        listed(f"{root}/away/", Network(), 5)
    other.close()


def test_the_users_timeout_replaces_the_default(registry, monkeypatch):
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "0.2")
    with socket.create_server(("127.0.0.1", 0)) as host:
        started = time.monotonic()
        outcome = solving(pip("a", sources=[("index", f"http://127.0.0.1:{host.getsockname()[1]}")]), timeout=60)
    assert "in time" in outcome.reason and time.monotonic() - started < 10
