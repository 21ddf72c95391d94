"""Projects that are scanned whole: which wheels travel, and what the others take from them."""

import pytest

from envsolve.cli import main
from envsolve.harvest.recipes import recipes, shard
from tests.binaries.fakes import elf, kernels
from tests.harvest.registry import LINUX, wheel

NAME = "ctranslate2"
PATCHES = [f"90.0.{patch}" for patch in range(9)]


def upload(registry, version, library):
    data = wheel(NAME, files={"c/_ext.so": library})
    registry.upload(f"{NAME}-{version}-cp39-cp39-{LINUX}.whl", data, hashes={"sha256": version})


@pytest.fixture
def changing(registry):
    for version in PATCHES:
        upload(registry, version, elf(kernels("70 80" if version < "90.0.7" else "80 90")))


def test_neighbours_that_differ_are_bisected(update, changing):
    builds = list(update(NAME).values())
    assert [build.version[-1] for build in builds if build.basis == "measured"] == list("04678")
    assert [str(build.kernels.sass[0]) for build in builds] == ["70"] * 7 + ["80"] * 2
    assert builds[1].source == "between 90.0.0 and 90.0.4, whose scans agree"


def test_what_a_budget_leaves_is_marked_and_scanned_by_the_next_run(registry, update, changing):
    assert all(build.unscanned and not build.kernels for build in update(NAME, "--budget", "0").values())
    scanned = update(NAME)
    assert not any(build.unscanned for build in scanned.values())
    registry.fetched()
    assert update(NAME, "--rebuild") == scanned
    assert not registry.fetched()


def test_a_wheel_without_a_trace_of_cuda_is_a_cpu_build(registry, update):
    upload(registry, "90.0.0", elf())
    assert list(update(NAME)) == ["90.0.0 linux-64 cpu"]


def test_shards_share_out_the_recipes_and_no_file():
    shares = [shard(recipes(), share, 8) for share in range(1, 9)]
    assert sum(map(len, shares)) == len(recipes())
    files = [{name for each in share for name in (each.name, each.part) if name} for share in shares]
    assert sum(map(len, files)) == len(set().union(*files))


@pytest.mark.parametrize("text", ["0/8", "9/8", "2", "a/b"])
def test_a_share_that_is_none_is_refused(text, capsys):
    with pytest.raises(SystemExit):
        main(["matrix", "update", "--shard", text])
    assert "is not a share such as 2/8" in capsys.readouterr().err
