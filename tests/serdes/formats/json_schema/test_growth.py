"""Patterns and wide unions, whose work could grow with the square of their size."""

from random import Random

import pytest

from tests.serdes.formats.json_schema.helpers import INT, TEXT, closed, record
from wiretag import DecodeError, EncodeError, JsonSchema, check
from wiretag.serdes.formats.json_schema import keyword_checks, match
from wiretag.serdes.formats.json_schema.branch_index import BranchIndex, Rivals
from wiretag.serdes.formats.json_schema.patterns import is_slow

SLOW, LONG = r"(?=.*\d)[a-z]", "a" * 100_000


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, LONG),
        ({"not": {"pattern": SLOW}}, LONG),
        ({"patternProperties": {SLOW: INT}}, {LONG: 1}),
    ],
    ids=["pattern", "not", "key"],
)
def test_a_slow_pattern_is_not_tried_on_a_long_text(stream, schema, value):
    pair = stream(record(x=schema))
    with pytest.raises(EncodeError, match=r"limits\.lookaround_characters"):
        pair.write({"x": value})
    with pytest.raises(DecodeError, match=r"limits\.lookaround_characters"):
        pair.read({"x": value})


def test_it_still_judges_short_text_and_leaves_other_text_alone(stream):
    pair = stream(record(code={"pattern": SLOW}, body={"pattern": r"^(?!\s*$).+"}))
    assert pair.read({"code": "a1", "body": LONG})["body"] == LONG
    for faulty in ({"code": "aa"}, {"body": " "}):
        with pytest.raises(DecodeError, match="must match the pattern"):
            pair.read(faulty)


def test_which_patterns_are_slow():
    slow = [SLOW, r"(?<!b)[a-z]+\d", r"^a|(?=.*\d)", r"^(?:(?=.*\d).)*$", r"^.*(?=.*\d)", r"(a+)\1"]
    quick = [r"[a-z]+\d", r"(?=\d)[a-z]", r"^(?=.*\d)(?=.*[a-z]).{8,}$", r"[(?=]+", r"^((?!ab).)*$"]
    assert list(filter(is_slow, slow + quick)) == slow


def union(count, tagged, **more):
    def branch(n):
        if tagged:
            return closed("kind", kind={"const": f"k{n}"}, id=INT, **more)
        return closed(f"f{n}", id=INT, **{f"f{n}": INT}, **more)

    return {"title": "Event", "oneOf": [branch(n) for n in range(count)]}


@pytest.mark.parametrize("tagged", [True, False])
def test_each_branch_of_a_wide_union_is_compared_with_few_others(stream, tagged, monkeypatch):
    def counted(function):
        return lambda *given, **named: calls.append(function) or function(*given, **named)

    calls = []
    monkeypatch.setattr(match, "_likeness", counted(match._likeness))
    monkeypatch.setattr(keyword_checks, "_never_fits", counted(keyword_checks._never_fits))
    value = {"kind": "k199"} if tagged else {"f199": 1}
    pair = stream(union(200, tagged, note=TEXT), union(200, tagged))
    assert pair.read(value | {"note": "new"}) == value
    assert check(pair.writer, pair.reader).compatible
    assert 200 < len(calls) < 30 * 200


def random_branches(random):
    def branch():
        fields = dict.fromkeys(random.sample("abcdef", random.randint(0, 3)), INT)
        if random.random() < 0.6:
            fields["kind"] = {"enum": random.sample(["x", "y", "z", 1], random.randint(1, 2))}
        required = [name for name in fields if random.random() < 0.6]
        title = {"title": random.choice("PQR")} if random.random() < 0.3 else {}
        return random.choice([record, closed])(*required, **fields) | title

    return JsonSchema({"oneOf": [branch() for _ in range(8)]})._root.cases


def test_the_indexes_find_what_comparing_every_pair_would():
    random = Random(0)
    for _ in range(100):
        written, read = random_branches(random), random_branches(random)
        index = BranchIndex(read, "object")
        [(branches, _)] = read[0].one_ofs
        rivals = Rivals([read[0].model.node([each]) for each in branches])
        for case in written:

            def likeness(other, case=case):
                return match._likeness("object", case, other)

            assert index.nearest(case, likeness) is max(read, key=likeness)
            for place in set(range(8)).difference(rivals.within_reach(case)):
                assert keyword_checks._never_fits(case, rivals.branches[place], "object")
