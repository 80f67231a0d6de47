from wiretag import Avro
from wiretag.serdes.schema_source import Registered, RuleSets


def record(name, **fields):
    """A record in the namespace `shop`. A field is a type, or a (type, default) pair."""
    listed = [
        {"name": field, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": field, "type": kind}
        for field, kind in fields.items()
    ]
    return Avro({"type": "record", "name": name, "namespace": "shop", "fields": listed})


PAID = record("Paid", id="long")
REFUND = record("Refund", id="long", reason="string")


class Sequential:
    """A source in which one schema has another id in each subject, and that counts requests."""

    def __init__(self):
        self.entries = []
        self.requests = 0

    def register(self, subject, schema):
        self.requests += 1
        if (subject, schema) not in self.entries:
            self.entries.append((subject, schema))
        return self.entries.index((subject, schema)) + 1

    def rule_sets(self, schema_id, subject):
        return RuleSets()

    def registered(self, schema_id, subjects):
        return Registered(self.schema(schema_id), is_global=True)

    def schema(self, schema_id):
        self.requests += 1
        return self.entries[schema_id - 1][1]

    def watch(self, forget):
        self.forget = forget
