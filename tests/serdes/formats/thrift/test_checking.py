"""Each verdict is held to what really happens when events are written and read."""

import json
import re
from collections import Counter

import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.thrift.apache import FACTORIES, Apache, comparable
from tests.serdes.formats.thrift.generate import Generator, schema
from tests.serdes.formats.thrift.helpers import struct
from wiretag import DecodeError, IncompatibleSchema, Registry, Thrift, check
from wiretag.serdes.formats.thrift.model import UnknownNumber

TYPES = """
enum A { X = 1 }
enum AB { X = 1, Y = 2 }
enum BA { X = 2, Y = 1 }
enum Renamed { Z = 1 }
union One { 1: i32 a }
union Two { 1: i32 a, 2: i32 b }
struct Both { 1: i32 a, 2: i32 b }
"""
FAILS, MISREADS = True, False
FACTORY = FACTORIES["compact"][1]


def nested(fields):
    line = f"struct Line {{ 10: required i32 n, 11: i32 spare, {fields} }}"
    return struct("1: list<map<string, Line>> lines, 2: i32 other", TYPES + line)


@pytest.mark.parametrize(
    ("old", "new", "rule", "path", "outcome"),
    [
        ("1: i32 x", "1: string x", "type-changed", "x", MISREADS),
        ("1: i32 x", "1: i64 x", "type-changed", "x", MISREADS),
        ("1: i32 x", "1: list<i32> x", "type-changed", "x", MISREADS),
        ("1: required i32 x", "1: required i64 x", "type-changed", "x", FAILS),
        ("1: set<i32> x", "1: set<string> x", "type-changed", "x[]", FAILS),
        ("1: map<i32, i8> x", "1: map<One, i8> x", "type-changed", "x[].key", FAILS),
        ("1: Both x", "1: Two x", "type-changed", "x", FAILS),
        ("1: i64 x", "1: i32 x", "number-narrowed", "x", MISREADS),
        ("", "1: required i32 x", "required-missing", "x", FAILS),
        ("1: i32 x = 1", "1: required i32 x = 1", "required-missing", "x", FAILS),
        ("1: i32 x", "2: i32 x", "tag-changed", "x", MISREADS),
        ("1: required AB x", "1: required A x", "symbol-missing", "x", FAILS),
        ("1: AB x", "1: A x", "symbol-unknown", "x", MISREADS),
        ("1: i32 x", "1: A x", "symbol-unknown", "x", MISREADS),
        ("1: A x", "1: BA x", "symbol-renumbered", "x", MISREADS),
        ("1: A x = X", "1: Renamed x = Z", "symbol-renamed", "x", MISREADS),
        ("1: Two x", "1: One x", "member-unseen", "x.b", MISREADS),
        ("1: i32 x = 1", "1: i32 x = 2", "default-differs", "x", MISREADS),
        ("1: binary x", "1: string x", "may-not-fit", "x", FAILS),
    ],
)
def test_each_rule_has_a_path_and_a_small_example(old, new, rule, path, outcome):
    [finding] = check(nested(new), nested(old), level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == (rule, f"lines[][].{path}")
    example = finding.example
    [[written]] = [each.values() for each in example.written["lines"]]
    assert set(written) <= {"n", "x"}
    if outcome is FAILS:
        assert example.error.startswith("lines[0][")
        assert "].x" in example.error
    else:
        [[read]] = [each.values() for each in example.read["lines"]]
        assert (read["n"], read["x"] == written["x"]) == (written["n"], False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1: i32 x", ""),
        ("1: i32 x", "1: i32 renamed"),
        ("1: required i32 x", "1: i32 x"),
        ("1: i32 x", "1: i32 x = 1"),
        ("1: string x", "1: binary x"),
        ("1: A x", "1: i32 x"),
        ("1: One x", "1: Both x"),
    ],
)
def test_a_change_that_every_reader_takes_has_no_finding(old, new):
    assert check(nested(new), nested(old), level="BACKWARD").findings == ()


def test_another_protocol_is_compatible_and_another_name_is_not():
    assert check(struct("1: i32 x", protocol="binary"), struct("1: i32 x")).findings == ()
    finding = check(Thrift("struct Refund {}"), Thrift("struct Order {}")).findings[0]
    assert finding.rule.id == "name-changed"
    assert "struct Order cannot be read as struct Refund" in finding.example.error


