import itertools

import pytest
from packaging.markers import Marker

from envsolve.formats.syntax.conda_syntax import parse_matchspec, selector_marker

SPECS = ["", "=1.7", "==1.7", " 1.7", "=1.7.*", "==1.7.*", "=1*", " 1.7*", " = 1.7", ">=1.7", " >= 1.7, < 2"]
SPECS += ["~=1.7.0", "!=1.7.1", "<1.8,>1.6", " 1.7|1.8.*", "=*", ">=1.7.*", "!=1.7.*"]
BUILDS = ["", "=*cuda*", " cuda111*", "=py3.9_cuda11.6_cudnn8.3.2_0"]


def test_agrees_with_rattler():
    rattler = pytest.importorskip("rattler")
    compared = 0
    for channel, spec, build in itertools.product(["", "nvidia/label/cuda-11.8.0::"], SPECS, BUILDS):
        text = f"{channel}pytorch{spec}{build if spec else ''}"
        try:
            expected = rattler.MatchSpec(text)
        except rattler.exceptions.InvalidMatchSpecError:
            continue
        pin = parse_matchspec(text, None)
        assert (pin.name, pin.build, pin.source) == ("pytorch", expected.build or "", channel[:-2]), text
        for version in ["1.6.0", "1.7", "1.7.0", "1.7.1", "1.8.2", "1.70", "2.0"]:
            assert pin.allows(version) == rattler.VersionSpec(expected.version or "*").matches(
                rattler.Version(version)
            ), (text, version)
        assert parse_matchspec(str(pin), None) == pin, text
        compared += 1
    assert compared > 120


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pytorch=1.7=*cuda*", ("pytorch", "==1.7", "*cuda*", "")),
        ("PyYAML", ("pyyaml", "", "", "")),
        ("typing_extensions=4", ("typing_extensions", "4.*", "", "")),
        ("python=>3.6", ("python", ">3.6", "", "")),
        ("ray[tune]", ("ray", "", "", "")),
        ("pytorch[version='>=2,<3', build=cuda*, channel=pytorch]", ("pytorch", ">=2,<3", "cuda*", "pytorch")),
        ("pytorch=2.1[build=*cuda*]", ("pytorch", "2.1.*", "*cuda*", "")),
        ("conda-forge/linux-64::cupy=12*", ("cupy", "12.*", "", "conda-forge")),
        ("jpeg=9b=0", ("jpeg", "==9b", "0", "")),
        ("x264=1!157.20191217=h7b6447c_0", ("x264", "==1!157.20191217", "h7b6447c_0", "")),
        ("https://c.example/Own/linux-64/a-b-1.0-h0_1.conda#ab", ("a-b", "==1.0", "h0_1", "https://c.example/Own")),
    ],
)
def test_forms(text, expected):
    pin = parse_matchspec(text, None)
    assert (pin.name, pin.constraint, pin.build, pin.source) == expected


@pytest.mark.parametrize("text", ["", "=1.7", "pytorch=", "pytorch>=1,", "a - b", "a 1 b c", "git+https://g.example/a"])
def test_nonsense_is_refused(text):
    with pytest.raises(ValueError):
        parse_matchspec(text, None)


@pytest.mark.parametrize(
    ("selector", "holds_on"),
    [
        ("linux", "linux-64 linux-aarch64"),
        ("not win", "linux-64 linux-aarch64 osx-arm64"),
        ("linux and not aarch64", "linux-64"),
        ("not (linux64 or osx)", "linux-aarch64 win-64"),
        ("x86_64 and py>=38", "linux-64 win-64"),
        ("py<38", ""),
    ],
)
def test_selectors_become_markers(selector, holds_on):
    hosts = {
        "linux-64": ("linux", "x86_64"),
        "linux-aarch64": ("linux", "aarch64"),
        "osx-arm64": ("darwin", "arm64"),
        "win-64": ("win32", "AMD64"),
    }
    marker = Marker(selector_marker(selector))
    values = {name: {"sys_platform": os, "platform_machine": cpu} for name, (os, cpu) in hosts.items()}
    assert [name for name in hosts if marker.evaluate({**values[name], "python_version": "3.10"})] == holds_on.split()


@pytest.mark.parametrize("comment", ["1", "optional", "linux win", "not", "(linux", "linux)", ""])
def test_other_brackets_in_comments_are_no_selectors(comment):
    assert selector_marker(comment) == ""
