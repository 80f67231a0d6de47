"""Registries that know nothing of CSV, XML or ASN.1 keep their versions."""

import uuid

import pytest

from tests.serdes.versions import old_order, version
from tests.test_evolving import asn1, csv, xml
from wiretag import Deserializer, IncompatibleSchema, Registry, Serializer

every_registry = pytest.mark.parametrize("service", ["served_registry", "foreign_registry"])


@every_registry
@pytest.mark.parametrize("form", ["csv", "xml", "uper"])
def test_each_next_version_is_taken(request, service, form):
    url, subject = request.getfixturevalue(service).url, f"orders-{uuid.uuid4()}"
    versions = [version(form, number) for number in (1, 2, 3)]
    with Registry(url) as registry, Registry(url) as elsewhere:
        registry.register(subject, versions[0])
        registry.set_compatibility("FULL_TRANSITIVE", subject)
        for schema in versions:
            message = Serializer(registry, schema, subject=subject)(old_order(form))
            event = Deserializer(elsewhere, versions[0]).read(message)
            assert (event.value, event.writer) == (old_order(form), schema)
        assert [each.schema for each in elsewhere.history(subject)] == versions


@every_registry
@pytest.mark.parametrize("make", [csv, xml, asn1])
def test_a_break_is_refused(request, service, make):
    subject = f"orders-{uuid.uuid4()}"
    with Registry(request.getfixturevalue(service).url) as registry:
        registry.register(subject, make("nothing"))
        registry.set_compatibility("BACKWARD", subject)
        with pytest.raises(IncompatibleSchema, match="required-missing at n"):
            registry.register(subject, make("required"))
