"""The command line."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    gc.set_threshold(100_000)  # Start-up makes many objects and no garbage.
    from envsolve.cli import dispatch, streams

    words = list(sys.argv[1:] if argv is None else argv)
    return streams.guarded(lambda: dispatch.run(words))


def run_and_exit() -> NoReturn:
    """The `envsolve` program. It ends once threads and exit handlers are done, without freeing each object first."""
    status: int | None = None
    # Registered first, so it runs last. After an exception there is no status, and Python ends as usual.
    atexit.register(lambda: status is None or os._exit(status))
    status = main()
    sys.exit(status)
