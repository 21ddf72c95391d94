"""Each file's verdict on each kind of machine, and the tables that show them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from envsolve.model.findings import Verdict
from envsolve.model.machine import Machine
from envsolve.report.outline import Table
from envsolve.report.style import count, listed

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "undecided", "pass")
_MOST_COLUMNS = 5


class FileVerdict(NamedTuple):
    file: str
    machine: Machine
    verdict: Verdict
    codes: tuple[str, ...]
    """Those that keep it from passing, likeliest cause first."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index, default="pass")


def by_file(verdicts: Iterable[FileVerdict]) -> dict[str, list[FileVerdict]]:
    files: dict[str, list[FileVerdict]] = {}
    for each in verdicts:
        files.setdefault(each.file, []).append(each)
    return files


def file_tally(verdicts: Iterable[FileVerdict]) -> str:
    """`3 fail, 37 pass`."""
    counts = Counter(worst(each.verdict for each in own) for own in by_file(verdicts).values())
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in _WORST_FIRST if counts[verdict])


def tables(verdicts: Sequence[FileVerdict], machines: Sequence[Machine], every_file: bool) -> list[Table]:
    """Files against kinds of machine. The kinds get a table of their own when that says more."""
    several_files = len(by_file(verdicts)) > 1
    as_columns = several_files and 1 < len(machines) <= _MOST_COLUMNS
    has_nodes = any(machine.nodes for machine in machines)
    found = [_machine_table(verdicts, machines)] if len(machines) > 1 and (has_nodes or not as_columns) else []
    if several_files:
        found.append(file_table(verdicts, machines, every_file))
    return [table for table in found if table.rows]


def _machine_table(verdicts: Sequence[FileVerdict], machines: Sequence[Machine]) -> Table:
    has_nodes = any(machine.nodes for machine in machines)
    mixed = len({machine.platform for machine in machines}) > 1
    by_machine: dict[str, list[FileVerdict]] = {}
    for each in verdicts:
        by_machine.setdefault(str(each.machine), []).append(each)
    rows = []
    for machine in machines:
        own = by_machine.get(str(machine), [])
        name = str(machine) + f", {machine.platform}" * (mixed and machine.platform not in machine.detail)
        nodes = [str(len(machine.nodes) or 1)] * has_nodes
        failures = _codes(each for each in own if each.verdict == "fail")
        rows.append((worst(each.verdict for each in own), name, *nodes, ", ".join(failures)))
    return Table(("verdict", "machine", *["nodes"] * has_nodes, "errors"), rows)


def file_table(verdicts: Sequence[FileVerdict], machines: Sequence[Machine], every_file: bool = False) -> Table:
    """A row for each file that does not pass, with a column for each kind of machine when they are few."""
    as_columns = 1 < len(machines) <= _MOST_COLUMNS
    rows = []
    for file, own in by_file(verdicts).items():
        verdict = worst(each.verdict for each in own)
        if verdict != "pass" or every_file:
            rows.append((verdict, file, *(_cells(own, machines) if as_columns else [_causes(own)])))
    rows.sort(key=lambda row: _WORST_FIRST.index(row[0]))
    return Table(("verdict", "file", *(map(_short_name, machines) if as_columns else ["causes"])), rows)


def _cells(own: Sequence[FileVerdict], machines: Sequence[Machine]) -> list[str]:
    """`-` stands where a file's configuration does not name the machine."""
    cells = {str(each.machine): _first_and_count(each.codes) if each.codes else "ok" for each in own}
    return [cells.get(str(machine), "-") for machine in machines]


def _first_and_count(codes: Sequence[str]) -> str:
    return codes[0] + f" +{len(codes) - 1}" * (len(codes) > 1)


def _causes(own: Sequence[FileVerdict]) -> str:
    affected = sum(each.verdict != "pass" for each in own)
    where = f" (on {affected} of {count(len(own), 'kind')} of machine)" if affected and len(own) > 1 else ""
    return listed(_codes(own), most=3) + where


def _codes(verdicts: Iterable[FileVerdict]) -> list[str]:
    return list(dict.fromkeys(code for each in verdicts for code in each.codes))


def _short_name(machine: Machine) -> str:
    """As `--gpu` takes it: `RTX 5090@575`."""
    names = dict.fromkeys(re.sub(r"\b(?:NVIDIA|GeForce|Tesla) ", "", gpu.name) for gpu in machine.gpus)
    name = ("+".join(names) or "no GPU") + (f"@{machine.driver}" if machine.driver else "")
    return f"{name} {machine.detail}".rstrip()
