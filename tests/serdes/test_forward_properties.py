"""Random edits in every format, with the truth kept beside them: `forward` is right or refuses."""

import copy
import dataclasses
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import count
from random import Random

import pytest
from google.protobuf.message_factory import GetMessageClass

from wiretag import (
    Asn1,
    Avro,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
    Xml,
)

LISTS, PLACES = ("lines", "later"), ("first", "second")


@dataclass
class Line:
    product: int
    currency: str


@dataclass
class Order:
    lines: list[Line]
    later: list[Line]
    first: Line
    second: Line
    named: dict[str, Line]


def avro(newer):
    def record(name, **fields):
        listed = [{"name": key, "type": kind} for key, kind in fields.items()]
        listed += [{"name": "secret", "type": "string", "default": ""}] * newer
        return {"type": "record", "name": name, "fields": listed}

    lines = {"type": "array", "items": record("Line", product="long", currency="string")}
    others = {"later": lines | {"items": "Line"}, "first": "Line", "second": ["null", "Line"]}
    return Avro(record("Order", lines=lines, **others, named={"type": "map", "values": "Line"}))


def protobuf(newer):
    secret = "string secret = 9;" * newer
    return Protobuf(f"""syntax = "proto3";
        message Order {{ repeated Line lines = 1; repeated Line later = 2; Line first = 3;
            Line second = 4; map<string, Line> named = 5; {secret} }}
        message Line {{ int64 product = 1; string currency = 2; {secret} }}""")


def thrift(newer):
    secret = "9: optional string secret" * newer
    return Thrift(f"""struct Line {{ 1: i64 product 2: string currency {secret} }}
        struct Order {{ 1: list<Line> lines 2: list<Line> later 3: Line first 4: Line second
            5: map<string, Line> named {secret} }}""")


def json_schema(newer):
    def closed(**properties):
        properties |= {"secret": {"type": "string"}} if newer else {}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    line = closed(product={"type": "integer"}, currency={"type": "string"})
    lines, named = (
        {"type": "array", "items": line},
        {"type": "object", "additionalProperties": line},
    )
    whole = closed(lines=lines, later=lines, first=line, second=line, named=named)
    return JsonSchema({"title": "Order", **whole})


# XML and ASN.1 have no maps, so there `named` is a record of the two keys that are used.


def xml(newer):
    def record(name, **fields):
        inside = "".join(f'<xs:element name="{key}" {rest}/>' for key, rest in fields.items())
        secret = '<xs:attribute name="secret" type="xs:string"/>' * (newer and name != "Named")
        content = f"<xs:sequence>{inside}</xs:sequence>{secret}"
        return f'<xs:complexType name="{name}">{content}</xs:complexType>'

    line, lines = 'type="Line"', 'type="Line" minOccurs="0" maxOccurs="unbounded"'
    return Xml(f"""<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
        <xs:element name="Order" type="Order"/> {record("Named", a=line, b=line)}
        {record("Line", product='type="xs:long"', currency='type="xs:string"')}
        {record("Order", lines=lines, later=lines, first=line, second=line, named='type="Named"')}
        </xs:schema>""")


def asn1(newer):
    secret = ", secret UTF8String OPTIONAL" * newer
    return Asn1(f"""M DEFINITIONS AUTOMATIC TAGS ::= BEGIN
        Line ::= SEQUENCE {{ product INTEGER, currency UTF8String, ... {secret} }}
        Order ::= SEQUENCE {{ lines SEQUENCE OF Line, later SEQUENCE OF Line, first Line,
            second Line, named SEQUENCE {{ a Line, b Line }}, ... {secret} }} END""")


FORMATS = {
    "xml": xml,
    "asn1": asn1,
    "avro": avro,
    "protobuf": protobuf,
    "thrift": thrift,
    "json": json_schema,
    "msgpack": lambda newer: MessagePack(json_schema(newer)),
}


@dataclass
class Known:
    """What the test knows of one line."""

    product: int
    currency: str
    secret: str
    is_as_read: bool = True
    """Whether no other line, now or in the message, has these values."""
    has_twin: bool = False
    is_only_equal: bool = False


class Dicts:
    copies_are_marked = True

    def field(self, whole, name):
        return whole[name]

    def make(self, product, currency):
        return {"product": product, "currency": currency}

    def set_product(self, line, product):
        line["product"] = product

    def copy(self, line, random):
        return random.choice([dict, copy.copy, copy.deepcopy, lambda each: {**each}])(line)

    def put(self, whole, name, key, line):
        if key is None:
            whole[name] = line
        else:
            self.field(whole, name)[key] = line

    def stored(self, line):
        """What stays usable after its place is given to another."""
        return line


