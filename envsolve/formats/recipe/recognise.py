"""Which files can hold a recipe. Unlike a spec, such a file is told by its name."""

from __future__ import annotations

import os
from typing import Literal

RecipeKind = Literal["markdown", "rst", "notebook", "script", "make", "apptainer"]
_SUFFIXES: dict[str, RecipeKind] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "markdown",
    ".rst": "rst",
    ".ipynb": "notebook",
    ".sh": "script",
    ".bash": "script",
    ".sbatch": "script",
    ".slurm": "script",
    ".mk": "make",
    ".def": "apptainer",
}
_NAMES: dict[str, RecipeKind] = {
    "makefile": "make",
    "gnumakefile": "make",
    "singularity": "apptainer",
    "apptainer": "apptainer",
    "readme": "markdown",
    "readme.txt": "markdown",
    "install": "markdown",
}


def kind_of(path: str) -> RecipeKind | None:
    name = os.path.basename(path).lower()
    return _SUFFIXES.get(os.path.splitext(name)[1]) or _NAMES.get(name)
