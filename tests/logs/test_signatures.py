"""What every row of data/signatures must satisfy."""

import io
import re

from envsolve.logs.facts import DERIVED
from envsolve.logs.page import LogPage
from envsolve.logs.sieve import sift
from envsolve.logs.signatures import RANKS, catalogue
from envsolve.logs.templates import letters
from envsolve.matrix.tables import table

KNOWN = catalogue()
MEANINGS = [meaning for each in KNOWN.signatures.values() for meaning in (each, *each.cases)]
MESSAGES = [template for each in KNOWN.signatures.values() for template in each.templates]
CLUES = [template for clue in KNOWN.clues for template in clue.templates]
SAMPLES = {
    "sm_hex": "806",
    "driver": "535.54",
    "archs": "sm_80 sm_86",
    "wanted": "8, 5, 0",
    "found": "8, 1, 1",
    "...": " so ",
}


def sample(template):
    return re.sub(r"\{([\w.]+)\}", lambda name: SAMPLES.get(name[1], "86"), template.text)


def test_every_signature_has_messages_a_rank_a_source_and_known_causes():
    for meaning in MEANINGS:
        assert KNOWN.signatures[meaning.id].templates, meaning.id
        assert meaning.rank in RANKS and meaning.source, meaning.id
        assert meaning.basis in ("measured", "documented", "inferred"), meaning.id
        assert set(meaning.causes) <= set(KNOWN.causes), meaning.id
        assert meaning.message or not meaning.causes, meaning.id
    assert {row["signature"] for row in table("cuda_errors")} <= set(KNOWN.signatures)


def test_no_two_signatures_claim_one_message():
    texts = [template.text for template in MESSAGES]
    assert sorted(texts) == sorted(set(texts))


def test_wording_and_conditions_name_only_facts_that_exist():
    names = {name for template in MESSAGES + CLUES for name in template.names}
    names |= {*DERIVED, "gpu", "owner", *(name for clue in KNOWN.clues for name in clue.sets)}
    texts = [text for each in MEANINGS for text in (each.message, each.help, each.package)]
    texts += [text for each in KNOWN.causes.values() for text in (each.says, each.check, each.help)]
    assert set(re.findall(r"\{(\w+)\}", " ".join(texts))) <= names
    assert {name for each in MEANINGS for name in each.when} <= names
    assert set(re.findall(r"@([\w-]+)", str([each.when for each in MEANINGS]))) == set(KNOWN.groups)


def test_templates_are_anchored_and_have_at_most_one_gap():
    for template in MESSAGES + CLUES:
        assert sum(name in ("...", "text") for name in template.names) <= 1, template.text
        assert max(len(re.sub("[^a-zA-Z]", "", phrase)) for phrase in template.phrases) >= 5, template.text


def test_every_template_matches_its_own_text():
    for template in MESSAGES + CLUES:
        assert list(LogPage([(1, sample(template).encode())]).find(template)), template.text


def test_every_message_survives_the_sieve_from_the_middle_of_a_large_log():
    filler = "- - -\n" * 400
    middle = "".join(f"{sample(template)}\n{filler}" for template in MESSAGES)
    log = filler * 60 + middle + filler * 60
    excerpt = sift(io.BytesIO(log.encode()), "log", MESSAGES, CLUES)
    kept = letters(b"\n".join(data for _, data in excerpt.pieces).decode())
    assert len(log) > 2**20 and excerpt.tallies
    assert [each.text for each in MESSAGES if max(map(letters, each.phrases), key=len) not in kept] == []
