"""Seeded random schemas, their next versions and their values, in a model of the tests' own."""

import json
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from uuid import UUID

from wiretag import Thrift

BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
BASE_TYPES = ("bool", *BITS, "double", "string", "binary", "uuid")


@dataclass
class Kind:
    kind: str
    name: str = ""
    parts: list = field(default_factory=list)
    fields: list = field(default_factory=list)
    symbols: dict = field(default_factory=dict)

    @property
    def is_scalar(self):
        return self.kind in (*BASE_TYPES, "enum")

    def __str__(self):
        inner = f"<{', '.join(map(str, self.parts))}>" if self.parts else ""
        return self.name or self.kind + inner


@dataclass
class Field:
    id: int
    name: str
    type: Kind
    mode: str = ""
    default: object = None


def schema(root, protocol="compact"):
    return Thrift("\n".join(_definitions(root)), root.name, protocol)


def _definitions(kind):
    if kind.kind == "enum":
        symbols = ", ".join(f"{name} = {number}" for name, number in kind.symbols.items())
        yield f"enum {kind} {{ {symbols} }}"
    elif kind.name:
        yield f"{kind.kind} {kind} {{ {'; '.join(map(_declaration, kind.fields))} }}"
    for inner in kind.parts + [each.type for each in kind.fields]:
        yield from _definitions(inner)


