"""Seeded random files, later versions of them, and values."""

import copy
import math
from dataclasses import dataclass
from random import Random

from tests.serdes.formats.protobuf.helpers import HEADS, is_map

SIGNED = ["int32", "int64", "sint32", "sint64", "sfixed32", "sfixed64"]
KEYS = [*SIGNED, "uint32", "uint64", "fixed32", "fixed64", "bool", "string"]
SCALARS = [*KEYS, "float", "double", "bytes", "E"]
MESSAGES = ["M", "A", "B"]


@dataclass
class Field:
    name: str
    number: int
    kind: str
    label: str
    key: str


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self._numbers = iter(self.random.sample([*range(1, 60), 300, 70_000, 2**29 - 1], 62))

    def file(self):
        random = self.random
        syntax = random.choice(list(HEADS))
        fields = {n: [self._field(n) for _ in range(random.randint(2, 6))] for n in MESSAGES}
        return {"syntax": syntax, "symbols": random.randint(2, 4), "fields": fields}

    def evolved(self, file):
        random, file = self.random, copy.deepcopy(file)
        if random.random() < 0.15:
            file["syntax"] = random.choice(list(HEADS))
        file["symbols"] = max(1, file["symbols"] + random.choice([0, 0, 0, 1, -1]))
        for _ in range(random.randint(1, 4)):
            message = random.choice(MESSAGES)
            fields, new = file["fields"][message], self._field(message)
            old = random.choice(fields or [new])
            match random.choice(["add", "remove", "remove", "name", "kind", "label"]):
                case "add":
                    fields.append(new)
                case "remove" if fields:
                    fields.remove(old)
                case "name" | "kind" | "label" as part:
                    setattr(old, part, getattr(new, part))
        return file

    def _field(self, message):
        random, number = self.random, next(self._numbers)
        kind = random.choice(MESSAGES if random.random() < 0.35 else [*SCALARS, "E", "E"])
        labels = ["plain", "optional", "repeated", "map", "oneof"] * 4 + ["required", "special"]
        return Field(f"f{number}", number, kind, random.choice(labels), random.choice(KEYS))

    def value(self, descriptor, depth=0):
        """A message's dict, with every key."""
        value, fields = {}, descriptor.fields
        chosen = self.random.choice([None, *(f for f in fields if in_oneof(f))])
        for field in fields:
            count = 0 if depth > 1 and leads_on(field) else self.random.randrange(4)
            if is_map(field):
                key, item = field.message_type.fields
                pairs = [(self.item(key), self.item(item, depth)) for _ in range(count)]
                value[field.name] = dict(pairs)
            elif field.is_repeated:
                value[field.name] = [self.item(field, depth) for _ in range(count)]
            elif field.is_required or field.has_default_value or not field.has_presence:
                value[field.name] = self.item(field, depth)
            else:
                wanted = count and (field is chosen or not in_oneof(field))
                value[field.name] = self.item(field, depth) if wanted else None
        return value

    def item(self, field, depth=0):
        choice = self.random.choice
        if field.message_type:
            return self.value(field.message_type, depth + 1)
        if field.enum_type:
            return choice(field.enum_type.values).name
        if bounds := BOUNDS.get(field.cpp_type):
            return choice([0, 1, 1, 2, 3, 300, *bounds, self.random.randint(*bounds)])
        if field.type == field.TYPE_BYTES:
            return choice([b"", b"abc", b"abc", b"\xff\0"])
        if field.type == field.TYPE_STRING:
            return choice(["", "größe", "x" * 200, f"text {self.random.random()}"])
        if field.type == field.TYPE_BOOL:
            return choice([False, True])
        return choice([0.0, 1.0, -2.5, math.inf, 0.1 if field.type == field.TYPE_DOUBLE else 2.0])


BOUNDS = {1: (-(2**31), 2**31 - 1), 2: (-(2**63), 2**63 - 1), 3: (0, 2**32 - 1), 4: (0, 2**64 - 1)}


def in_oneof(field):
    return bool(field.containing_oneof) and field.containing_oneof.name == "choice"


def leads_on(field):
    return field.message_type.fields[1].message_type if is_map(field) else field.message_type


def text(file):
    syntax = file["syntax"]
    symbols = " ".join(f"S{number} = {number};" for number in range(file["symbols"]))
    lines = [HEADS[syntax], "package shop;"]
    for name, fields in file["fields"].items():
        members = " ".join(_declared(f, syntax) for f in fields if f.label == "oneof")
        others = " ".join(_declared(f, syntax) for f in fields if f.label != "oneof")
        lines.append(f"message {name} {{ {others} {members and f'oneof choice {{ {members} }}'} }}")
    return "\n".join([*lines, f"enum E {{ {symbols} }}"])


def _declared(field, syntax):
    label, option, scalar = field.label, "", field.kind in SCALARS
    if label == "map":
        return f"map<{field.key}, {field.kind}> {field.name} = {field.number};"
    if label == "special" and syntax == 2023 and not scalar:
        option = "[features.message_encoding = DELIMITED]"
    elif label == "special" and syntax != 3 and field.kind in SIGNED:
        option = "[default = 3]"
    elif label == "plain" and syntax == 2023 and scalar:
        option = "[features.field_presence = IMPLICIT]"
    if label == "oneof" or (label, syntax) == ("plain", 3):
        label = ""
    elif label != "repeated" and (label, syntax, scalar) != ("required", 2, True):
        label = "" if syntax == 2023 else "optional"
    return f"{label} {field.kind} {field.name} = {field.number} {option};"


WELL_KNOWN = [
    "Timestamp",
    "Duration",
    "Int64Value",
    "Timestamp",
    "StringValue",
    "FloatValue",
    "Empty",
]


def text_without_cycles(file):
    """For Arrow. A field that would lead back to a message has a well-known type instead."""
    file = copy.deepcopy(file)
    for place, message in enumerate(MESSAGES):
        for field in file["fields"][message]:
            if field.kind in MESSAGES[: place + 1]:
                field.kind = f"google.protobuf.{WELL_KNOWN[field.number % len(WELL_KNOWN)]}"
    names = "timestamp", "duration", "wrappers", "empty"
    imports = "".join(f'import "google/protobuf/{name}.proto";' for name in names)
    return text(file).replace("package shop;", f"package shop; {imports}")