class Instances(Dicts):
    copies_are_marked = False
    field = staticmethod(getattr)
    make = Line

    def set_product(self, line, product):
        line.product = product

    def copy(self, line, random):
        return random.choice([dataclasses.replace, copy.copy, copy.deepcopy])(line)

    def put(self, whole, name, key, line):
        setattr(whole, name, line) if key is None else super().put(whole, name, key, line)


class Messages(Instances):
    copies_are_marked = True

    def __init__(self, line):
        self.make = lambda product, currency: line(product=product, currency=currency)

    def copy(self, line, random):
        return copy.deepcopy(line)

    def put(self, whole, name, key, line):
        (getattr(whole, name) if key is None else getattr(whole, name)[key]).CopyFrom(line)

    def stored(self, line):
        return copy.deepcopy(line)


class Handler:
    """Makes each edit twice: to the event, and to the truth."""

    def __init__(self, seed, first_number):
        self.random, self.numbers = Random(seed), count(first_number + 10)
        secrets = (f"s{n}" if self.random.random() < 0.8 else "" for n in count())

        def line():
            return Known(first_number + self.random.randrange(5), self.currency(), next(secrets))

        self.truth = {name: [line() for _ in range(self.random.randrange(4))] for name in LISTS}
        self.truth |= {name: line() for name in PLACES} | {"named": {"a": line(), "b": line()}}
        lines = [self.known(place) for place in self.places()]
        alike = Counter((each.product, each.currency) for each in lines)
        for each in lines:
            each.is_as_read = alike[each.product, each.currency] == 1
        self.made = set()
        self.has_unrecognisable = self.has_removed = False

    def currency(self):
        return self.random.choice(["EUR", "NOK", "k"])

    def places(self):
        listed = [(name, index) for name in LISTS for index in range(len(self.truth[name]))]
        return [*listed, *((name, None) for name in PLACES), ("named", "a"), ("named", "b")]

    def known(self, place):
        name, key = place
        return self.truth[name] if key is None else self.truth[name][key]

    def seen(self, place):
        name, key = place
        found = self.kind.field(self.event.value, name)
        return found if key is None else found[key]

    def put(self, place, line, known):
        name, key = place
        self.kind.put(self.event.value, name, key, line)
        if key is None:
            self.truth[name] = known
        else:
            self.truth[name][key] = known

    def append(self, line, known):
        name = self.random.choice(LISTS)
        self.kind.field(self.event.value, name).append(line)
        self.truth[name].append(known)

    def expected(self):
        return whole(self.truth, lambda each: (each.product, each.currency, each.secret))

    def written(self):
        def line(each):
            fields = {"product": each.product, "currency": each.currency}
            return fields | ({"secret": each.secret} if each.secret else {})

        return whole(self.truth, line) | {"secret": "own"}

    def handle(self, event, kind):
        self.event, self.kind = event, kind
        for _ in range(self.random.randrange(1, 4)):
            edit = self.random.choice(EDITS)
            self.made.add(edit.__name__)
            edit(self, self.random.choice(self.places()))

    @property
    def is_certain(self):
        return not (self.has_unrecognisable and self.has_removed)

    def changed(self, known):
        known.product, known.is_as_read = next(self.numbers), False
        return known.product

    def lost_its_identity(self, known):
        """A copy with no mark is still known by being equal to just one removed line."""
        if not known.is_as_read:
            self.has_unrecognisable = self.has_removed = True
        known.is_only_equal = True

    def was_copied(self, known):
        if isinstance(self.kind, Messages) and not known.secret:  # It has nothing for a mark.
            self.has_unrecognisable = self.has_removed = True

    # The edits

    def edit_in_place(self, place):
        known = self.known(place)
        self.kind.set_product(self.seen(place), self.changed(known))
        if known.is_only_equal:
            self.lost_its_identity(known)

    def swap(self, place):
        other = self.random.choice(self.places())
        moved = [(self.kind.stored(self.seen(each)), self.known(each)) for each in (place, other)]
        for target, (line, known) in zip((other, place), moved, strict=True):
            self.put(target, line, known)
            self.was_copied(known)

    def take(self, place):
        name, index = place
        return self.kind.field(self.event.value, name).pop(index), self.truth[name].pop(index)

    def move(self, place):
        if place[0] in LISTS:
            line, known = self.take(place)
            self.append(line, known)
            self.was_copied(known)

    def remove(self, place):
        if place[0] in LISTS:
            self.take(place)
            self.has_removed = True

    def copy(self, place):
        known = self.known(place)
        if self.kind.copies_are_marked or not known.has_twin:
            self.put(place, self.kind.copy(self.seen(place), self.random), known)
            self.was_copied(known) if self.kind.copies_are_marked else self.lost_its_identity(known)

    def rebuild(self, place):
        known = self.known(place)
        if known.has_twin:
            return  # Beside its original, a rebuilt line is a new one.
        if self.random.random() < 0.5:
            self.changed(known)
        line = self.kind.make(known.product, self.kind.field(self.seen(place), "currency"))
        if place[0] in LISTS and self.random.random() < 0.3:
            self.take(place)
            self.append(line, known)
        else:
            self.put(place, line, known)
        self.lost_its_identity(known)

    def replace(self, place):
        known = self.known(place)
        if known.is_only_equal:
            return  # `replace` needs a part whose identity does not rest on its values.
        twin = dataclasses.replace(known)
        line = self.event.replace(self.seen(place), product=self.changed(twin))
        if self.random.random() < 0.5:
            self.put(place, line, twin)
        else:
            known.has_twin = twin.has_twin = True
            self.append(line, twin)

    def borrow_a_value(self, place):
        """Another line, whose currency is the very object that was read."""
        currency = self.kind.field(self.seen(place), "currency")
        known = Known(next(self.numbers), currency, "", is_as_read=False, has_twin=True)
        line = self.kind.make(known.product, currency)
        if self.random.random() < 0.5:
            line = self.event.carry(None, line)
        else:
            self.has_unrecognisable = True
        if self.random.random() < 0.5:
            self.append(line, known)
        else:
            self.put(place, line, known)
            self.has_removed = True


