"""Looks for a planted secret, and for the keys, in everything that leaves the process."""

import asyncio
import json
import logging
import pickle
import traceback
from base64 import b64encode
from typing import Annotated

import fastavro
import polars
import pydantic
import pytest

from tests.cli.command import from_lines, refuse, succeed
from tests.cli.streams import OnKafka, Raw
from tests.integration.test_otel import Recorded
from tests.serdes.encrypted import KEY, KMS, PASSPHRASE, SECRET, customer, protect, value
from tests.services.served import ServerProcess
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    KmsUnavailable,
    MessageContext,
    Registry,
    RuleError,
    Serializer,
    otel,
)
from wiretag.adapters import Retry
from wiretag.adapters.kafka import (
    AsyncEventConsumer,
    AsyncEventProducer,
    EventConsumer,
    EventProducer,
)
from wiretag.encryption import EncryptPayload, LocalKms
from wiretag.typed import Tags


class Watched:
    """A key service that notes each data key, and can be away for a few calls."""

    def __init__(self):
        self.keys, self.outage = set(), 0

    def wrap(self, key, data):
        self.keys.add(data[2:])
        return KMS.wrap(key, data)

    def unwrap(self, key, wrapped):
        if self.outage:
            self.outage -= 1
            raise KmsUnavailable("it is away")
        return KMS.unwrap(key, wrapped)


def spellings(secret):
    """As it is, as Python and JSON print it, in hex, and in base64 at each alignment."""
    yield from (secret, repr(secret)[2:-1].encode(), secret.hex().encode())
    yield from (b64encode(bytes(shift) + secret)[4:-4] for shift in range(3))


class Customer(pydantic.BaseModel):
    id: int
    email: Annotated[str, Tags("PII"), pydantic.Field(max_length=3)] = ""


def test_nothing_leaves_the_process(kafka, tmp_path, caplog, capfd, request):
    caplog.set_level(logging.DEBUG)
    recorded, kms, errors = Recorded(), Watched(), []
    config, streams = {"bootstrap.servers": kafka.bootstrap}, OnKafka(kafka, "")
    request.addfinalizer(otel.uninstrument)
    request.addfinalizer(streams.close)
    topics = source, onward, unprotected, letters = [kafka.create_topic() for _ in range(4)]
    old, new = customer("avro", 0), customer("avro", 2)

    def failing(kind, call, *arguments):
        with pytest.raises(kind) as caught:
            call(*arguments)
        errors.append(caught.value)

    def consumer(kind, reader, group, topic=source, **options):
        group = config | {"group.id": f"{source}-{group}"}
        return kind(group, reader, topics=[topic], idle_timeout=0.5, **options)

    def refuse_event(event):
        raise ValueError(f"cannot handle {event.value}")

    with (
        ServerProcess(tmp_path / "schemas.db") as server,
        Registry(server.url, cache_dir=tmp_path / "cache") as registry,
    ):
        for topic in source, onward:
            protect(registry, f"{topic}-value", "avro", 2, expiry_days=30)
        writer, relay = (Serializer(registry, each, kms=kms) for each in (new, old))
        reader, old_reader = (Deserializer(registry, each, kms=kms) for each in (new, old))

        async def on_an_event_loop():
            async with AsyncEventProducer(config, writer) as producer:
                await producer.publish(source, value(2))
            kms.outage = 2
            async with (
                AsyncEventProducer(config, relay) as producer,
                consumer(AsyncEventConsumer, old_reader, "relay") as events,
            ):
                await events.run(lambda event: producer.forward(onward, event))

        with EventProducer(config, writer) as producer:
            producer.publish(source, value(2))
            failing(EncodeError, producer.publish, source, value(2) | {"id": SECRET})
            failing(EncodeError, producer.publish, source, value(2) | {"email": f"{SECRET}\ud800"})
        asyncio.run(on_an_event_loop())
        assert (kms.outage, len(streams.take(onward))) == (0, 2)

        data, here = streams.take(source)[0].value, MessageContext(source)
        altered = data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]
        failing(DecodeError, reader, altered, here)
        failing(DecodeError, Deserializer(registry, Customer, kms=kms), data, here)
        failing(RuleError, Deserializer(registry, new, kms=LocalKms("wrong")), data, here)
        failing(RuleError, Serializer(registry, new), value(2), here)
        with EventProducer(config, relay) as producer:
            failing(RuleError, producer.forward, unprotected, old_reader.read(data, here))

        streams.put(source, [Raw(altered)])
        with consumer(EventConsumer, reader, "failing", dead_letter=letters) as events:
            events.run(refuse_event, retry=Retry(attempts=2, delay=0.01))
        dead = [each.value for each in streams.take(letters)]
        assert dead == [each.value for each in streams.take(source)]
        assert Deserializer(registry, kms=kms)(dead[0], MessageContext(letters)) == value(2)
        options = "--kafka", kafka.bootstrap, "--registry", server.url
        redriven = succeed("redrive", letters, "--count", 2, "--kafka", kafka.bootstrap)
        assert reader(streams.take(source)[-1].value, here) == value(2)
        shown = [
            redriven,
            succeed("tail", onward, "--stop-at-end", "--envelope", *options),
            succeed("export", onward, tmp_path / "export.avro", "--codec", "null", *options),
        ]

    left = {
        "topics": repr(list(map(streams.take, topics))),
        "logs": caplog.text + "".join(capfd.readouterr()),
        "errors": "".join(line for e in errors for line in traceback.format_exception(e)),
        "pickled errors": pickle.dumps(errors),
        "reprs": repr([KMS, writer._rules._runner.keys._unwrapped, registry]),
        "spans and metrics": recorded.text(),
        "commands": "".join(each.stdout + each.stderr for each in shown),
        **{str(e): e.read_bytes() for e in tmp_path.rglob("*") if e.is_file()},
    }
    assert len(kms.keys) == 2
    assert all(left[name] for name in ("topics", "logs", "errors", str(tmp_path / "export.avro")))
    assert any("cache" in name for name in left)
    secrets = [SECRET.encode(), PASSPHRASE.encode(), *kms.keys]
    for name, content in left.items():
        content = content.encode(errors="replace") if isinstance(content, str) else content
        found = [each for secret in secrets for each in spellings(secret) if each in content]
        assert (name, found) == (name, [])


