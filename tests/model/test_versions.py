from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from envsolve.model.kernels import Arch, Group
from envsolve.model.versions import conda_allows, order, pip_allows

versions = st.lists(st.integers(0, 3), min_size=1, max_size=4).map(lambda parts: ".".join(map(str, parts)))
clauses = st.one_of(
    st.tuples(st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), versions).map("".join),
    st.tuples(st.sampled_from(["==", "!="]), versions, st.just(".*")).map("".join),
    st.tuples(st.sampled_from(["<", "<=", ">", ">="]), versions, st.just(".dev0")).map("".join),
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(clauses, min_size=1, max_size=3).map(",".join), versions, st.sampled_from(["", "+cu118", ".dev0"]))
def test_plain_versions_match_as_packaging_has_it(constraint, version, suffix):
    expected = SpecifierSet(constraint).contains(version + suffix, prereleases=True)
    assert pip_allows(constraint, version + suffix) == expected


def test_order():
    ranked = [
        "1.9.1",
        "1.10.0a1.dev1",
        "1.10.0a1",
        "1.10.0rc2",
        "1.10",
        "1.10.0.post1.dev1",
        "1.10.0.post1",
        "2.0.0",
        "1!0.1",
    ]
    assert all(order(older) < order(newer) for older, newer in pairwise(ranked))


@pytest.mark.parametrize(
    ("constraint", "version", "allowed"),
    [("1.7.*", "1.7.1", True), ("==1.7", "1.7.1", False), ("1.1.*", "1.10.0", False), ("1.7|>=2,<3", "2.4", True)],
)
def test_conda_constraints(constraint, version, allowed):
    assert conda_allows(constraint, version) == allowed


@pytest.mark.parametrize(
    ("sass", "ptx", "gpu", "fit"),
    [
        ("80", "", 89, "native"),
        ("86", "", 80, "none"),
        ("80", "", 87, "none"),
        ("90a", "90a", 100, "none"),
        ("100f", "", 103, "native"),
        ("100", "", 120, "none"),
        ("70", "70@8.2", 90, "jit"),
        ("70", "70@8.4", 90, "ptx-too-new"),
    ],
)
def test_what_a_driver_for_ptx_8_2_loads(sass, ptx, gpu, fit):
    assert Group.parse(sass, ptx).fit(Arch.of(gpu), "8.2") == fit
