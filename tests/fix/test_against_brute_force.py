"""On small random matrices of invented packages, `fix` agrees with trying every combination of releases."""

import json
import random
import re
from itertools import product

import pytest

import envsolve

FRAMEWORK, OTHERS = "acme", ("acme-ops", "acme-models", "zenith")
RELEASES = range(1, 5)
TARGET = {"gpu": "a100", "driver": "535", "python_version": "3.11"}


def version(number):
    return f"1.{number}.0"


def random_range(rng, name):
    low = rng.choice(RELEASES)
    return f"{name}>=1.{low},<1.{low + rng.choice([1, 2, 3])}"


def random_rows(rng):
    """A framework; a compiled companion and a pure one, tied to it and to each other; and a second framework."""
    ties = {"acme-ops": [FRAMEWORK], "acme-models": [FRAMEWORK, "acme-ops"]}
    for name, number in product((FRAMEWORK, *OTHERS), RELEASES):
        requires = [random_range(rng, other) for other in ties.get(name, ()) if rng.random() < 0.8]
        row = {"name": name, "version": version(number), "pythons": rng.choice(["3.11"] * 9 + ["3.9"])}
        if name != "acme-models":
            requires += rng.choice([[], [], [], ["numpy<2"], ["numpy>=2"]])
            row |= {"cuda": rng.choice(["12.1"] * 5 + ["13.0"]), "sass": rng.choice(["70 80"] * 4 + ["70"])}
        yield row | {"requires": requires}


def works(rows, chosen):
    """Judged without envsolve: a wheel for this Python, a CUDA for this driver, kernels, and every range met."""
    own = [row for row in rows if version(chosen[row["name"]]) == row["version"]]
    if any(row["pythons"] != "3.11" or row.get("cuda") == "13.0" or row.get("sass") == "70" for row in own):
        return False
    requires = {text for row in own for text in row["requires"]}
    ranges = filter(None, (re.fullmatch(r"(.+)>=1\.(\d),<1\.(\d)", text) for text in requires))
    met = all(int(found[2]) <= chosen[found[1]] < int(found[3]) for found in ranges)
    return met and not {"numpy<2", "numpy>=2"} <= requires


def distance(start, number):
    return max(number - start, 3 * (start - number)), number < start


@pytest.mark.parametrize("seed", range(100))
def test_fix_finds_the_nearest_framework_release_whenever_there_is_one(seed, tmp_path):
    rng = random.Random(seed)
    rows = list(random_rows(rng))
    matrix, spec = tmp_path / "matrix.json", tmp_path / "requirements.txt"
    matrix.write_text(json.dumps({"format": 1, "builds": rows}))
    names = (FRAMEWORK, *OTHERS)
    start = {
        name: rng.choice([r for r, row in zip(RELEASES, rows[at * 4 :], strict=False) if row["pythons"] == "3.11"])
        for at, name in enumerate(names)
    }
    spec.write_text("".join(f"{name}=={version(number)}\n" for name, number in start.items()))
    options = {**TARGET, "matrix": matrix}
    combinations = (dict(zip(names, numbers, strict=True)) for numbers in product(RELEASES, repeat=len(names)))
    nearest_first = sorted(combinations, key=lambda chosen: distance(start[FRAMEWORK], chosen[FRAMEWORK]))
    best = next((chosen for chosen in nearest_first if works(rows, chosen)), None)

    result = envsolve.fix(spec, write=True, offline=True, **options)

    assert result.status == ("unchanged" if works(rows, start) else "fixed" if best else "impossible")
    if result.status == "fixed":
        written = {
            name: int(text.split(".")[1]) for name, text in (line.split("==") for line in spec.read_text().split())
        }
        assert works(rows, written)
        assert written[FRAMEWORK] == best[FRAMEWORK]
        assert envsolve.audit(spec, **options).verdict == "pass"
        assert envsolve.fix(spec, offline=True, **options).status == "unchanged"
