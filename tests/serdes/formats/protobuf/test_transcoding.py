"""The compiled translation gives what the Python one gives, and takes every ordinary message."""

import math
from collections import Counter
from itertools import product

import pytest

from tests.serdes.formats.protobuf.generate import KEYS, Generator, text
from tests.serdes.formats.protobuf.helpers import generated, proto, schema, sized
from tests.serdes.formats.protobuf.test_properties import damaged
from tests.serdes.formats.protobuf.translations import Translations
from wiretag import EncodeError


def test_random_versions_and_damaged_messages():
    whole, others = Counter(), Counter()
    for seed in range(150):
        generator = Generator(seed)
        old = generator.file()
        both = Translations(schema(text(old)), schema(text(generator.evolved(old))), seed % 2)
        for _ in range(6 * both.plan.needed):
            body = both.encode(generator.value(generated(text(old)).DESCRIPTOR))
            whole[both.compare(body)] += 1
            others.update(map(both.compare, [body + body, damaged(body, generator.random)]))
    assert whole["compiled"] > 150
    assert not whole["declined"]
    assert min(others[each] for each in ("compiled", "declined", "refused")) > 30, others


@pytest.mark.parametrize("label", ["optional", "repeated"])
def test_every_pair_of_numeric_types_at_their_edges(label):
    kinds = [*KEYS[:-1], "float", "double", "E"]
    messages = " ".join(f"message Of_{kind} {{ {label} {kind} n = 1; }}" for kind in kinds)
    file = proto("", more=f"{messages} enum E {{ A = 0; }}")
    edges = [
        sign * 2**bits + step
        for bits in (0, 24, 31, 32, 53, 63, 64)
        for sign, step in product((1, -1), (-1, 0, 1))
    ]
    numbers = [*edges, *map(float, edges), True, False, -0.0, 0.1, 1.5, 1e300, math.inf, math.nan]
    outcomes = Counter()
    for writer, reader in product([schema(file, f"Of_{kind}") for kind in kinds], repeat=2):
        both = Translations(writer, reader)
        for number in numbers * both.plan.needed:
            try:
                body = both.encode({"n": [number] if label == "repeated" else number})
            except EncodeError:
                continue
            outcomes[both.compare(body)] += 1
    assert outcomes.keys() == {"compiled", "refused"}


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize(("kind", "key"), [("string", lambda n: "k" * n), ("sint32", int)])
def test_entries_become_a_map_unless_a_key_comes_twice(kind, key, count):
    entries = f"message NEntry {{ {kind} key = 1; int32 value = 2; }} repeated NEntry n = 1;"
    both = Translations(schema(proto(entries)), schema(proto(f"map<{kind}, int32> n = 1;")))
    body = both.encode({"n": [{"key": key(n), "value": n} for n in range(count)]})
    assert both.compare(body) == "compiled"
    for again in 0, count - 1:
        assert both.compare(body + both.encode({"n": [{"key": key(again)}]})) == "refused"


def test_bytes_become_text_only_where_python_decodes_them():
    both = Translations(schema(proto("bytes n = 1;")), schema(proto("string n = 1;")))
    leads = b"\x7f\x80\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"
    edges = b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0"
    for data, size in product(product(leads, edges, b"a\x80", b"a\xbf"), (1, 2, 3, 4)):
        data = b"12345678" + bytes(data[:size])
        is_text = data.decode(errors="ignore").encode() == data
        assert bool(both.plan.transcoder.body(sized(1, data))) == is_text, data
