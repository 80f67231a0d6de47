"""A new version takes the latest one's metadata and rule set, as in Confluent's registry."""

import json

from tests.registry_client.schemas import order
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.store import SchemaDocument

RULES = json.dumps({"domainRules": [{"name": "hide", "mode": "WRITEREAD", "type": "ENCRYPT"}]})
OWNED = json.dumps({"properties": {"owner": "billing"}})


def history(*extras):
    """Each version's metadata and rule set, after registering each twice."""
    store = EmbeddedStore(None, None, 5)
    for number, (metadata, rule_set) in enumerate(extras, 1):
        document = SchemaDocument("AVRO", order(number).text, (), metadata, rule_set)
        assert store.register("s", document) == store.register("s", document)
        assert store.lookup("s", document).version == number
    documents = [store.entry("s", number).document for number in store.versions("s")]
    return [(each.metadata, each.rule_set) for each in documents]


def test_each_is_passed_on_unless_the_new_version_has_its_own():
    other = json.dumps({"properties": {"owner": "audit"}})
    given = [(OWNED, RULES), (None, None), (other, None), (None, "{}"), (None, None)]
    kept = [(OWNED, RULES), (OWNED, RULES), (other, RULES), (other, "{}"), (other, "{}")]
    assert history(*given) == kept


def test_a_versions_own_number_is_not():
    first, second = (json.dumps({"properties": {"confluent:version": n}}) for n in "12")
    assert history((first, None), (None, None)) == [(first, None), (second, None)]