@pytest.fixture
def stream(kafka, tmp_path):
    streams = OnKafka(kafka, url := f"sqlite:///{tmp_path}/schemas.db")
    streams.topic, streams.registry = kafka.create_topic(), Registry(url)

    def put(form):
        data = Serializer(streams.registry, customer(form), kms=KMS)(
            value(), MessageContext(streams.topic)
        )
        streams.put(streams.topic, [Raw(data)])
        return data

    streams.put_one = put
    yield streams
    streams.close()


@pytest.mark.parametrize("form", ["avro", "json"])
def test_the_commands_mask_unless_they_are_asked_and_have_the_key(stream, tmp_path, form):
    protect(stream.registry, f"{stream.topic}-value", form)
    data, key = stream.put_one(form), {"WIRETAG_LOCAL_KMS_SECRET": PASSPHRASE}
    masked, tail = {"id": 7, "email": "<encrypted>"}, ["tail", stream.topic, *stream.whole]
    assert from_lines(succeed(*tail, **key).stdout) == [masked]
    assert from_lines(succeed(*tail, "--decrypt", **key).stdout) == [value()]
    export = "export", stream.topic, tmp_path / "out.parquet", *stream.options
    assert "masked" in succeed(*export, **key).stderr
    assert polars.read_parquet(export[2]).to_dicts() == [masked]
    if form == "json":
        return
    succeed(*export, "--decrypt", "--force", **key)
    assert polars.read_parquet(export[2]).to_dicts() == [value()]
    assert export[2].stat().st_mode & 0o777 == 0o600
    assert "Set WIRETAG_LOCAL_KMS_SECRET" in refuse(*tail, "--decrypt")
    decode = ["decode", "--hex", data.hex(), *stream.options[2:]]
    assert json.loads(succeed(*decode, **key).stdout) == masked
    assert json.loads(succeed(*decode, "--decrypt", **key).stdout) == value()
    for more, expected in ([], masked), (["--decrypt", "--force"], value()):
        done = succeed("export", stream.topic, tmp_path / "out.avro", *stream.options, *more, **key)
        with (tmp_path / "out.avro").open("rb") as file:
            assert list(fastavro.reader(file)) == [expected]
        assert ("masked" in done.stderr) is (expected is masked)
    said = refuse("publish", stream.topic, *stream.options, stdin=json.dumps(masked))
    assert "Publish with a Serializer" in said


def test_an_encrypted_payload_is_counted_but_not_shown(stream, tmp_path):
    rules = [EncryptPayload(key=KEY)]
    stream.registry.register(f"{stream.topic}-value", customer("avro"), rules=rules)
    stream.put_one("avro")
    tail = ["tail", stream.topic, *stream.whole]
    assert from_lines(succeed(*tail).stdout) == ["<encrypted>"]
    assert from_lines(succeed(*tail, "--summary").stdout)[0]["messages"] == 1
    assert "Give --decrypt" in refuse(
        "export", stream.topic, tmp_path / "out.avro", *stream.options
    )