EDITS = [
    *(Handler.edit_in_place, Handler.swap, Handler.move, Handler.remove, Handler.copy),
    *(Handler.rebuild, Handler.replace, Handler.borrow_a_value),
]


def whole(order, line):
    listed = {name: list(map(line, order[name])) for name in LISTS}
    named = {key: line(each) for key, each in order["named"].items()}
    return listed | {name: line(order[name]) for name in PLACES} | {"named": named}


@cache
def services(form, reads):
    registry, newer, older = Registry("memory://"), FORMATS[form](True), FORMATS[form](False)
    schema, into, kind = newer if reads == "classes that lack a field" else older, None, Dicts()
    if reads == "generated messages":
        line, order = (
            GetMessageClass(older._file.messages[n].descriptor) for n in ("Line", "Order")
        )
        schema, kind = Protobuf(order), Messages(line)
    elif reads != "dicts":
        into, kind = Order, Instances()
    if form == "avro" and into:
        into = dataclasses.make_dataclass("Order", [("second", Line | None)], bases=(Order,))
    produce, relay = (Serializer(registry, each, subject="s") for each in (newer, schema))
    return produce, Deserializer(registry, schema, into=into), relay, Deserializer(registry), kind


def is_refused(form, reads, handler):
    produce, deserialize, relay, consume, kind = services(form, reads)
    event = deserialize.read(produce(handler.written()))
    handler.handle(event, kind)
    try:
        out = consume(relay.forward(event))
    except EncodeError as error:
        refusal = str(error)
    else:
        lines = whole(
            out, lambda each: (each["product"], each["currency"], each.get("secret") or "")
        )
        assert (lines, out["secret"]) == (handler.expected(), "own")
        return False
    assert "event.carry(old, new)" in refusal
    assert not handler.is_certain, refusal
    return True


READERS = ["dicts", "classes", "classes that lack a field"]


@pytest.mark.parametrize(
    ("form", "reads"),
    [*((form, reads) for form in FORMATS for reads in READERS), ("protobuf", "generated messages")],
)
def test_forward_is_right_or_refuses(form, reads):
    tally = Counter()
    for seed in range(300):
        small, large = Handler(seed, 1), Handler(seed, 10**12)
        refused = is_refused(form, reads, small)
        assert is_refused(form, reads, large) == refused, seed
        tally.update(["refused"] if refused else small.made)
    assert len(tally) == len(EDITS) + 1
    assert min(tally.values()) >= 10, tally


@pytest.mark.parametrize("reads", READERS)
@pytest.mark.parametrize("form", FORMATS)
def test_a_line_may_be_added_beside_one_that_is_known_by_its_value(form, reads):
    produce, deserialize, relay, consume, kind = services(form, reads)
    line = {"product": 1, "currency": "EUR", "secret": "kept"}
    event = deserialize.read(produce(Handler(0, 100).written() | {"lines": [line]}))
    kind.field(event.value, "lines")[:] = kind.make(1, "EUR"), kind.make(2, "EUR")
    lines = consume(relay.forward(event))["lines"]
    assert [each.get("secret") or "" for each in lines] == ["kept", ""]
