"""The commands heed a registry's rules and contexts, as the serializers do."""

import json

from tests.cli.command import refuse, succeed
from tests.cli.streams import Raw
from tests.registry_client.test_contexts import AS_PAY, MESSAGE, PAY, SWAPPED, put
from tests.serdes.encrypted import protect, value
from tests.serdes.test_rule_sets import govern

IGNORING = "--ignore-rule", "hide"


def test_no_command_passes_over_a_rule_unasked(on_kafka, registry, tmp_path):
    name = on_kafka.create()
    govern(registry, f"{name}-value", PAY)
    (lines := tmp_path / "pay.jsonl").write_text(json.dumps(AS_PAY))
    (schema := tmp_path / "pay.avsc").write_text(PAY.text)
    publish = "publish", name, lines, *on_kafka.options
    for more in ((), ("--schema", schema), ("--schema", schema, "--dry-run")):
        assert "'hide' of type 'JSONATA'" in refuse(*publish, *more)
    (newer := tmp_path / "newer.avsc").write_text(json.dumps(json.loads(PAY.text) | {"doc": "2"}))
    assert "'hide' of type 'JSONATA'" in refuse(*publish, "--schema", newer)
    assert len(registry.history(f"{name}-value")) == 1
    assert on_kafka.take(name) == []
    succeed(*publish, *IGNORING)
    [message], file = on_kafka.take(name), tmp_path / "pay.avro"
    for command in (
        ("decode", "--hex", message.value.hex(), *on_kafka.options[2:]),
        ("tail", name, *on_kafka.whole),
        ("export", name, file, "--lossy", *on_kafka.options),
        ("import", name, file, *on_kafka.options),
    ):
        assert "--ignore-rule" in refuse(*command)
        succeed(*command, *IGNORING)
    assert on_kafka.take(name) == [message] * 2


def test_publish_cannot_ignore_an_encryption_rule(on_kafka, registry, tmp_path):
    name = on_kafka.create()
    protect(registry, f"{name}-value", "avro")
    (lines := tmp_path / "people.jsonl").write_text(json.dumps(value()))
    publish = "publish", name, lines, *on_kafka.options
    assert "--ignore-rule" not in refuse(*publish)
    assert "a writer cannot ignore" in refuse(*publish, *IGNORING)
    assert on_kafka.take(name) == []


def test_the_topic_says_which_context_an_id_is_from(on_kafka, registry):
    name = on_kafka.create()
    registry.register("other", PAY)
    put(registry._store, ".", "own-value", SWAPPED)
    put(registry._store, ".dc2", f"{name}-value", PAY)
    on_kafka.put(name, [Raw(MESSAGE)])
    decode = "decode", "--hex", MESSAGE.hex(), "--topic", name, *on_kafka.options[2:]
    for command in (decode, ("tail", name, *on_kafka.whole)):
        assert json.loads(succeed(*command).stdout) == AS_PAY
