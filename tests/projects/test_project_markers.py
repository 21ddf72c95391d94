import random

import pytest
from packaging.markers import Marker

from envsolve.formats.pyproject import markers, poetry_versions

MACHINES = [
    ("linux", "x86_64", "Linux"),
    ("linux", "aarch64", "Linux"),
    ("win32", "AMD64", "Windows"),
    ("darwin", "arm64", "Darwin"),
]
TESTS = [
    "sys_platform == 'linux'",
    "platform_machine != 'x86_64'",
    "'arm' in platform_machine",
    "platform_system not in 'Windows Darwin'",
    "python_version < '3.10'",
    "'3.9' < python_version",
    "python_full_version == '3.11.*'",
    "python_version ~= '3.9'",
    "extra == 'gpu'",
    "extra != 'gpu'",
]


def random_marker(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return rng.choice(TESTS)
    return f"({random_marker(rng, depth - 1)} {rng.choice(['and', 'or'])} {random_marker(rng, depth - 1)})"


def truth(marker, extra=""):
    keys = ("sys_platform", "platform_machine", "platform_system", "python_version", "python_full_version", "extra")
    worlds = [(*machine, python, f"{python}.4", extra) for machine in MACHINES for python in ("3.8", "3.9", "3.11")]
    parsed = Marker(marker) if marker else None
    return [parsed.evaluate(dict(zip(keys, w, strict=True))) if parsed else marker is not None for w in worlds]


@pytest.mark.parametrize("seed", range(40))
def test_logic_agrees_with_packaging(seed):
    rng = random.Random(seed)
    marker, extra = random_marker(rng), rng.choice(["", "gpu"])
    settled, expected = markers.settle(marker, [extra]), truth(marker, extra)
    assert truth(settled) == expected
    if settled:
        assert truth(markers.neither([settled])) == [not each for each in expected]
        places = markers.places(settled)
        assert truth(markers.marker_for(places) if places else None) == expected


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("~=1.2", "~=1.2"),
        ("2.1.0+cu118", "==2.1.0+cu118"),
        ("^2.3.0+cu121", ">=2.3.0,<3"),
        ("1.x", "==1.*"),
        ("*", ""),
        (">= 1.2 < 2, != 1.5", ">=1.2,<2,!=1.5"),
        ("3.9.* || 3.10.*", ">=3.9,<3.11"),
        ("~2.7 || >=3.6", ">=2.7"),
    ],
)
def test_poetry_constraints(written, meaning):
    assert poetry_versions.constraint(written) == meaning
