"""The inputs of the checks, and their results on the CPU in plain Python.

Inputs are small whole numbers, which half precision and TF32 hold exactly.
"""

from __future__ import division

import cmath

SIZE = 32
VECTOR = [float(i * 7 % 11 - 5) for i in range(128)]
LEFT = [[float((i * 3 + j * 5) % 7 - 3) for j in range(SIZE)] for i in range(SIZE)]
RIGHT = [[float((i * 2 + j * 3) % 5 - 2) for j in range(SIZE)] for i in range(SIZE)]
FILTER = [[1.0, 0.0, -1.0], [2.0, 1.0, 0.0], [0.0, -2.0, 1.0]]
TRIANGLE = [[4.0 if i == j else float((i + j) % 2) if j < i else 0.0 for j in range(8)] for i in range(8)]


def elementwise():
    # type: () -> list[float]
    """`VECTOR * 2 + 1`."""
    return [value * 2 + 1 for value in VECTOR]


def matmul():
    # type: () -> list[list[float]]
    """`LEFT` times `RIGHT`."""
    return [[sum(row[k] * RIGHT[k][j] for k in range(SIZE)) for j in range(SIZE)] for row in LEFT]


def convolution():
    # type: () -> list[list[float]]
    """`FILTER` slid over `LEFT`, without padding."""
    taps = [(u, v) for u in range(3) for v in range(3)]
    places = range(SIZE - 2)
    return [[sum(LEFT[i + u][j + v] * FILTER[u][v] for u, v in taps) for j in places] for i in places]


def spectrum():
    # type: () -> list[list[float]]
    """The real and imaginary parts of the one-sided Fourier transform of `VECTOR`."""
    turn = -2j * cmath.pi / len(VECTOR)
    terms = [sum(x * cmath.exp(turn * k * n) for n, x in enumerate(VECTOR)) for k in range(len(VECTOR) // 2 + 1)]
    return [[term.real, term.imag] for term in terms]


def gram():
    # type: () -> list[list[float]]
    """The matrix whose Cholesky factor is `TRIANGLE`."""
    return [[sum(a[k] * b[k] for k in range(len(a))) for b in TRIANGLE] for a in TRIANGLE]
