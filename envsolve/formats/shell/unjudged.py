"""What a command leaves in doubt: requirements that depend on unknown values, and options that are not modelled."""

from __future__ import annotations

import re
from collections.abc import Sequence

from envsolve.formats.shell.options import Arguments
from envsolve.formats.shell.state import Call
from envsolve.formats.shell.words import Word
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical


def unknown_requirement(call: Call, word: Word, ecosystem: str) -> None:
    reason = f"this depends on {word.unknown}, which is known only when the command runs"
    name = re.match(r"[A-Za-z][\w.-]*", word.value)
    if name and call.bears_on_gpu(name[0].lower(), ecosystem):
        call.not_judged(name[0], reason, word)
    else:
        call.gap(reason, word)


def unfollowed(call: Call, reason: str, words: Sequence[Word]) -> None:
    """A note, unless the command names a GPU package."""
    for word in words:
        for name in re.findall(r"(?<!\S)[a-z][\w.-]*", word.value[:2000].lower()):
            if call.bears_on_gpu(canonical(name)):
                return call.not_judged(name, reason, word)
    return call.gap(reason)


def unmodelled(call: Call, arguments: Arguments, names: str, pins: Sequence[Pin]) -> None:
    """Report each of some options that is given, unless the command names no GPU package."""
    given = sorted({*arguments.flags, *(name for name, _ in arguments.values)} & set(names.split()))
    for name in given if given and any(call.bears_on_gpu(pin.name, pin.ecosystem) for pin in pins) else ():
        reason = f"`--{name}` can change which builds are picked, and is not modelled"
        call.not_judged(f"--{name}", reason, arguments.last(name))
