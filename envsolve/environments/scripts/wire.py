"""Messages between processes: JSON on short, marked lines that name their sender.

Frameworks and launchers print to the same pipes, and Slurm cuts lines of more than 1,024 bytes and mixes its tasks'.
"""

import binascii
import json
import os
import re

MYPY = False
if MYPY:
    from typing import IO, Any  # noqa: F401

    Message = dict[str, Any]

_SENDER = binascii.hexlify(os.urandom(4)).decode("ascii")
_LINE = re.compile(r"@envsolve (\w+) (more|last) (.*)@")
_PIECE = 800


def send(stream, message):
    # type: (IO[bytes], Message) -> None
    text = json.dumps(message)
    for start in range(0, len(text), _PIECE):
        place = "more" if start + _PIECE < len(text) else "last"
        stream.write("@envsolve {} {} {}@\n".format(_SENDER, place, text[start : start + _PIECE]).encode("ascii"))
        stream.flush()


class Receiver(object):
    def __init__(self):
        # type: () -> None
        self._pieces = {}  # type: dict[str, list[str]]

    def take(self, line):
        # type: (bytes) -> Message | None
        """The message that this line completes, with its `sender`."""
        match = _LINE.search(line.decode("ascii", "ignore"))
        if not match:
            return None
        sender, place, piece = match.groups()
        self._pieces.setdefault(sender, []).append(piece)
        if place == "more":
            return None
        try:
            return dict(json.loads("".join(self._pieces.pop(sender))), sender=sender)
        except ValueError:
            return None
