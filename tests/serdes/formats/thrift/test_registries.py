"""Registries that know nothing of Thrift, or only what our server knows, keep its versions."""

import uuid

import pytest

from wiretag import Deserializer, IncompatibleSchema, Registry, Serializer, Thrift


def order(own="", included="", protocol="compact"):
    idl = f'include "a/money.thrift" struct Order {{ 1: money.Money total {own} }}'
    money = f"struct Money {{ 1: i64 cents {included} }}"
    return Thrift(idl, protocol=protocol, includes={"a/money.thrift": money})


@pytest.mark.parametrize("service", ["served_registry", "foreign_registry"])
def test_each_next_version_is_taken_and_a_break_is_refused(request, service):
    url, subject = request.getfixturevalue(service).url, f"orders-{uuid.uuid4()}"
    versions = [order(), order("2: i8 n"), order("2: i8 n", "2: i8 m"), order(protocol="binary")]
    with Registry(url) as registry, Registry(url) as elsewhere:
        registry.register(subject, versions[0])
        registry.set_compatibility("FULL_TRANSITIVE", subject)
        for schema in versions:
            message = Serializer(registry, schema, subject=subject)({"total": {"cents": 5}})
            event = Deserializer(elsewhere, versions[0]).read(message)
            assert (event.value, event.writer) == ({"total": {"cents": 5}}, schema)
        breaking = order(included="2: string m")
        assert not registry.verdict(subject, breaking).compatible
        with pytest.raises(IncompatibleSchema, match=r"type-changed at total\.m"):
            registry.register(subject, breaking)
        assert [each.schema for each in elsewhere.history(subject)] == versions
