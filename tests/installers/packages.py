"""A random family of packages, shaped like a framework and its dependents, as empty wheels and as matrix rows."""

import random
from datetime import date, timedelta

from envsolve.matrix import tables
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build

ROLES = {
    "blaze": ("framework", "", "index builds-extensions"),
    "blaze-vision": ("companion", "blaze", "index"),
    "server": ("framework", "blaze", ""),
    "arrays": ("dependency", "", ""),
}
VERSIONS = {
    "blaze": ["1.9.0", "2.0.0", "2.0.1", "2.1.0", "2.2.0", "2.3.0"],
    "blaze-vision": ["0.9.0", "0.10.0", "0.10.1", "0.11.0", "0.12.0", "0.13.0"],
    "server": ["0.2.0", "0.3.0", "0.4.0", "0.5.0"],
    "tuner": ["1.0.0", "1.1.0", "1.2.0"],
    "arrays": ["1.24.0", "1.26.0", "2.0.0", "2.1.0"],
}
ON_INDEXES = ("blaze", "blaze-vision")
VARIANTS = ("cpu", "cu118", "cu121")
FIRST_DAY, DAYS = date(2023, 1, 1), 600


def builds(seed):
    rng = random.Random(seed)
    held = {variant: VERSIONS["blaze"][rng.randrange(2) : rng.randint(4, 6)] for variant in VARIANTS}
    for name, versions in VERSIONS.items():
        for number, version in enumerate(versions):
            uploaded = str(FIRST_DAY + timedelta(DAYS * number // len(versions)))
            common = {"requires": _requires(rng, name, number), "uploaded": uploaded, "source": "a test"}
            cuda = "12.1" if name in (*ON_INDEXES, "server") else ""
            yield Build(name, version, "pypi", "linux-64", cuda=cuda, **common)
            for variant in VARIANTS if name in ON_INDEXES else ():
                if VERSIONS["blaze"][number] in held[variant]:
                    cuda = "" if variant == "cpu" else f"{variant[2:4]}.{variant[4]}"
                    yield Build(name, version, "pytorch-index", "linux-64", variant, variant, cuda=cuda, **common)


def _requires(rng, name, number):
    blaze = VERSIONS["blaze"]
    arrays = rng.choice(["arrays", "arrays<2", "arrays>=1.26"] if number > 1 else ["arrays", "arrays<2"])
    return {
        "blaze": (arrays,) * rng.randrange(2),
        "blaze-vision": (f"blaze=={blaze[number]}", "arrays"),
        "server": (f"blaze=={blaze[number + 1]}" if number else "blaze>=1.9", arrays) if number < 4 else (),
        "tuner": (f"blaze>={blaze[number]}" + rng.choice(["", "", f",<{blaze[-1]}"]), arrays),
        "arrays": (),
    }[name]


def matrix(rows):
    """Only the invented packages have roles."""
    described = [
        {"name": name, "ecosystem": "any", "project": name, "role": role, "base": base, "loads": "", "traits": traits}
        for name, (role, base, traits) in ROLES.items()
    ]
    whole = {"platform": "", "complete_below": "any", "basis": "measured", "source": "a test"}
    own = {"packages": described, "origins": [{"origin": origin, **whole} for origin in {row.origin for row in rows}]}
    return Matrix(rows, folders=(), table=lambda name: own[name] if name in own else tables.table(name))


def publish(registry, rows):
    """Each variant's index also holds the framework's own dependency, as PyTorch's do."""
    for row in rows:
        indexes = [f"whl/{row.variant}"] if row.variant else ["simple"]
        for index in indexes + [f"whl/{variant}" for variant in VARIANTS] * (row.name == "arrays"):
            registry.wheel(row.name, row.full_version, *row.requires, index=index, uploaded=row.uploaded)
