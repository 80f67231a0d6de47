"""Protobuf as registries hold and reprint it."""

import pytest

from tests.serdes.formats.protobuf.helpers import generated, proto, schema
from wiretag import Deserializer, Protobuf, Registry, SchemaError, Serializer

ENUM = "E e = 1; enum E { A = 0; }"
ENTRIES = "repeated NEntry n = 1; message NEntry {{ {0} string key = 1; {0} int32 value = 2; }}"


class Reprinting(Registry):
    """Holds `printed`, whatever it is given."""

    def __init__(self, printed):
        super().__init__("memory://")
        self.printed = printed

    def register(self, subject, schema):
        return super().register(subject, Protobuf.from_registry(self.printed, {}))


@pytest.mark.parametrize(
    ("ours", "printed", "reason"),
    [
        (proto(ENUM, 2023), proto(f"optional {ENUM}", 2), "whether its enum is closed"),
        (proto("optional group G = 1 {}", 2), proto("optional G g = 1; message G {}", 2), "type"),
        (proto("optional int32 n = 1;"), proto("int32 n = 1;"), "presence"),
        (proto("int32 n = 1;"), proto(""), "other fields"),
    ],
    ids=["edition", "group", "presence", "field"],
)
def test_a_producer_fails_where_the_registry_alters_its_schema(ours, printed, reason):
    for given in (schema(ours), generated(ours)):
        with pytest.raises(SchemaError, match=f"the registry has altered.*{reason}"):
            Serializer(Reprinting(printed), given).prepare()


def test_a_message_gets_the_indexes_that_the_registrys_copy_has():
    registry = Reprinting(proto(ENTRIES.format("") + "message Inner { int32 a = 1; }"))
    ours = schema(proto("message Inner { int32 a = 1; } map<string, int32> n = 1;"), "Inner")
    event = Deserializer(registry).read(Serializer(registry, ours)({"a": 1}))
    assert (event.name, event.value) == ("shop.M.Inner", {"a": 1})
