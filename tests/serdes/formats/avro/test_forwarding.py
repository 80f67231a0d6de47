"""Over random pairs of schemas and random edits, a rewrite changes exactly what was edited.

Each edit is made twice: to what the reader saw, and to the whole value that the writer wrote.
"""

import copy
from collections import Counter

from tests.serdes.formats.avro.generate import Generator, label
from wiretag import Avro, DecodeError, Deserializer, Registry, Serializer


class Editor:
    def __init__(self, generator):
        self.generator, self.random = generator, generator.random
        self.made = Counter()

    def edit(self, written, read, whole, seen):
        """Returns both values, edited. Unions are labelled in `whole`, and bare in `seen`."""
        if isinstance(written, list):
            name, whole = whole
            [branch] = [each for each in written if label(each) == name]
            same = [each for each in read if label(each) == name]
            if same and branch["type"] in ("record", "array", "map"):
                whole, seen = self.edit(branch, same[0], whole, seen)
            return (name, whole), seen
        if written["type"] in ("record", "array", "map"):
            if seen and self.random.random() < 0.3:  # Nothing tells an empty copy from a new one.
                seen = seen.copy()
                self.made["copy"] += 1
            getattr(self, written["type"])(written, read, whole, seen)
        elif written == read and self.random.random() < 0.3:
            self.made["set"] += 1
            whole = seen = self.generator.value(written)
        return whole, seen

    def record(self, written, read, whole, seen):
        for field in read["fields"]:
            names = [field["name"], *field.get("aliases", [])]
            for source in [each for each in written["fields"] if each["name"] in names]:
                old, new = source["name"], field["name"]
                whole[old], seen[new] = self.edit(
                    source["type"], field["type"], whole[old], seen[new]
                )

    def array(self, written, read, whole, seen):
        kind = written["items"]
        pairs = [self.edit(kind, read["items"], *pair) for pair in zip(whole, seen, strict=True)]
        if isinstance(kind, dict) and kind["type"] == "record" and pairs:
            self.made["move"] += 1
            self.random.shuffle(pairs)
            pairs = self.random.choice([pairs, pairs[1:], [*pairs, copy.deepcopy(pairs[0])]])
        whole[:], seen[:] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def map(self, written, read, whole, seen):
        kind = written["values"]
        for key in list(whole):
            whole[key], seen[key] = self.edit(kind, read["values"], whole[key], seen[key])
            if self.random.random() < 0.2:
                self.made["remove"] += 1
                del whole[key], seen[key]
            elif isinstance(seen[key], dict) and self.random.random() < 0.2:
                self.made["rename"] += 1
                whole[f"{key}'"], seen[f"{key}'"] = whole.pop(key), seen.pop(key)


def test_a_rewrite_changes_exactly_what_was_edited():
    registry = Registry("memory://")
    tally = Counter()
    for seed in range(700):
        generator = Generator(seed)
        written = generator.schema()
        read = generator.evolved(written)
        writer, reader = Avro(generator.text(written)), Avro(generator.text(read))
        produce = Serializer(registry, writer, subject=str(seed))
        relay = Serializer(registry, reader, subject=str(seed))
        deserialize, editor = Deserializer(registry, reader), Editor(generator)
        for _ in range(5):
            whole = generator.value(written)
            try:
                event = deserialize.read(produce(whole))
            except DecodeError:
                continue
            assert relay.forward(event) == produce(whole), seed
            whole, event.value = editor.edit(written, read, whole, event.value)
            assert relay.forward(event) == produce(whole), seed
            tally["with unseen fields"] += bool(event.unseen)
        tally += editor.made
    kinds = "with unseen fields", "copy", "set", "move", "remove", "rename"
    assert min(tally[kind] for kind in kinds) >= 30, tally
