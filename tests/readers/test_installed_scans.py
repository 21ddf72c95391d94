"""Installed distributions that no table describes, as `audit --env` and `verify` see them."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

import envsolve
from envsolve.binaries import contents
from envsolve.environments.distributions import DistributionChecker
from envsolve.environments.runner import Launch
from envsolve.matrix import catalogue
from envsolve.matrix.gpus import find
from tests.binaries.fakes import elf, kernels

SYMBOL = "_ZN3c104cuda9SetDeviceEi"


@pytest.fixture
def install(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(tmp_path / "env")}))

    def put(name, version, files):
        listed = {**files, f"{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n".encode()}
        listed[f"{name}-{version}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in listed).encode()
        for path, data in listed.items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_bytes(data)

    return put


@pytest.fixture
def errors(tmp_path):
    def run():
        result = envsolve.audit(env=tmp_path / "env", gpu="h100", driver="580")
        return [(own.package, own.code) for own in result.findings if own.severity == "error" or own.undecided]

    return run


def test_kernels_are_judged_and_read_again_only_when_the_file_changes(install, errors, monkeypatch):
    install("acme", "1.0", {"acme/_C.so": elf(kernels("86"))})
    install("plain-gpu", "1.0", {"plain/_C.so": elf(rodata=b"libcuda.so.1\0")})
    assert errors() == [("acme", "arch-too-new")]
    with monkeypatch.context() as patch:
        patch.delattr(contents, "of_files")
        assert errors() == [("acme", "arch-too-new")]
    install("acme", "1.0", {"acme/_C.so": elf(kernels("86 90"))})
    assert errors() == []


@pytest.mark.parametrize(("exported", "found"), [(SYMBOL, []), ("_ZN3c105otherEv", [("acme", "companion-mismatch")])])
def test_symbols_are_held_against_the_installed_torch(install, errors, exported, found):
    own = {"torch/version.py": b"cuda = '12.8'\n", "torch/lib/libc10.so": elf(defined=[exported])}
    install("torch", "2.8.0", own)
    install("acme", "1.0", {"acme/_C.so": elf(kernels("80 90"), undefined=[SYMBOL])})
    assert errors() == found


def test_a_damaged_cache_is_made_again(install, errors, tmp_path, monkeypatch):
    monkeypatch.setenv("ENVSOLVE_CACHE", str(tmp_path / "cache"))
    install("acme", "1.0", {"acme/_C.so": elf(kernels("86"))})
    errors()
    (cached,) = (tmp_path / "cache").glob("installed-*/*")
    for text in ("{", "[]", json.dumps(dict.fromkeys(json.loads(cached.read_text()), 1))):
        cached.write_text(text)
        assert errors() == [("acme", "arch-too-new")]


@pytest.mark.parametrize(
    ("source", "checks", "code"),
    [
        (b"", [("acme import", "pass"), ("acme libraries", "fail")], "toolkit-mismatch"),
        (b"import os; os.abort()", [("acme import", "fail")], "launch-failed"),
    ],
)
def test_verify_imports_it_and_opens_what_it_would_open(install, tmp_path, source, checks, code):
    library = elf(kernels("80 90"), rodata=b"libcublas.so.99\0")
    install("acme", "1.0", {"acme/libacme.so": library, "acme/__init__.py": source})
    result = verified(tmp_path)
    assert [(check.name, check.status) for check in result.checks][:-1] == checks
    assert (result.checks[-1].name, result.findings[0].code) == ("acme kernels", code)


def verified(tmp_path, timeout=60, launcher=(), **more):
    checker = DistributionChecker(str(tmp_path / "env/bin/python"), catalogue.load(), timeout, launcher, **more)
    return checker.after(Launch((), (), "pass", (find("h100"),)))


@pytest.mark.parametrize(("name", "checked"), [("xformers", True), ("bitsandbytes", True), ("torchvision", False)])
def test_verify_checks_every_package_that_has_no_launch_script(install, tmp_path, name, checked):
    install(name, "0.20.1", {f"{name}/_C.so": elf(kernels("80 90")), f"{name}/__init__.py": b"import nothing"})
    failed = [check.name for check in verified(tmp_path).checks if check.status == "fail"]
    assert failed == [f"{name} import"] * checked


@pytest.mark.parametrize(
    ("sass", "ptx", "status", "verdict"),
    [("80 90", "", "pass", "pass"), ("70 86", "", "fail", "fail"), ("70 80", "80@7.8", "skipped", "undecided")],
)
def test_a_queued_job_has_its_time_and_its_kernels_are_read(install, tmp_path, sass, ptx, status, verdict):
    install("acme", "1.0", {"acme/libacme.so": elf(kernels(sass, ptx)), "acme/__init__.py": b""})
    result = verified(tmp_path, timeout=1.5, launcher=["sh", "-c", 'sleep 2; exec "$@"', "queue"])
    assert [(check.name, check.status) for check in result.checks] == [
        ("acme import", "pass"),
        ("acme kernels", status),
    ]
    assert result.verdict == verdict


def test_a_package_that_is_not_needed_fails_with_a_warning(install, tmp_path):
    install("acme", "1.0", {"acme/libacme.so": elf(kernels("70 86")), "acme/__init__.py": b""})
    result = verified(tmp_path, launcher=["env"], needed={"other"})
    assert result.verdict == "pass"
    assert [(own.code, own.severity) for own in result.findings] == [("arch-too-new", "warning")]
