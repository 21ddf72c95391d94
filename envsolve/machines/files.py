"""Files that describe machines, recognised by their content."""

from __future__ import annotations

import gc
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from envsolve.machines import fleet, kubernetes, machine_file, nvml, probe_text, smi, smi_csv
from envsolve.machines.fleet import FleetNode, MachineKind, Stream
from envsolve.machines.machine_file import to_json
from envsolve.machines.text import read_text
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine

__all__ = ["MAX_BYTES", "kinds", "read", "to_json"]

MAX_BYTES = 256 * 2**20
_JSON_START = re.compile(r"(?m)(?:^|(?<=\}))[ \t]*(?=\{|\[\s{0,80}\{)")
_PROBE_TEXT = re.compile(r"(?m)^(?:[\w.-]+: )?[ \t]*host[ \t]+[\w.-]+[ \t]*$")
_DECODER = json.JSONDecoder()
_EXPECTED = "the output of `envsolve probe`, nvidia-smi or `kubectl get nodes -o json`"


def read(path: str) -> tuple[Machine, ...]:
    """One machine for each kind of node in a file; `-` is standard input."""
    return tuple(kind.machine for kind in kinds([path]))


def kinds(paths: Iterable[str]) -> list[MachineKind]:
    """The kinds of node in several files. Hosts without NVIDIA hardware are passed over, if there are others."""
    reader = machine_file.MachineFileReader()
    with _collector_paused():
        found = fleet.group((path, node) for path in dict.fromkeys(paths) for node in _nodes(path, reader))
    return [kind for kind in found if kind.machine.absent not in nvml.NO_HARDWARE] or found


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large fleet makes millions of objects and no cycles; the collector's passes over them are not linear."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _nodes(path: str, reader: machine_file.MachineFileReader) -> list[FleetNode]:
    text = _unpasted(read_text(path, MAX_BYTES))
    if not text or text.isspace():
        raise InputError(f"is empty; expected {_EXPECTED}", path)
    try:
        nodes = _one_document(path, text, reader) or _joined(fleet.streams(path, text), reader)
    except RecursionError:
        raise InputError("nested too deeply", path) from None
    if not nodes:
        raise InputError(f"describes no machine; expected {_EXPECTED}", path)
    return nodes


def _unpasted(text: str) -> str:
    """Without what a terminal, a web page or a bug report adds: colours, no-break spaces and code fences."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    if "`" in text:
        text = re.sub(r"(?m)^```.*", "", text)
    return text.replace("\xa0", " ")


def _one_document(path: str, text: str, reader: machine_file.MachineFileReader) -> list[FleetNode]:
    """kubectl's output runs to millions of lines, so a file that is plain JSON is not split into them."""
    try:
        return _from_json(json.loads(text), reader) if re.match(r"\s*[{\[]", text) else []
    except ValueError:
        return []
    except InputError as error:
        raise InputError(error.cause, path) from None


def _joined(streams: list[Stream], reader: machine_file.MachineFileReader) -> list[FleetNode]:
    """A host that gave no description is kept, so that a fleet never passes without it."""
    nodes: list[FleetNode] = []
    silent: dict[str, str] = {}
    heard: set[str] = set()
    for stream in streams:
        if stream.from_launcher:
            silent = fleet.complaints(stream) | silent
        elif found := _from_stream(stream, reader):
            nodes += (node._replace(name=_name(stream, node.name)) for node in found)
            heard.update([stream.label], (node.name.partition(".")[0] for node in found))
        elif stream.label:
            silent[stream.label] = next(filter(None, reversed(stream.lines)), "nothing")
    if not nodes:
        return []
    labelled = any(stream.label in heard for stream in streams if stream.label)
    labels = {stream.label for stream in streams}
    return nodes + [
        FleetNode(f"task {name}" if name.isdigit() else name, _unanswered(name, said), False)
        for name, said in silent.items()
        if name not in heard and (labelled or name not in labels)
    ]


def _name(stream: Stream, own: str) -> str:
    return (own or f"task {stream.label}") if stream.label.isdigit() else stream.label or own


def _unanswered(name: str, said: str) -> Machine:
    """Without the node's name and task number, nodes that failed alike are one kind."""
    said = re.sub(r"^tasks? [\d,-]+: ", "", said.strip()[:200])
    return Machine(
        absent=f"the node gave no description of itself: {said if name.isdigit() else said.replace(name, 'it')}"
    )


def _from_stream(stream: Stream, reader: machine_file.MachineFileReader) -> list[FleetNode]:
    text = "\n".join(stream.lines)
    nodes = list(_json_nodes(stream, text, reader)) if "{" in text else []
    if "host" in text and _PROBE_TEXT.search(text):
        for index, data in probe_text.objects(stream):
            try:
                nodes.append(reader.node(data))
            except InputError as error:
                raise stream.error(error.cause, index) from None
    return nodes or smi.nodes(stream) or smi_csv.nodes(stream)


def _json_nodes(stream: Stream, text: str, reader: machine_file.MachineFileReader) -> Iterator[FleetNode]:
    """From documents one after another, with whatever a login script printed between them."""
    position = 0
    while found := _JSON_START.search(text, position):
        try:
            data, position = _DECODER.raw_decode(text, found.end())
            yield from _from_json(data, reader)
        except json.JSONDecodeError as error:
            raise stream.error(f"not valid JSON: {error.msg.removesuffix(' at').lower()}", error.lineno - 1) from None
        except (InputError, ValueError) as error:
            raise stream.error(str(error), text.count("\n", 0, found.end())) from None


def _from_json(data: Any, reader: machine_file.MachineFileReader) -> list[FleetNode]:
    if isinstance(data, list):
        return [node for item in data for node in _from_json(item, reader)]
    if not isinstance(data, dict):
        raise InputError(f"this JSON is not {_EXPECTED}")
    return kubernetes.nodes(data) if kubernetes.recognises(data) else [reader.node(data)]
