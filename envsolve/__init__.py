"""Know whether a conda or pip environment will run on a GPU before you install it.

The names in `__all__` are the public API. They load on first use, so that the command line starts quickly.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from envsolve.api import audit, create, explain, fix, probe, verify
    from envsolve.model.errors import InputError
    from envsolve.model.findings import Finding
    from envsolve.model.machine import Machine
    from envsolve.report.creation import Creation
    from envsolve.report.results import Audit, Fix, Verification

__version__ = "0.1.0"
__all__ = [
    "Audit",
    "Creation",
    "Finding",
    "Fix",
    "InputError",
    "Machine",
    "Verification",
    "audit",
    "create",
    "explain",
    "fix",
    "probe",
    "verify",
]


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'envsolve' has no attribute {name!r}")
        from envsolve import api

        return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
