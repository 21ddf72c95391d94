"""How a check ends, short of an exception from the package itself."""

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

_TOLERANCE = 1e-3


class Failure(Exception):
    """A failure that the check noticed itself. `code` is the finding code, where the check can tell."""

    def __init__(self, message, code=""):
        # type: (str, str) -> None
        Exception.__init__(self, message)
        self.code = code


class NotForGpus(Exception):
    """The package is installed for work on the CPU, so there is nothing to check."""


def compare(got, expected):
    # type: (Any, Any) -> None
    """Fail unless two numbers, or nested lists of numbers, agree."""
    got, expected = _flat(got), _flat(expected)
    if len(got) != len(expected):
        raise Failure("wrong result: {} values where the CPU has {}".format(len(got), len(expected)))
    for index, value in enumerate(got):
        if not abs(value - expected[index]) <= _TOLERANCE * max(1, abs(expected[index])):
            raise Failure("wrong result: value {} is {} where the CPU has {}".format(index, value, expected[index]))


def _flat(values):
    # type: (Any) -> list[Any]
    return [leaf for value in values for leaf in _flat(value)] if isinstance(values, list) else [values]
