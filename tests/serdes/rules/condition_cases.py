"""Messages, and what conditions say of them. Confluent's executor is held to the same answers."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

from wiretag import Avro, JsonSchema, Protobuf


def field(name, kind, *tags):
    return {"name": name, "type": kind} | ({"confluent:tags": list(tags)} if tags else {})


def record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
AVRO = Avro(
    record(
        "shop.Order",
        field("id", "long", "KEY"),
        field("email", "string", "PII"),
        field("name", "string"),
        field("nul", "string"),
        field("blob", "bytes"),
        field("note", ["null", "string"], "NOTE"),
        field("paid", "boolean"),
        field("weight", "double"),
        field("state", {"type": "enum", "name": "State", "symbols": ["NEW", "SENT"]}),
        field("at", {"type": "long", "logicalType": "timestamp-micros"}),
        field("day", {"type": "int", "logicalType": "date"}),
        field("uuid", {"type": "string", "logicalType": "uuid"}),
        field("price", PRICE, "MONEY"),
        field("lines", {"type": "array", "items": record("Line", field("count", "int", "N"))}),
        field("labels", {"type": "map", "values": "string"}),
        field("gift", ["null", record("Gift", field("to", "string"))]),
    )
)
AVRO_VALUE = {
    "id": 2**63 - 1,
    "email": "ann@example.com",
    "name": "Zoë😀",
    "nul": "a@b.c\0junk",
    "blob": b"\xff\0\1",
    "note": None,
    "paid": True,
    "weight": 1.5,
    "state": "SENT",
    "at": datetime(2024, 2, 29, 23, 30, 0, 123456, UTC),
    "day": date(1970, 1, 11),
    "uuid": UUID(int=1),
    "price": Decimal("12345678901234567890.10"),
    "lines": [{"count": 1}, {"count": 2}],
    "labels": {"a": "1", "a\0b": "2"},
    "gift": None,
}
PROTOBUF = Protobuf("""
    syntax = "proto3";
    package shop;
    import "confluent/meta.proto";
    import "confluent/type/decimal.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    message Order {
      int64 id = 1 [(confluent.field_meta).tags = "KEY"];
      string email = 2 [(confluent.field_meta).tags = "PII"];
      string name = 3;
      string nul = 4;
      bytes blob = 5;
      optional string note = 6 [(confluent.field_meta).tags = "NOTE"];
      bool paid = 7;
      double weight = 8;
      State state = 9;
      google.protobuf.Timestamp at = 10;
      confluent.type.Decimal price = 11 [(confluent.field_meta).tags = "MONEY"];
      repeated Line lines = 12;
      map<string, string> labels = 13;
      Line gift = 14;
      uint64 big = 15 [(confluent.field_meta).tags = "BIG"];
      int32 zero = 16;
      google.protobuf.StringValue wrapped = 17;
      confluent.type.Decimal tax = 18;
    }
    message Line { int32 count = 1 [(confluent.field_meta).tags = "N"]; }
    enum State { NEW = 0; SENT = 1; }