def _declaration(field):
    declared = f"{field.id}: {field.mode} {field.type} {field.name}"
    if field.default is None:
        return declared
    is_symbol = field.type.kind == "enum"
    literal = field.default if is_symbol else json.dumps(field.default, ensure_ascii=False)
    return f"{declared} = {literal}"


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self._numbers = count()

    def root(self):
        return self._struct("struct", 0)

    def kind(self, depth):
        nested = ("list", "list", "set", "map", "map", "struct", "struct", "union")
        inside = depth < 4 and self.random.random() < 0.55
        kind = self.random.choice(nested if inside else (*BASE_TYPES, "enum", "enum"))
        if kind in ("struct", "union"):
            return self._struct(kind, depth)
        if kind == "enum":
            numbers = self.random.sample([-(2**31), -1, 0, 1, 2, 3, 70, 2**31 - 1], 3)
            return Kind(kind, self._name("E"), symbols={self._name("S"): n for n in numbers})
        arity = {"list": 1, "set": 1, "map": 2}.get(kind, 0)
        return Kind(kind, parts=[self.kind(depth + 1) for _ in range(arity)])

    def value(self, kind):
        """As a reader gives it, but for fields that are unset and have a default."""
        random = self.random
        if kind.is_scalar:
            return self._scalar(kind)
        if kind.kind == "union":
            member = random.choice(kind.fields)
            return {member.name: self.value(member.type)}
        if kind.kind == "struct":
            chosen = [f for f in kind.fields if f.mode == "required" or random.random() < 0.8]
            unset = dict.fromkeys(each.name for each in kind.fields)
            return unset | {each.name: self.value(each.type) for each in chosen}
        size = random.choice([0, 1, 2, 3, 15] if kind.parts[-1].is_scalar else [0, 1, 2, 3])
        if kind.kind == "list":
            return [self.value(kind.parts[0]) for _ in range(size)]
        return self._keyed(kind, size)

    def evolved(self, kind, *, gently=False):
        """Another version. `gently` makes only the changes that wiretag can always read."""
        random = self.random
        if not gently and random.random() < 0.04:
            return self.kind(3)
        if kind.kind in BITS and random.random() < 0.15:
            wider = [each for each in BITS if BITS[each] >= BITS[kind.kind]]
            return Kind(random.choice(wider if gently else list(BITS)))
        if kind.kind in ("string", "binary") and random.random() < 0.15:
            return Kind("binary" if gently else random.choice(["string", "binary"]))
        if kind.kind == "enum" and random.random() < 0.5:
            return self._evolved_enum(kind, gently)
        parts = [self.evolved(each, gently=gently) for each in kind.parts]
        return replace(kind, parts=parts) if not kind.fields else self.next_version(kind, gently)

    def next_version(self, struct, gently=False):
        random, kind = self.random, struct.kind
        if not gently and random.random() < 0.05:
            kind = random.choice(["struct", "union"])
        fields = [self._evolved_field(f, gently) for f in struct.fields if random.random() < 0.85]
        if not fields or random.random() < 0.3:
            added = self._field(max((f.id for f in struct.fields), default=0) + 1, 3)
            fields.append(replace(added, mode="") if gently or random.random() < 0.8 else added)
        if not gently and len(fields) > 1 and random.random() < 0.1:
            fields[0].name, fields[1].name = fields[1].name, fields[0].name
        random.shuffle(fields)
        return Kind(kind, struct.name, fields=_as_members(fields) if kind == "union" else fields)

    def _evolved_field(self, old, gently):
        new = replace(old, type=self.evolved(old.type, gently=gently))
        if self.random.random() < 0.1:
            new.name = self._name("renamed")
        if self.random.random() < 0.1:
            new.mode = "optional" if gently else self.random.choice(["optional", "required"])
        if new.type != old.type or self.random.random() < 0.15:
            new.default = self._default(new.type)
        return new

    def _evolved_enum(self, enum, gently):
        numbers = list(enum.symbols.values())
        renumbered = dict(zip(enum.symbols, numbers[::-1], strict=True))
        choices = [
            enum.symbols | {self._name("S"): 1000},
            dict(list(enum.symbols.items())[1:]),
            {self._name("S"): number for number in numbers},
        ]
        return replace(enum, symbols=self.random.choice(choices + ([] if gently else [renumbered])))

    def _struct(self, kind, depth):
        ids = self.random.sample([*range(1, 9), 16, 17, 40, 300], self.random.randint(1, 5))
        fields = [self._field(number, depth) for number in ids]
        return Kind(
            kind, self._name("T"), fields=_as_members(fields) if kind == "union" else fields
        )

    def _field(self, number, depth):
        kind, mode = self.kind(depth + 1), self.random.choice(["", "optional", "required"])
        return Field(number, self._name("f"), kind, mode, self._default(kind))

    def _default(self, kind):
        item = kind.parts[0] if kind.kind == "list" else kind
        plain = item.kind in ("bool", *BITS, "string") or kind.kind == "enum"
        return self.value(kind) if plain and self.random.random() < 0.3 else None

    def _keyed(self, kind, size):
        if kind.parts[0].is_scalar:
            keys = dict.fromkeys(self.value(kind.parts[0]) for _ in range(size))
            return set(keys) if kind.kind == "set" else {k: self.value(kind.parts[1]) for k in keys}
        keys = [self.value(kind.parts[0]) for _ in range(min(size, 1))]
        if kind.kind == "set":
            return keys
        return [{"key": key, "value": self.value(kind.parts[1])} for key in keys]

    def _scalar(self, kind):
        random = self.random
        if kind.kind in BITS:
            most = 2 ** (BITS[kind.kind] - 1)
            return random.choice([-most, most - 1, random.randrange(-most, most), 0, -1, 64])
        return {
            "bool": lambda: random.random() < 0.5,
            "double": lambda: random.choice([random.uniform(-9, 9), -0.0, 5e-324, float("inf")]),
            "string": lambda: "".join(random.choices('az"é東🙂 ', k=random.choice([0, 1, 4, 130]))),
            "binary": lambda: random.randbytes(random.choice([0, 1, 4, 130])),
            "uuid": lambda: UUID(int=random.getrandbits(128)),
            "enum": lambda: random.choice(list(kind.symbols)),
        }[kind.kind]()

    def _name(self, stem):
        return f"{stem}{next(self._numbers)}"


def _as_members(fields):
    return [replace(each, mode="", default=None) for each in fields]