def test_the_versions_between_tell_a_reused_number_from_a_rename():
    first, last = nested("1: string note"), nested("1: string coupon")
    assert check(last, [first, first]).compatible
    findings = check(last, [first, nested("")]).findings
    assert [(each.rule.id, each.path, each.against) for each in findings] == [
        ("tag-reused", "lines[][].coupon", 0),
        ("tag-reused", "lines[][].note", 0),
    ]
    example = findings[0].example
    [[written], [read]] = [each["lines"][0].values() for each in (example.written, example.read)]
    assert read["coupon"] == written["note"]

    enums = [struct("1: E e", f"enum E {{ A = 1 {more} }}") for more in ("B = 2", "", "C = 2")]
    assert {each.rule.id for each in check(enums[2], enums[:2]).findings} >= {"tag-reused"}


def test_the_embedded_registry_enforces_the_rules():
    registry = Registry("memory://")
    registry.register("s", struct("1: i32 a"))
    registry.register("s", struct("1: i32 a, 2: i32 b"))
    with pytest.raises(IncompatibleSchema, match="required-missing at c hurts new readers"):
        registry.register("s", struct("1: i32 a, 3: required i32 c"))


def changes(count):
    for seed in range(count):
        generator = Generator(seed)
        old = generator.root()
        roots = old, generator.next_version(old)
        versions = [(root, schema(root)) for root in roots]
        for (written, writer), (read, reader) in versions, versions[::-1]:
            report = check(reader, writer, level="BACKWARD")
            yield written, read, Stream(writer, reader), report, generator


def test_compatible_versions_read_as_in_apaches_library_and_each_example_goes_wrong():
    tally = Counter()
    for written, read, stream, report, generator in changes(250):
        apache, rules = Apache(read), {each.rule.id for each in report.findings}
        if report.compatible and "may-not-fit" not in rules:
            tally["compatible"] += 1
            for _ in range(4):
                # With the writer's defaults written out, since Apache's reader cannot know them.
                as_written = stream.writer.resolve(stream.writer).reader
                body = stream.write(as_written.decode(stream.write(generator.value(written))))
                theirs = apache.read(body, FACTORY)
                assert comparable(read, stream.read(body)) == comparable(read, theirs)
        for finding in report.findings:
            if (example := finding.example) is None:
                assert len(report.findings) > 1  # Another makes all such events fail.
                continue
            tally[finding.rule.id] += 1
            json.dumps(
                [stream.writer.to_json(example.written), stream.reader.to_json(example.read)]
            )
            assert goes_wrong(finding, stream, written, read, apache), finding
    assert len(tally) == 12
    assert min(tally.values()) >= 5, tally


def goes_wrong(finding, stream, written, read, apache):
    """Judged by readers other than the one that found the example."""
    body = stream.write(finding.example.written)
    try:
        ours = stream.read(body)
        theirs = apache.read(body, FACTORY)
    except (DecodeError, TypeError):
        return True
    if finding.rule.id in ("type-changed", "number-narrowed"):
        return comparable(read, ours) != comparable(read, theirs)
    if finding.rule.id in ("symbol-missing", "symbol-unknown"):
        return has_unknown_number(ours)
    as_written = stream.writer.resolve(stream.writer).reader.decode(body)
    if finding.rule.id == "default-differs":  # wiretag gives the writer's; others cannot know it.
        return comparable(read, ours) != comparable(read, theirs)
    got, given = ends(finding.path, (read, ours), (written, as_written))
    return finding.example.error is None and got != given


def has_unknown_number(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | set):
        return any(map(has_unknown_number, value))
    return isinstance(value, UnknownNumber)


def ends(path, *sides):
    """Each side is a type and a value, the reader's first. Each container has one item."""
    *steps, last = re.findall(r"\[\w*\](?:\.key|\.value)?|\w+", path)
    for step in steps:
        numbers = [each.id for each in sides[0][0].fields if each.name == step]
        sides = [inside(kind, value, step, *numbers) for kind, value in sides]
    if last[0] == "[":
        return [inside(kind, value, last)[1] for kind, value in sides]
    return [value.get(last, "absent") for _, value in sides]


def inside(kind, value, step, number=None):
    if kind.fields:
        [field] = [each for each in kind.fields if each.id == number]
        return field.type, value[field.name]
    if kind.kind != "map":
        return kind.parts[0], next(iter(value))
    [pair] = value.items() if isinstance(value, dict) else [each.values() for each in value]
    return list(zip(kind.parts, pair, strict=True))["key" not in step]
