"""Each verdict is held to what really happens when events are written and read."""

import pickle
from collections import Counter
from decimal import Decimal

import pytest

from tests.serdes.formats.avro.generate import Generator
from tests.serdes.formats.avro.helpers import (
    DATE,
    MICROS,
    MILLIS,
    UUID_TEXT,
    Stream,
    array,
    decimal,
    enum,
    field,
    fixed,
    mapping,
    record,
)
from wiretag import Avro, DecodeError, check

RENAMED = record("In", b=field("int", default=0, aliases=["a"]))
CHANGES = [
    ("type-changed", "", "int", "string"),
    ("name-changed", "", record("A"), record("B")),
    ("size-changed", "", fixed(1), fixed(2)),
    ("number-narrowed", "", "long", "int"),
    ("number-narrowed", "", decimal(5), decimal(3)),
    ("scale-changed", "", decimal(5, 2), decimal(6, 3)),
    ("unit-changed", "", MILLIS, MICROS),
    ("branch-missing", "", ["null", "int", "string"], ["null", "int"]),
    ("branch-missing", "", ["null", "int"], ["int"]),
    ("symbol-missing", "", enum("A", "B"), enum("A")),
    ("default-missing", ".a", record("In"), record("In", a="int")),
    ("rename-unseen", ".a", RENAMED, record("In", a=field("int", default=0))),
    ("rename-unseen", ".a", RENAMED, record("In", a="int")),
    ("may-not-fit", "", "long", "double"),
    ("may-not-fit", "", "bytes", "string"),
    ("may-not-fit", "", "string", UUID_TEXT),
    ("may-not-fit", "", "int", DATE),
]


def nested(kind):
    inner = record("Line", n="int", x=kind, spare=field("int", default=0))
    return Avro(record(lines=["null", array(mapping(["int", inner]))]))


@pytest.mark.parametrize(("rule", "within", "old", "new"), CHANGES)
def test_each_rule_has_a_path_and_a_small_example(rule, within, old, new):
    writer, reader = nested(old), nested(new)
    [finding] = check(reader, writer, level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == (rule, f"lines[][].x{within}")
    example = finding.example
    [[(_, line)]] = [each.values() for each in example.written["lines"]]
    assert set(line) == {"n", "x"}
    assert writer.writer().encode(writer.from_json(writer.to_json(example.written)))
    if example.error:
        assert example.error.startswith(finding.path)
    else:
        assert example.read != Stream(writer, reader.text).carry(example.written)


def test_a_changed_scale_shows_the_wrong_amount():
    old, new = (Avro(record(price=decimal(5, scale))) for scale in (2, 3))
    example = check(new, old).findings[0].example
    assert (example.written["price"], example.read["price"]) == (
        Decimal("999.99"),
        Decimal("99.999"),
    )


@pytest.mark.parametrize("level", ["FULL", "BACKWARD", "FORWARD", "NONE"])
@pytest.mark.parametrize(
    ("old", "new", "order"),
    [
        (record(), record(a=field("int", default=0)), "any"),
        (record(a="int"), record(a="long"), "consumers first"),
        (record(), record(a="int"), "producers first"),
        (record(a="int"), record(a="string"), "none"),
    ],
)
def test_the_deploy_order_does_not_depend_on_the_level(old, new, order, level):
    assert check(Avro(new), Avro(old), level=level).deploy_order == order


def test_any_new_version_of_a_key_gets_a_warning():
    old, new = Avro(record(a="int")), Avro(record(a="int") | {"doc": "a key"})
    report = check(new, old, key=True)
    assert [each.rule.id for each in report.findings] == ["key-changed"]
    assert report.compatible
    assert check(old, old, key=True).findings == check(new, old).findings == ()


def test_findings_can_be_sent_to_another_process():
    findings = check(Avro("int"), Avro("string")).findings
    assert pickle.loads(pickle.dumps(findings)) == findings


def changes(count):
    for seed in range(count):
        generator = Generator(seed)
        old = generator.schema()
        roots = old, generator.evolved(old)
        for written, read in roots, roots[::-1]:
            stream = Stream(generator.text(written), generator.text(read))
            report = check(stream.reader, stream.writer, level="BACKWARD")
            yield stream, report, [generator.value(written) for _ in range(4)]


def test_compatible_versions_read_and_each_example_goes_wrong(avro_java):
    tally, shown = Counter(), []
    for stream, report, values in changes(150):
        if not report.findings:
            tally["compatible"] += 1
            for value in values:
                stream.carry(value)  # Other tests hold the values to Java's and fastavro's.
        for finding in report.findings:
            body = stream.write(finding.example.written)
            shown.append((stream, finding, body))
    by_java = avro_java.rewrite([(s.writer.text, s.reader.text, body) for s, _, body in shown])
    for (stream, finding, body), java in zip(shown, by_java, strict=True):
        try:
            right = stream.reader.writer().encode(stream.read(body))
        except DecodeError:
            tally["fails"] += 1
        else:
            assert java.error or java.body != right, finding
            tally["fails or is misread in Java"] += 1
    assert min(tally.values()) > 10
    assert len(tally) == 3
