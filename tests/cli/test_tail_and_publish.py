import json
import signal
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from random import Random

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from tests.cli.command import from_lines, record, refuse, run, start, succeed, to_lines
from tests.cli.streams import Raw
from tests.serdes.versions import ASN1, version
from wiretag import Avro, Deserializer, JsonSchema, MessagePack, Protobuf, Serializer, Thrift

PAID, CANCELLED = (
    {"type": "record", "name": name, "fields": [{"name": "n", "type": "long"}]}
    for name in ("Paid", "Cancelled")
)
AVRO_FIELDS = {
    "big": "long",
    "raw": ["null", "bytes", "string"],
    "ratio": "double",
    "total": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
    "at": {"type": "long", "logicalType": "timestamp-micros"},
    "fate": [PAID, CANCELLED],
}
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
    message A { uint64 big = 1; bytes raw = 2; google.protobuf.Timestamp at = 3; }
    message B { map<int64, double> ratios = 1; oneof fate { string paid = 2; bytes lost = 3; } }"""
IDL = "struct T { 1: required i64 big, 2: optional binary raw, 3: map<i32, double> ratios }"
DOCUMENT = {
    "type": "object",
    "properties": {
        "big": {"type": "integer"},
        "ratio": {"type": "number"},
        "raw": {"type": "string", "contentEncoding": "base64"},
    },
    "required": ["big", "ratio", "raw"],
}


@pytest.fixture
def order(tmp_path):
    return record(tmp_path / "order.avsc", id="long")


def orders(registry, schema, numbers):
    serialize = Serializer(registry, Avro.load(schema))
    return [Raw(serialize({"id": n})) for n in numbers]


def test_an_id_in_a_header_stays_there(broker, registry, tmp_path):
    (tmp_path / "a.proto").write_text(PROTO)
    source, target, schema = broker.create(), broker.create(), f"{tmp_path / 'a.proto'}:B"
    lines = to_lines([{"paid": "yes"}, {}])
    succeed("publish", source, "--id-in-header", "--schema", schema, *broker.options, stdin=lines)
    envelopes = succeed("tail", source, "--envelope", *broker.whole).stdout
    assert [each["value"]["paid"] for each in from_lines(envelopes)] == ["yes", None]
    succeed("publish", target, "--envelope", *broker.options, stdin=envelopes)
    assert (copies := broker.take(target)) == broker.take(source)
    assert [each.value or b"" for each in copies] == [b"\x12\x03yes", b""]


def test_envelopes_carry_every_format_byte_for_byte(broker, registry, tmp_path):
    schemas = [
        Avro.load(record(tmp_path / "a.avsc", **AVRO_FIELDS)),
        Avro([PAID, CANCELLED]),
        *(Protobuf(PROTO, name) for name in "AB"),
        *(Thrift(IDL, protocol=protocol) for protocol in ("compact", "binary")),
        JsonSchema(DOCUMENT),
        MessagePack(DOCUMENT),
        *(version(form, 2) for form in ("csv", "xml", *ASN1)),
    ]
    random, headers = Random(7), (("trace", b"\xff\x00"), ("empty", None))
    writers = [
        (Serializer(registry, each, subject=f"s{n}"), each) for n, each in enumerate(schemas)
    ]
    messages = [
        Raw(serialize(schema.sample(random)), f"é{n}".encode(), headers)
        for n in range(20)
        for serialize, schema in writers
    ]
    null = b"\0" + registry.register("maybe", Avro(["null", "int"])).to_bytes(4) + b"\0"
    messages += [Raw(None, b"gone"), Raw(null)]
    source, target = broker.create(), broker.create()
    broker.put(source, messages)
    lines = succeed("tail", source, "--envelope", *broker.whole).stdout
    succeed("publish", target, "--envelope", *broker.options, stdin=lines)
    assert (copies := broker.take(target)) == broker.take(source)
    # RabbitMQ sorts a message's headers.
    assert [(*m[:2], dict(m.headers)) for m in copies] == [
        (*m[:2], dict(m.headers)) for m in messages
    ]


def test_values_mixed_versions_damage_and_the_summary(broker, registry, tmp_path, order):
    newer = json.loads(order.read_text())
    newer["fields"].append({"name": "note", "type": "string", "default": ""})
    (v2 := tmp_path / "v2.avsc").write_text(json.dumps(newer))
    name, subject = broker.create(), ("--subject", "Order")
    lines = '\ufeff{"id": 1}\r\n\r\n{"id": 2}\r\nnull'
    succeed("publish", name, "--schema", order, *subject, *broker.options, stdin=lines)
    broker.put(name, [Raw(b"\0\0\0\0\x07"), Raw(orders(registry, order, [3])[0].value + b"!")])
    registry.register("Order", Avro.load(v2))
    line = '{"id": 4, "note": "n"}'
    succeed("publish", name, *subject, "--key-field", "id", *broker.options, stdin=line)

    done = run("tail", name, *broker.whole)
    assert done.returncode == 1
    assert from_lines(done.stdout) == [{"id": 1}, {"id": 2}, None, {"id": 4, "note": "n"}]
    assert done.stderr.count("cannot read the message at ") == 2
    assert "byte 6: 1 bytes are left" in done.stderr
    assert "several schemas" in done.stderr

    lines = run("tail", name, "--schema", order, "--envelope", *broker.whole).stdout
    *_, damaged, last = from_lines(lines)
    assert (last["key"], last["value"], "schema_id" in last) == ("4", {"id": 4}, False)
    assert (damaged.keys() >= {"error", "raw"}, "value" in damaged) == (True, False)
    publish = "publish", name, "--envelope", *subject, *broker.options
    assert "line 4: this message was unreadable" in refuse(*publish, stdin=lines)

    first, second = ({"schema_id": v.id, "version": v.number} for v in registry.history("Order"))
    about = {"type": "Order", "subject": "Order"}
    assert from_lines(run("tail", name, "--summary", *broker.whole).stdout) == [
        {"messages": 2} | about | first,
        {"tombstones": 1},
        {"messages": 1} | about | second,
        {"unreadable": 1, "schema_id": "unknown"},
        {"unreadable": 1, "schema_id": first["schema_id"]},
    ]


def test_a_bad_line_stops_everything(broker, registry, order):
    registry.register("other", other := Avro("int"))
    name, good = broker.create(), to_lines({"value": {"id": n}} for n in range(2500))
    publish = "publish", name, "--envelope", *broker.options
    for line, complaint in [
        ('{"value": {"id": 1.5}}', "line 2501: id: "),
        ('{"value": {"id": 1, "id": 2}}', "line 2501: the key 'id' appears twice"),
        (json.dumps({"value": {"id": 1}, "key": "k" * 1_000_000}), "line 2501: "),
    ]:
        assert complaint in refuse(*publish, "--schema", order, stdin=good + line)
    assert "2,500" in succeed(*publish, "--schema", order, "--dry-run", stdin=good).stderr
    assert "absent" in refuse("publish", "absent", *publish[2:], "--schema", order, stdin=good)
    assert (broker.take(name), registry.subjects()) == ([], ["other"])

    registry.register("Order", Avro.load(order))
    stray = to_lines([{"value": 1, "schema_id": registry.lookup("other", other).id}])
    assert "line 1: subject 'Order' refuses" in refuse(*publish, "--subject", "Order", stdin=stray)


def test_kafka_keys_partitions_and_ids_in_headers(on_kafka, registry, order, tmp_path):
    name, [plain] = on_kafka.create(partitions=3), orders(registry, order, [5])
    key = Serializer(registry, Avro.load(record(tmp_path / "key.avsc", "Key", n="int")))({"n": -1})
    headers = ("twice", b"1"), ("twice", b"2")
    body, headers = plain.value[5:], (*headers, ("__value_schema_id", plain.value[:5]))
    on_kafka.put(name, [Raw(body, key, headers)], 2)
    lines = succeed("tail", name, "--envelope", "--decode-keys", *on_kafka.whole).stdout
    assert from_lines(lines)[0]["key"]["value"] == {"n": -1}
    binary = from_lines(lines)[0] | {"key": {"base64": "/w=="}}
    succeed("publish", name, "--envelope", *on_kafka.options, stdin=lines + json.dumps(binary))
    new_key = binary | {"key": {"value": {"n": -1}}}
    own = "--envelope", "--key-schema", tmp_path / "key.avsc"
    succeed("publish", name, *own, *on_kafka.options, stdin=json.dumps(new_key))
    assert on_kafka.take(name, 2)[1:] == [Raw(body, k, headers) for k in (key, b"\xff", key)]
    assert registry.version(f"{name}-key").schema.name == "Key"
    cut = json.dumps(binary | {"headers": {"a\0b": "c"}})
    assert "NUL" in refuse("publish", name, "--envelope", *on_kafka.options, stdin=cut)


def test_kafka_bounds_and_no_traces(on_kafka, registry, order):
    name, admin = on_kafka.create(), AdminClient(on_kafka.config)
    producer = Producer(on_kafka.config | {"transactional.id": name})
    producer.init_transactions(60)
    for numbers, end in ([1, 2, 3], "commit"), ([0], "abort"):
        producer.begin_transaction()
        for message in orders(registry, order, numbers):
            producer.produce(name, message.value)
        producer.flush(60)
        getattr(producer, f"{end}_transaction")(60)
    on_kafka.put(other := on_kafka.create(), orders(registry, order, range(5)))

    def ids(*arguments):
        done = succeed("tail", *arguments, "-X", f"group.id={name}", *on_kafka.options)
        return [each["id"] for each in from_lines(done.stdout)]

    assert ids(name, "--stop-at-end") == [1, 2, 3]
    assert ids(other, "--last", 2, "--stop-at-end") == [3, 4]
    assert ids(other, "--from-beginning", "--count", 2) == [0, 1]
    creating = "-X", "allow.auto.create.topics=true"
    assert "Unknown topic" in refuse("tail", f"{name}-typo", *creating, *on_kafka.options)
    assert f"{name}-typo" not in admin.list_topics(timeout=30).topics
    groups = [each.group_id for each in admin.list_consumer_groups().result().valid]
    assert not [each for each in groups if each == name or "wiretag-tail" in each]


def test_following_until_ctrl_c_or_a_closed_pipe(broker, registry, order):
    name, messages = broker.create(), orders(registry, order, range(3))
    broker.put(name, messages[:1])
    tail = "tail", name, *broker.following
    with start(*tail) as stopped, start(*tail) as piped:
        assert "Following" in stopped.stderr.readline()
        assert "Following" in piped.stderr.readline()
        piped.stdout.close()
        broker.put(name, messages[1:])
        assert [json.loads(stopped.stdout.readline()) for _ in range(2)] == [{"id": 1}, {"id": 2}]
        stopped.send_signal(signal.SIGINT)
        assert (stopped.communicate(), stopped.returncode) == (("", ""), 130)
        assert (piped.stderr.read(), piped.wait()) == ("", 141)
    assert broker.take(name) == messages


def test_rabbitmq_headers_and_properties(on_rabbitmq, registry, order):
    source, target = on_rabbitmq.create(), on_rabbitmq.create()
    moment = datetime(2024, 1, 2, tzinfo=UTC)
    headers = {"n": 2**40, "on": True, "at": moment, "sum": Decimal("1.50"), "t": {"l": [1, "x"]}}
    on_rabbitmq.put(source, [orders(registry, order, [1])[0]._replace(headers=headers)])
    [line] = from_lines(succeed("tail", source, "--envelope", *on_rabbitmq.whole).stdout)
    line["properties"] |= {"correlation_id": "c-1", "timestamp": {"time": moment.isoformat()}}
    publish = "publish", "", "--envelope", *on_rabbitmq.options
    succeed(*publish, "--routing-key", target, stdin=json.dumps(line))
    _, properties, body = on_rabbitmq.channel.basic_get(target, auto_ack=True)
    assert (Deserializer(registry)(body), properties.headers) == ({"id": 1}, headers)
    assert (properties.correlation_id, properties.timestamp) == ("c-1", moment.timestamp())
    assert (properties.type, properties.delivery_mode) == ("Order", 2)
    assert "no queue is bound" in refuse(*publish, "--key", "nowhere", stdin=json.dumps(line))


def test_bare_json_is_shown_exactly_and_published_again(broker, registry, order):
    source, target = broker.create(), broker.create()
    pretty = '\ufeff{\r\n\t"total": 0.10000000000000000001,\n  "note": "a  é\x9b"\n}\n'.encode()
    others = [b"7", b'{"n": NaN}', b'{"cut": ', b"[" * 100_000]
    broker.put(
        source, [Raw(pretty), *orders(registry, order, [1]), *map(Raw, [b"[1e400]", *others])]
    )
    done = run("tail", source, *broker.whole)
    assert done.stdout.splitlines() == [
        '{ "total": 0.10000000000000000001, "note": "a  é\\u009b" }',
        '{"id": 1}',
        "[1e400]",
    ]
    assert (done.returncode, done.stderr.count("cannot read")) == (1, len(others))
    assert {"bare": 2} in from_lines(run("tail", source, "--summary", *broker.whole).stdout)
    assert run("tail", source, "--schema", order, *broker.whole).stdout == '{"id": 1}\n'

    line = succeed("tail", source, "--envelope", "--count", 1, *broker.whole).stdout
    succeed("publish", target, "--envelope", *broker.options, stdin=line)
    [copy] = broker.take(target)
    assert json.loads(copy.value, parse_float=Decimal) == json.loads(pretty, parse_float=Decimal)


def test_last_counts_messages_and_not_offsets(on_kafka, registry, order):
    name = on_kafka.create(partitions=3)
    producer = Producer(on_kafka.config | {"transactional.id": name})
    producer.init_transactions(60)

    def write(partition, numbers):
        producer.begin_transaction()
        for message in orders(registry, order, numbers):
            producer.produce(name, message.value, partition=partition)
        producer.flush(60)

    for partition, number in (0, 1), (0, 2), (0, 3), (0, 4), (1, 11):
        write(partition, [number])
        producer.commit_transaction(60)
    write(0, [-1] * 30)
    producer.abort_transaction(60)
    write(0, [-2] * 5)  # It stays open.

    def last(count):
        done = succeed("tail", name, "--last", count, *on_kafka.whole)
        return sorted(each["id"] for each in from_lines(done.stdout))

    assert (last(1), last(3), last(99)) == ([4, 11], [2, 3, 4, 11], [1, 2, 3, 4, 11])
    with start("tail", name, "--last", 1, "--count", 3, *on_kafka.options) as following:
        assert "Following" in following.stderr.readline()
        producer.abort_transaction(60)
        on_kafka.put(name, orders(registry, order, [21]), partition=2)
        assert sorted(each["id"] for each in from_lines(following.communicate()[0])) == [4, 11, 21]


def test_since(on_kafka, registry, order):
    name, now = on_kafka.create(partitions=2), datetime.now(UTC).replace(microsecond=0)
    producer = Producer(on_kafka.config)
    for partition, hours in (0, 5), (0, 3), (0, 1), (1, 6):
        [message], time = orders(registry, order, [hours]), now - timedelta(hours=hours)
        producer.produce(
            name, message.value, partition=partition, timestamp=int(time.timestamp()) * 1000
        )
    assert producer.flush(60) == 0

    def since(time):
        done = succeed("tail", name, "--since", time, *on_kafka.whole)
        return [each["id"] for each in from_lines(done.stdout)]

    elsewhere = (now - timedelta(hours=3)).astimezone(timezone(timedelta(hours=9)))
    assert (since("2h"), since(elsewhere.isoformat()), since("1m")) == ([1], [3, 1], [])
    assert "with its zone" in refuse("tail", name, "--since", "2026-01-31T09:00", *on_kafka.whole)
    assert "only one of" in refuse("tail", name, "--since", "1h", "--last", 1, *on_kafka.whole)


def test_the_command_line_chooses_between_two_brokers_in_the_environment(on_rabbitmq):
    both = {"WIRETAG_KAFKA": "127.0.0.1:1", "WIRETAG_AMQP": on_rabbitmq.address[1]}
    name = on_rabbitmq.create()
    assert "name one broker" in refuse("redrive", name, **both)
    succeed("redrive", name, *on_rabbitmq.address, **both)


def test_publish_waits_for_a_topic_that_the_broker_creates(on_kafka, order):
    for name in (f"{on_kafka.create()}-{n}" for n in range(3)):
        options = "--schema", order, "-X", "allow.auto.create.topics=true", *on_kafka.options
        succeed("publish", name, "--key-field", "id", *options, stdin='{"id": 2.0}')
        assert [each.key for each in on_kafka.take(name)] == [b"2"]
