"""The command line."""

import gc
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    gc.set_threshold(100_000)  # Start-up makes many objects and no garbage.
    from envsolve.cli import dispatch, streams

    words = list(sys.argv[1:] if argv is None else argv)
    status = streams.guarded(lambda: dispatch.run(words))
    if argv is None:
        gc.freeze()  # The process is about to end; a last collection would only delay that.
    return status
