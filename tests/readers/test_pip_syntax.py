import random

import pytest
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envsolve.formats.syntax.pip_syntax import parse_requirement

NAMES = ["torch", "Flash_Attn", "zope.interface", "a", "x-", "_x", "jax2"]
EXTRAS = ["", "", "[cuda12]", " [a, b_c]", "[]", "[a b]", "[a"]
OPERATORS = ["==", ">=", "<", "~=", "!=", " == ", "===", "=", "=>"]
VERSIONS = ["2", "2.1.0", "2.1.*", "2.1.0+cu121", "1.0rc1", "1!2.0", "2.0.post1.dev3", "v1.2", "2.x", "1.0+", "2.1*"]
MARKERS = [
    *[""] * 6,
    "; sys_platform == 'linux'",
    ' ;python_version<"3.9" and (os_name != "nt" or extra == "gpu")',
    "; 'arm' not in platform_machine",
    "; python_version < 3.9",
    "; (os_name == 'nt'",
    "; colour == 'red'",
    "; os_name == 'nt' and",
    ";",
]


def test_agrees_with_packaging_on_what_is_valid_and_what_it_means():
    chance, valid = random.Random(508), 0
    for _ in range(6000):
        clauses = [chance.choice(OPERATORS) + chance.choice(VERSIONS) for _ in range(chance.choice([0, 1, 1, 2]))]
        versions = chance.choice(["{}", "{}", " ({})"]).format(chance.choice([",", " , "]).join(clauses))
        text = chance.choice(NAMES) + chance.choice(EXTRAS) + versions + chance.choice(MARKERS)
        if "===" in text and len(clauses) > 1:
            continue  # packaging lets `===` swallow the comma after it.
        try:
            expected = Requirement(text)
        except InvalidRequirement:
            with pytest.raises(ValueError):
                parse_requirement(text, None)
            continue
        pin = parse_requirement(text, None)
        valid += 1
        assert pin.name == canonicalize_name(expected.name), text
        assert set(pin.extras) == set(map(canonicalize_name, expected.extras)), text
        assert SpecifierSet(pin.constraint) == expected.specifier, text
        assert (Requirement(f"x;{pin.marker}").marker if pin.marker else None) == expected.marker, text
    assert valid > 500


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("git+https://git.example/NVlabs/tiny-cuda-nn/#subdirectory=bindings/torch", "tiny-cuda-nn"),
        ("git+https://git.example/a/b.git@v1#egg=Other_Name", "other-name"),
        ("git+https://git.example/a/apex.git@feature/fused", "apex"),
        ("git+ssh://git@git.example/a/detectron2.git", "detectron2"),
        ("git+git@git.example:a/kaolin.git@main", "kaolin"),
        ("https://git.example/a/pytorch3d/archive/refs/tags/v0.7.4.zip", "pytorch3d"),
        ("https://git.example/a/mmcv/tarball/main", "mmcv"),
        ("lib@git+https://git.example/a/b.git@abc123", "lib"),
        ("submodules/simple-knn", "simple-knn"),
        ("..\\vendor\\My_Lib\\", "my-lib"),
        (".", "local-project"),
    ],
)
def test_an_address_gives_a_name(text, name):
    pin = parse_requirement(text, None)
    assert (pin.name, pin.constraint) == (name, "")
    assert text.endswith(pin.url)


def test_a_wheel_address_gives_version_and_tags():
    address = "https://files.example/cu124/torch-2.6.0%2Bcu124-cp312-cp312-linux_x86_64.whl#sha256=ab"
    pin = parse_requirement(f'{address}; python_version == "3.12"', None)
    assert (pin.name, pin.exact, pin.build) == ("torch", "2.6.0+cu124", "cp312-cp312-linux_x86_64")
    assert (pin.url, pin.marker) == (address, 'python_version == "3.12"')


def test_local_files_and_extras():
    assert parse_requirement("flash_attn-2.5.8.tar.gz", None).exact == "2.5.8"
    assert parse_requirement("x-1.0-1-py3-none-any.whl[gpu]", None).build == "py3-none-any"
    pin = parse_requirement(".[gpu,dev]", None)
    assert (pin.url, pin.extras) == (".", ("gpu", "dev"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("torch=1.12", "single `=`"),
        ("torch 1.12", "expected a version"),
        ("torch>=2.1+cu121", "local version"),
        ("torch @ ", "address"),
        ("https://files.example/torch.whl", "wheel's name"),
        ("a" * 5000, "longer than"),
    ],
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_requirement(text, None)


@pytest.mark.parametrize("password", ["SECRET" * 10, "SEC/RET", "12/SECRET"])
def test_a_quoted_value_never_shows_a_password(password):
    with pytest.raises(ValueError, match=r"`https://\*\*\*@host.example/a` is not a version"):
        parse_requirement(f"a==https://me:{password}@host.example/a", None)
