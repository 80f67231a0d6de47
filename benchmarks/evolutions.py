"""Reading across each kind of change, as a multiple of reading the message with its own version.

The first table's messages have one field, so that nothing else hides what the change costs.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from benchmarks.protobuf import generated, in_protobufs_types
from benchmarks.timing import call, seconds_per_call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from tests import test_evolving as everyday
from wiretag import DecodeError, Deserializer, EncodeError, Protobuf, Registry, Serializer
from wiretag.serdes.schema import Schema

FORMATS: dict[str, Callable[[str], Schema]] = {
    "Avro": everyday.avro,
    "Protobuf": everyday.protobuf,
    "Protobuf class": everyday.protobuf,
    "Thrift": everyday.thrift,
    "JSON Schema": everyday.json_schema,
    "MessagePack": everyday.messagepack,
    "CSV": everyday.csv,
    "XML": everyday.xml,
    "DER": everyday.asn1,
    "UPER": everyday.uper,
    "OER": everyday.oer,
}
# Formats spell some values differently. Each writes the first that it takes.
_SYMBOL = [{"n": "B"}, {"n": "b"}]
_BRANCH = [{"n": 7}, {"a": 7}, {"n": {"a": 7}}, {"n": ("a", 7)}]
SPELLINGS: dict[str, list[Any]] = {
    "nothing": [{}],
    **{state: [{"n": 7}] for state in ("optional", "required", "wide")},
    "renamed": [{"m": 7}],
    "repeated": [{"n": [7]}, {"n": "7"}],
    "two symbols": _SYMBOL,
    "three symbols": _SYMBOL,
    "two branches": _BRANCH,
    "three branches": _BRANCH,
}
NEW_VALUES: dict[str, list[Any]] = {
    "three symbols": [{"n": "C"}, {"n": "c"}],
    "three branches": [{"n": True}, {"c": 7}, {"c": True}, {"n": {"c": True}}, {"n": None}],
}

_ENTRY = "message NEntry { string key = 1; int32 value = 2; } repeated NEntry n = 1;"
_ENUM = "enum E {{ A = 0; B = 1; {} }} optional E n = 1;"
_PART = "message P { int32 a = 1; } P n = 1"
# The syntax, the old fields, the new fields, and a value of each.
PROTOBUF_CHANGES: dict[str, tuple[str, str, str, Any, Any]] = {
    "`optional` to plain": ("3", "optional int32 n = 1;", "int32 n = 1;", 7, 7),
    "The same, at zero": ("3", "optional int32 n = 1;", "int32 n = 1;", 0, 0),
    "64 to 32 bits": ("3", "int64 n = 1;", "int32 n = 1;", 7, 7),
    "64 to 32 bits, in a list": (
        "3",
        "repeated int64 n = 1;",
        "repeated int32 n = 1;",
        *[[7] * 50] * 2,
    ),
    "`int32` to `sint32`": ("3", "int32 n = 1;", "sint32 n = 1;", -7, -7),
    "`int32` to `sint32`, in a list": (
        "3",
        "repeated int32 n = 1;",
        "repeated sint32 n = 1;",
        *[[7] * 50] * 2,
    ),
    "`float` to `double`": ("3", "float n = 1;", "double n = 1;", 1.5, 1.5),
    "`string` to `bytes`": ("3", "string n = 1;", "bytes n = 1;", "text", b"text"),
    "Plain to `repeated`": ("3", "int32 n = 1;", "repeated int32 n = 1;", 7, [7]),
    "Into one `oneof`": (
        "3",
        "int32 n = 1; bool b = 2;",
        "oneof o { int32 n = 1; bool b = 2; }",
        7,
        7,
    ),
    "Entries to a `map`": (
        "3",
        _ENTRY,
        "map<string, int32> n = 1;",
        [{"key": "a", "value": 7}],
        {"a": 7},
    ),
    "Another default": (
        "2",
        *(f"optional int32 n = 1 [default = {n}];" for n in (1, 2)),
        None,
        None,
    ),
    "A closed enum's new symbol": ("2", _ENUM.format(""), _ENUM.format("C = 2;"), "B", "B"),
    "The same, in use": ("2", _ENUM.format(""), _ENUM.format("C = 2;"), "B", "C"),
    "A message to a group": (
        "2023",
        f"{_PART};",
        f"{_PART} [features.message_encoding = DELIMITED];",
        {"a": 7},
        {"a": 7},
    ),
}
# Each changes every field of a workload that it can.
SWEEPING_CHANGES = {
    "`optional` to plain": ("optional ", ""),
    "64 to 32 bits": ("int64 (?!sequence)", "int32 "),
    "`int` to `sint`": (r"\bint(?=\d)", "sint"),
    "`string` to `bytes`": ("(?<!<)string ", "bytes "),
}


def report() -> None:
    print("\nEach cell is: new readers of old events / old readers of new events.")
    _print("Change", list(FORMATS), _everyday_rows())
    _print("Protobuf's own changes", ["dict", "class"], _protobuf_rows())


def _print(title: str, columns: list[str], rows: Iterator[list[str]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _everyday_rows() -> Iterator[list[str]]:
    for change, (old, new) in everyday.CHANGES.items():
        yield [change, *(f"{_cell(f, old, new)} / {_cell(f, new, old)}" for f in FORMATS)]
        if new in NEW_VALUES:
            cells = (_cell(each, new, old, in_use=True) for each in FORMATS)
            yield ["The same, in use (old readers)", *cells]


@cache
def _cell(format_name: str, written: str, read: str, in_use: bool = False) -> str:
    writer = FORMATS[format_name](written)
    for value in (NEW_VALUES if in_use else SPELLINGS)[written]:
        with suppress(EncodeError):
            writer.writer().encode(value)
            break
    return _ratio(writer, FORMATS[format_name](read), value, format_name.endswith("class"))


def _protobuf_rows() -> Iterator[list[str]]:
    for change, (syntax, *versions, old_value, new_value) in PROTOBUF_CHANGES.items():
        head = 'edition = "2023";' if syntax == "2023" else f'syntax = "proto{syntax}";'
        old, new = (Protobuf(f"{head} message R {{ {fields} }}") for fields in versions)
        yield [change, *_both_ways(old, new, {"n": old_value}, {"n": new_value})]
    for change, (pattern, replacement) in SWEEPING_CHANGES.items():
        for workload, value in in_protobufs_types(VALUES).items():
            old = Protobuf.load(WORKLOADS / f"{workload}_v1.proto")
            new = Protobuf(re.sub(pattern, replacement, old.text))
            new_value = new.resolve(old).reader.decode(old.writer().encode(value))
            yield [f"{change}, all over {workload}", *_both_ways(old, new, value, new_value)]


def _both_ways(old: Protobuf, new: Protobuf, old_value: Any, new_value: Any) -> Iterator[str]:
    for classes in False, True:
        yield f"{_ratio(old, new, old_value, classes)} / {_ratio(new, old, new_value, classes)}"


def _ratio(writer: Any, reader: Any, value: Any, classes: bool) -> str:
    registry = Registry("memory://")
    message = Serializer(registry, writer, subject="events")(value)
    across, within = (
        call(Deserializer(registry, generated(each) if classes else each), message)
        for each in (reader, writer)
    )
    try:
        across.result()
    except DecodeError:
        return "-"
    times = seconds_per_call([across, within])
    return f"{times[0] / times[1]:.1f}"