""")
_COMMON = ("id", "email", "name", "nul", "paid", "weight", "state", "lines", "labels")
PROTOBUF_VALUE = {name: AVRO_VALUE[name] for name in (*_COMMON, "blob", "at")} | {
    "price": {"value": (1234567890123456789010).to_bytes(10), "scale": 2},
    "big": 2**64 - 1,
    "wrapped": "w",
}
JSON = JsonSchema(
    {
        "title": "Order",
        "type": "object",
        "properties": {
            "id": {"type": "integer", "confluent:tags": ["KEY"]},
            "email": {"type": "string", "confluent:tags": ["PII"]},
            "note": {"type": ["string", "null"], "confluent:tags": ["NOTE"]},
            "weight": {"type": "number"},
            "state": {"enum": ["NEW", "SENT"]},
            "at": {"type": "string", "format": "date-time"},
            "usual": {"type": "integer", "default": 3},
            "lines": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {"count": {"type": "integer", "confluent:tags": ["N"]}},
                },
            },
        },
    }
)
JSON_VALUE = {name: AVRO_VALUE[name] for name in (*_COMMON, "note")} | {
    "at": "2024-02-29T23:30:00Z",
    "first-name": "Ann",
}
MESSAGES = {
    "avro": (AVRO, AVRO_VALUE),
    "protobuf": (PROTOBUF, PROTOBUF_VALUE),
    "json": (JSON, JSON_VALUE),
}

# An expression that starts with a tag and a colon is a CEL_FIELD rule; with *, one for all fields.
_EVERYWHERE = {
    "message.id == 9223372036854775807": True,
    "message.id == 9223372036854775806": False,
    "message.id + 1 > 0": False,
    "size(message.name) == 4": True,
    "message.name.matches('^Zo.{2}$')": True,
    "size(message.nul) == 10": True,
    "message.nul == 'a@b.c'": False,
    "message.email.isEmail()": True,
    "message.nul.isEmail()": False,
    "message.name.isEmail()": False,
    "'a.example'.isHostname() && !'a..b'.isHostname() && !'1.2'.isHostname()": True,
    "'10.0.0.1'.isIpv4() && '::1'.isIpv6() && !'::1'.isIpv4() && !'x'.isUuid()": True,
    "message.paid": True,
    "!message.paid": False,
    "message.weight * 2.0 == 3.0": True,
    "message.lines.all(line, line.count > 0)": True,
    "message.lines.exists(line, line.count > 2)": False,
    "message.lines[2].count > 0": False,
    "size(message.labels) == 2 && message.labels['a'] == '1'": True,
    r"message.labels['a\x00b'] == '2'": True,
    "'b' in message.labels": False,
    "has(message.email)": True,
    "message.paid ; message.weight > 9.0": False,
    "!message.paid ; message.weight > 9.0": True,
    " ; message.email != 'a;b'": True,
    "message.lines[2].count > 0 ; true": False,
    "now > timestamp('2020-01-01T00:00:00Z')": True,
    "PII: value.endsWith('.com') && name == 'email' && typeName == 'STRING'": True,
    "PII: tags == ['PII'] && message.paid": True,
    "PII: size(value) < 3": False,
    "N: value > 0 && typeName == 'INT' && message.count == value": True,
    "N: value < 2": False,
    "*: name == 'email' ; value.isEmail()": True,
    "*: typeName == 'DOUBLE' ; value > 2.0": False,
}
_BINARY = {
    r"message.blob == b'\xff\x00\x01'": True,
    "size(message.blob) == 3": True,
    "message.at == timestamp('2024-02-29T23:30:00.123456Z')": True,
    "message.at > timestamp('2024-03-01T00:30:00.123456+01:00')": False,
    "message.at + duration('1h') > timestamp('2024-03-01T00:00:00Z')": True,
    "message.at.getHours() == 23": True,
    "decimals.gt(decimal(message.price), decimal('12345678901234567890.09'))": True,
    "decimals.gt(decimal(message.price), decimal('12345678901234567890.1'))": False,
    "decimal(message.price) == decimal('12345678901234567890.1')": True,
    "decimals.eq(decimals.add(decimal('0.1'), decimal(0.2)), decimal('0.30'))": True,
    "decimals.sign(decimals.sub(decimal(1), decimal(message.price))) == -1": True,
    "MONEY: decimals.lt(decimal(value), decimal(0))": False,
    "MONEY: decimals.ge(decimal(value), decimal(0))": True,
    "KEY: typeName == 'LONG' && fullName == 'shop.Order.id'": True,
}
CASES = {
    "avro": _EVERYWHERE
    | _BINARY
    | {
        "message.state == 'SENT'": True,
        "message.note == null && has(message.note) && message.gift == null": True,
        "size(message.note) > 0": False,
        "message.gift != null ; message.gift.to == 'x'": True,
        "message.gift.to == 'x'": False,
        "message.day == 10": True,
        "message.uuid.isUuid() && message.uuid.endsWith('01')": True,
        "NOTE: value != null": False,
        "NOTE: typeName == 'NULL'": True,
    },
    "protobuf": _EVERYWHERE
    | _BINARY
    | {
        "message.state == 1": True,
        "has(message.note) || has(message.gift) || has(message.zero)": False,
        "message.note == '' && message.gift.count == 0 && message.zero == 0": True,
        "message.big == 18446744073709551615u": True,
        "message.big == 18446744073709551614u": False,
        "message.wrapped == 'w'": True,
        "NOTE: false": True,
        "BIG: value - 1u == 18446744073709551614u": True,
    },
    "json": _EVERYWHERE
    | {
        "message.state == 'SENT'": True,
        "message.note == null && has(message.note)": True,
        "has(message.gift)": False,
        "has(message.usual)": False,
        "message.gift == 1": False,
        "message['first-name'] == 'Ann'": True,
        "timestamp(message.at).getHours() == 23": True,
        "NOTE: false": True,
        "N: fullName == '$.lines.count'": True,
    },
}


def type_tags_and_expression(text):
    tag, colon, rest = text.partition(": ")
    if not (colon and (tag == "*" or tag.isupper())):
        return "CEL", [], text
    return "CEL_FIELD", [] if tag == "*" else [tag], rest
