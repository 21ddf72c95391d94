"""What is promised for ever. Lines may be added here; none may change or go."""

import inspect
import json
import re
import typing
from pathlib import Path

import pytest

import envsolve
from envsolve import api
from envsolve.matrix.tables import DATA

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
SIGNATURES = {
    "audit": "(*paths, env='', fail_on=None, solve=False, **options)",
    "fix": "(path='.', *, write=False, output='', offline=False, verify=False, require_proof=False, "
    "strategy='minimal', keep=(), lock='', **options)",
    "verify": "(spec='', *, env='', create=False, full=False, timeout=None, **options)",
    "explain": "(log='', *, text='', spec=(), env='', **options)",
    "probe": "(*, launcher='')",
    "create": "(path='.', *, prefix, imports=(), build_all=False, write=False, output='', offline=False, "
    "strategy='minimal', keep=(), lock='', **options)",
}
ADDED = {"audit": "baseline"}
OPTIONS = """gpu driver platform python_version machine this_image launcher build_args stage context installer ignore
    glibc recipe matrix solver source wheelhouse as_of"""
ATTRIBUTES = {
    "Audit": "verdict findings machines files unreadable matrix_date to_json",
    "Fix": "status findings machines path proof proof_note unproved changes diff blockers written backups next_step "
    "checks to_json",
    "Verification": "verdict findings machines checks python to_json",
    "Creation": "status findings machines proof prefix python path stack date date_reason chang"
    "es diff checks blockers notes skipped activate locks written to_json",
    "Finding": "code severity message help symptom package file line variant machine evidence",
    "Machine": "gpus driver platform glibc origin nodes fault absent",
}
JSON_KEYS = {
    "audit": "schema verdict findings targets files unreadable matrix",
    "page": "schema verdict findings code text",
    "fix": "schema status path proof proof_note unproved changes blockers written backups next_step checks findings "
    "targets",
    "verify": "schema verdict checks python findings targets",
    "inspect": "schema verdict subject libraries findings targets",
    "finding": "code severity package message help symptom file line column variant machine evidence",
    "target": "machine platform origin",
    "check": "name device status seconds detail",
}


def test_names():
    assert sorted(envsolve.__all__) == sorted([*SIGNATURES, *ATTRIBUTES, "InputError"]) == sorted(api.__all__)
    assert all(callable(getattr(envsolve, name)) for name in envsolve.__all__)
    assert not hasattr(envsolve, "Setting")


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    parameters = inspect.signature(getattr(envsolve, name)).parameters
    first = [parameter for parameter in parameters.values() if parameter.name != ADDED.get(name)]
    bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in first])
    assert str(bare) == SIGNATURES[name]
    [row] = re.findall(rf"(?m)^\| `{name}\(.*", PAGE)
    assert all(parameter in row for parameter in parameters if parameter != "options")


def test_shared_options():
    assert set(typing.get_type_hints(api.SolverOptions)) == set(OPTIONS.split())
    assert all(f"`{option}`" in PAGE for option in OPTIONS.split())


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes(name):
    kind, promised = getattr(envsolve, name), ATTRIBUTES[name].split()
    public = {attribute for attribute in (*dir(kind), *kind.__dataclass_fields__) if not attribute.startswith("_")}
    assert public >= set(promised) if name in ("Finding", "Machine") else public == set(promised)
    assert f"| `{name}` | {', '.join(f'`{attribute}`' for attribute in promised)} |" in PAGE


def test_json_keys():
    """tests/report checks real output against this schema."""
    kinds = json.loads(Path(DATA, "schemas", "report.schema.json").read_text())["$defs"]
    for name, keys in JSON_KEYS.items():
        assert set(kinds[name]["required"]) >= set(keys.split())
    assert kinds["fix"]["properties"]["changes"]["items"]["required"] == ["file", "line", "before", "after", "reason"]
    assert kinds["finding"]["properties"]["evidence"]["items"]["required"] == ["claim", "basis", "source"]
