"""Messages carry fingerprints, so one that changed would make old messages unreadable."""

import pytest

from tests.serdes.support import record
from tests.serdes.versions import FORMATS, version
from wiretag import Protobuf
from wiretag.adapters.fingerprints import fingerprint

PINNED = {
    "avro": "69603cdcf11e614c",
    "protobuf": "b6e52f6066480100",
    "thrift": "915c2d0350cae84f",
    "json": "d2bb3ccd2505ace0",
    "msgpack": "0aec5ab6be231fa4",
    "xml": "753c4cd7b7e96044",
    "der": "117272a6edf51aa9",
    "uper": "21d69571fc48fb5b",
    "oer": "76d063e364ae0f6e",
    "csv": "e37d1d9ad8c8d46d",
}


@pytest.mark.parametrize("form", FORMATS)
def test_a_fingerprint_never_changes(form):
    assert fingerprint(version(form, 2)) == PINNED[form]


def decimal(scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}


def proto(fields):
    return Protobuf(f'syntax = "proto3"; message M {{ {fields} }}')


def test_it_tells_apart_what_would_be_misread():
    schemas = [
        record("M", a="long", b="long"),
        record("M", b="long", a="long"),
        record("M", a=decimal(2)),
        record("M", a=decimal(3)),
        proto("int32 a = 1; int32 b = 2;"),
        proto("int32 b = 1; int32 a = 2;"),
        proto("sint32 a = 1; int32 b = 2;"),
    ]
    assert len(set(map(fingerprint, schemas))) == len(schemas)


def test_it_ignores_what_a_registry_may_print_in_another_way():
    assert fingerprint(record("M", a="long")) == fingerprint(record("M", a=({"type": "long"}, 1)))
    plain, reprinted = "int32 a = 1; int32 b = 2;", "int32 b = 2 [deprecated = true]; int32 a = 1;"
    assert fingerprint(proto(plain)) == fingerprint(proto(reprinted))
