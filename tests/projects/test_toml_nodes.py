import pytest

from envsolve.formats.syntax.toml_nodes import load, parse
from envsolve.model.errors import InputError
from envsolve.model.text import Document

AWKWARD = """\
# [not.a.table]
a."b.c".'d' = "x # y"  # z
"\\u0065" = '''it''s
[still]''''
when = 1979-05-27 07:32:00Z
[[t]]
n = [ 1, # one
  [2.5e3, -inf], { k.l = \"\"\"q\\"\"\"\"\" },
]
[other]
[[t]]
[t.sub]
on = true
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_value_is_where_its_node_says(newline):
    text = AWKWARD.replace("\n", newline)
    root = parse(Document("a.toml", text))
    values = [node for node in root.walk() if node.form in ("scalar", "array", "inline")]
    assert len(values) == 11
    for node in values:
        assert load(f"v = {text[node.start : node.end]}", "")["v"] == node.value
    assert root["a"]["b.c"]["d"].text == "x # y"
    assert root["t"][1]["sub"]["on"].path == ("t", 1, "sub", "on")
    assert not root["t"][5]["nothing"]


def test_no_break_spaces_are_spaces():
    assert parse(Document("a.toml", "a\xa0=\xa01")).value == {"a": 1}


def test_inline_tables_may_span_lines():
    root = parse(Document("a.toml", 'torch = {\n  version = "2", # why\n  extras = [\n"a"],\n}\nb = 1\n'))
    assert root.value == {"torch": {"version": "2", "extras": ["a"]}, "b": 1}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('a = 1\nb = "open\n', 2, "not valid TOML"),
        ("a = 1\n\na = 2\n", 3, "cannot overwrite"),
        ("a = [\n1,\n", 2, "not valid TOML"),
        ("a = {\nb = 1,\n}\nc = ?\n", 4, "invalid value"),
        ("a = 1\nb = " + "[" * 100_000, 2, "nested more than"),
        ("a = 1\nb = " + "{a=" * 100_000, 2, "nested more than"),
        ("a = 1\nb = " + "[" * 100 + "]" * 100, 2, "nested more than"),
        ("a = 1\n" + "b." * 100_000 + "b = 1", 2, "nested more than"),
        ("a = 1\n[" + '"b".' * 100_000 + "b]", 2, "nested more than"),
        ("a = 1\nb = " + ("{" + "a." * 60 + "a=") * 60 + "1" + "}" * 60, 2, "nested more than"),
        ("a = [" + "1," * 1_000_000, None, "over the limit"),
        ("a = " + "1" * 10_000, 1, "not valid TOML"),
    ],
    ids=range(12),
)
def test_bad_input_gets_one_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        parse(Document("a.toml", text))
    assert raised.value.line == line
    assert "\n" not in str(raised.value)
