"""The compiled scanners of JSON and MessagePack bodies, beside the libraries behind them."""

from contextlib import suppress
from random import Random

import msgspec

from tests.serdes.formats.json_schema.generate import Events
from tests.serdes.formats.json_schema.test_screen import SCHEMAS, anything
from wiretag import DecodeError, Deserializer, JsonSchema, MessagePack, Registry, Serializer
from wiretag.serdes.formats.json_schema.screen import may_hold_long_decimal
from wiretag.serdes.formats.json_schema.screening import screen_for


class Scanned:
    """Reads a body as two versions and as anything. What is read must be what msgspec reads."""

    def __init__(self, form, count):
        registry, self.pairs, self.samples = Registry("memory://"), [], []
        self.library = msgspec.msgpack if form is MessagePack else msgspec.json
        documents = [({}, {}, [anything(Random(seed)) for seed in range(8)])]
        for seed in range(count):
            old = (events := Events(seed)).schema()
            documents.append((old, events.evolved(old), [events.value(old) for _ in range(2)]))
        for number, (old, new, values) in enumerate(documents):
            serialize = Serializer(registry, form(old), subject=str(number))
            messages = [serialize(each) for each in values if each is not None]
            if messages:
                self.samples += [bytes([len(self.pairs)]) + each[5:] for each in messages]
                self.pairs.append((messages[0][:5], Deserializer(registry, form(new))))

    def seeds(self):
        return list(self.samples)

    def check(self, data):
        number = data[0] % len(self.pairs) if data else 0
        prefix, deserialize = self.pairs[number]
        try:
            value = deserialize.read(prefix + data[1:]).value
        except DecodeError:
            return
        expected = self.library.decode(data[1:])
        assert number or repr(value) == repr(expected)


class Json(Scanned):
    """Also has the screen look at the bytes, which must pass only what the validator does."""

    def __init__(self, count):
        super().__init__(JsonSchema, count)
        schemas = list(map(JsonSchema, SCHEMAS))
        self.screens = [(e._root, screen_for(e._root, e._encoding).passes) for e in schemas]

    def check(self, data):
        super().check(data)
        root, passes = self.screens[data[0] % len(self.screens) if data else 0]
        may_hold_long_decimal(body := data[1:])
        # It is only ever given what a library wrote. On other bytes it must merely do no harm.
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if passes(body) and msgspec.json.encode(value := msgspec.json.decode(body)) == body:
                assert root.accepts(value)
