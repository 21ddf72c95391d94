"""The first address of `envsolve.commands.matrix.cells`."""

from envsolve.commands.matrix import cells

__all__ = ["cells"]
