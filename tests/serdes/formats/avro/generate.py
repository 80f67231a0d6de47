"""Seeded random Avro schemas, values and evolutions, made without the code under test.

A type is a graph of dicts and lists shaped like Avro's JSON, in which a named type is the same
dict wherever it is used. `Generator.text` spells one out as a schema.
"""

import copy
import json
import math
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from random import Random
from uuid import UUID

from wiretag.serdes.formats.avro import Duration

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [
    *[("int", name) for name in ("date", "time-millis")],
    ("long", "time-micros"),
    *[
        ("long", f"{zone}timestamp-{unit}")
        for zone in ("", "local-")
        for unit in ("millis", "micros", "nanos")
    ],
    *[("bytes", name) for name in ("decimal", "big-decimal")],
    *[("fixed", name) for name in ("decimal", "uuid", "duration")],
    ("string", "uuid"),
]
PROMOTIONS = {
    "int": ["long", "float", "double"],
    "long": ["float", "double"],
    "float": ["double"],
    "string": ["bytes"],
}
# Some look like the JSON form of another type, or like a branch's name.
TEXTS = ["", "A", "null", "map", "NaN", "1.5", "YQ==", "2020-01-02", "é\0東😀", "x" * 1100]
FLOATS = [0.0, -0.0, 1.5, 0.1, 1e-45, 3.4e38, math.inf, -math.inf, math.nan]
DEEP = 4


def label(node):
    return node.get("name", node["type"])


def unlabelled(value):
    """What a reader gives for a value from `Generator.value`."""
    if type(value) is tuple:
        return unlabelled(value[1])
    if isinstance(value, dict):
        return {key: unlabelled(item) for key, item in value.items()}
    return [unlabelled(item) for item in value] if isinstance(value, list) else value


def nodes(root):
    found = [root]
    for node in found:
        if isinstance(node, list):
            parts = node
        else:
            parts = [each["type"] for each in node.get("fields", [])]
            parts += [node[key] for key in ("items", "values") if key in node]
        for part in parts:
            if not any(part is each for each in found):
                found.append(part)
    return found


class Generator:
    """With `plain_defaults`, only fields whose JSON default is also their Python value get one."""

    def __init__(self, seed, *, plain_defaults=False):
        self.random = Random(seed)
        self._plain_defaults = plain_defaults
        self._numbers = count()
        self._finished = []
        self._open = []

    def schema(self):
        self._finished = []
        return self._with_defaults(self._record(0))

    def text(self, root):
        return json.dumps(self._spelled(root, "", set()))

    def value(self, node, depth=0):
        """Each union's value is `(branch, value)`, which wiretag and fastavro both write."""
        if isinstance(node, list):
            branch = node[0] if depth > DEEP else self.random.choice(node)
            return label(branch), self.value(branch, depth)
        size = 0 if depth > DEEP else self.random.randrange(4)
        match node["type"]:
            case "record":
                return {f["name"]: self.value(f["type"], depth + 1) for f in node["fields"]}
            case "array":
                return [self.value(node["items"], depth + 1) for _ in range(size)]
            case "map":
                keys = self.random.sample(TEXTS, size)
                return {key: self.value(node["values"], depth + 1) for key in keys}
        return self._logical_value(node) if "logicalType" in node else self._plain_value(node)

    def evolved(self, root):
        """A later version. Most can read what `root` wrote; some cannot."""
        root = copy.deepcopy(root)
        self._finished = []
        in_unions = [id(each) for node in nodes(root) if isinstance(node, list) for each in node]
        for node in nodes(root):
            if self.random.random() < 0.5:
                continue
            if isinstance(node, list):
                self._change_branches(node)
            elif node["type"] == "record":
                self._change_fields(node)
            elif node["type"] == "enum":
                self._change_symbols(node)
            elif node["type"] in PROMOTIONS and len(node) == 1 and id(node) not in in_unions:
                node["type"] = self.random.choice(PROMOTIONS[node["type"]])
        return self._with_defaults(root)

    # Types. A union's first branch never leads back, so that values and defaults can end.

    def _type(self, depth, *, may_recur=False):
        if may_recur and self._open and self.random.random() < 0.2:
            return self.random.choice(self._open)
        kinds = ["primitive"] * 3 + ["logical"] * 3 + ["enum", "fixed", "again"]
        kinds += ["record", "record", "array", "map"] * (depth < 3)
        match self.random.choice(kinds):
            case "logical":
                return self._logical()
            case "enum":
                return self._named("enum", symbols=self.random.sample("ABCDE", 3))
            case "fixed":
                return self._named("fixed", size=self.random.choice([1, 1, 3, 16]))
            case "again" if self._finished:
                return self.random.choice(self._finished)
            case "record":
                return self._record(depth + 1)
            case "array":
                return {"type": "array", "items": self._member(depth + 1, may_recur=True)}
            case "map":
                return {"type": "map", "values": self._member(depth + 1, may_recur=True)}
        return {"type": self.random.choice(PRIMITIVES)}

    def _member(self, depth, *, may_recur=False):
        if self.random.random() < 0.7:
            return self._type(depth, may_recur=may_recur)
        branches = [{"type": "null"} if self.random.random() < 0.5 else self._type(depth)]
        branches += [self._type(depth, may_recur=True) for _ in range(self.random.randrange(4))]
        if branches[-1]["type"] == "record":
            twin = [dict(each) for each in branches[-1]["fields"]]
            if not any(branches[-1] is each for each in self._open):
                branches.append(self._named("record", fields=twin))
        distinct = {}
        for branch in branches:
            distinct.setdefault(label(branch), branch)
        return list(distinct.values())

    def _record(self, depth):
        record = {"type": "record", "name": self._name(), "fields": []}
        self._open.append(record)
        size = self.random.randrange(4) if depth else self.random.randrange(2, 7)
        record["fields"] = [self._field(name, depth, 0.4) for name in "abcdef"[:size]]
        self._finished.append(self._open.pop())
        return record

    def _field(self, name, depth, chance_of_default):
        field = {"name": name, "type": self._member(depth)}
        return field | {"default": None} if self.random.random() < chance_of_default else field

    def _logical(self):
        kind, name = self.random.choice(LOGICAL)
        node = {"logicalType": name}
        if name == "decimal":
            node["precision"] = self.random.choice([1, 4, 17, 18, 19, 38])
            node["scale"] = self.random.randint(0, node["precision"])
        if kind != "fixed":
            return {"type": kind, **node}
        size = {"uuid": 16, "duration": 12}.get(name) or node["precision"] // 2 + 1
        return self._named("fixed", size=size, **node)

    def _named(self, kind, **members):
        self._finished.append({"type": kind, "name": self._name(), **members})
        return self._finished[-1]

    def _name(self):
        return f"{self.random.choice(['shop', 'shop', 'com.acme'])}.T{next(self._numbers)}"

    def _spelled(self, node, namespace, defined):
        if isinstance(node, list):
            return [self._spelled(each, namespace, defined) for each in node]
        node, briefly = dict(node), self.random.random() < 0.6
        if name := node.get("name"):
            space, _, short = name.rpartition(".")
            if name in defined:
                return short if briefly and space == namespace else name
            defined.add(name)
            if briefly:
                node |= {"name": short} | ({} if space == namespace else {"namespace": space})
            namespace = space
        for key in node.keys() & {"items", "values"}:
            node[key] = self._spelled(node[key], namespace, defined)
        if "fields" in node:
            node["fields"] = [
                each | {"type": self._spelled(each["type"], namespace, defined)}
                for each in node["fields"]
            ]
        return node["type"] if len(node) == 1 and briefly else node

    # Defaults

    def _with_defaults(self, root):
        for node in nodes(root):
            for field in node.get("fields", []) if isinstance(node, dict) else []:
                if self._plain_defaults and not all(map(_is_plain, nodes(field["type"]))):
                    field.pop("default", None)
                elif "default" in field:
                    field["default"] = self._default(field["type"])
        return root

    def _default(self, node):
        if isinstance(node, list):
            return self._default(node[0])
        # Java cannot parse a default that holds the record being defined.
        flat = not any("fields" in each for each in nodes(node))
        match node["type"]:
            case "record":
                return {f["name"]: self._default(f["type"]) for f in node["fields"]}
            case "array":
                return [self._default(node["items"])] if flat else []
            case "map":
                return {"k": self._default(node["values"])} if flat else {}
            case "enum":
                return node["symbols"][0]
            case "fixed":
                return "ÿ" * node["size"]
            case "bytes":
                return "\2\7\4" if node.get("logicalType") == "big-decimal" else "ÿ"
            case "string":
                return str(UUID(int=7)) if "logicalType" in node else "é"
        return {"null": None, "boolean": True, "int": 7, "long": 9}.get(node["type"], 1.5)

    # Values

    def _between(self, lowest, highest):
        near_power = self.random.choice([1, -1]) * 2 ** self.random.randrange(64)
        choices = [lowest, highest, 0, -1, near_power, near_power - 1]
        choices += [self.random.randint(lowest, highest), self.random.randrange(100)]
        return self.random.choice([each for each in choices if lowest <= each <= highest])

    def _plain_value(self, node):
        match node["type"]:
            case "boolean":
                return self.random.random() < 0.5
            case "int":
                return self._between(-(2**31), 2**31 - 1)
            case "long":
                return self._between(-(2**63), 2**63 - 1)
            case "float":
                return struct.unpack("f", struct.pack("f", self.random.choice(FLOATS)))[0]
            case "double":
                return self.random.choice([*FLOATS, 5e-324, 1.7e308, self.random.random()])
            case "bytes":
                return self.random.randbytes(self.random.choice([0, 1, 16, 64]))
            case "fixed":
                return self.random.randbytes(node["size"])
            case "string":
                return self.random.choice(TEXTS)
            case "enum":
                return self.random.choice(node["symbols"])
        return None

    def _logical_value(self, node):
        name = node["logicalType"]
        if name == "uuid":
            return UUID(int=self._between(0, 2**128 - 1))
        if name == "duration":
            return Duration(*[self._between(0, 2**32 - 1) for _ in range(3)])
        if name.endswith("decimal"):
            most = 10 ** node.get("precision", 50) - 1
            scale = node.get("scale", self.random.randint(-9, 9))
            return Decimal(f"{self._between(-most, most)}e{-scale}")
        if name.endswith("nanos"):
            return self._between(-(2**63), 2**63 - 1)
        if name == "date":
            return date.fromordinal(self._between(1, date.max.toordinal()))
        epoch = datetime(1970, 1, 1)
        tick = timedelta(microseconds=1000 if name.endswith("millis") else 1)
        ticks = self._between((datetime.min - epoch) // tick, (datetime.max - epoch) // tick)
        moment = epoch + ticks * tick
        if "timestamp" not in name:
            return moment.time()
        return moment if name.startswith("local") else moment.replace(tzinfo=UTC)

    # Evolutions

    def _change_fields(self, record):
        fields, new_name = record["fields"], f"n{next(self._numbers)}"
        change = self.random.choice(["add", "remove", "rename", "reorder"]) if fields else "add"
        if change == "add":
            fields.insert(self.random.randint(0, len(fields)), self._field(new_name, 2, 0.9))
        elif change == "remove":
            del fields[self.random.randrange(len(fields))]
        elif change == "rename":
            field = self.random.choice(fields)
            field.update(name=new_name, aliases=[*field.get("aliases", []), field["name"]])
        else:
            self.random.shuffle(fields)

    def _change_symbols(self, enum):
        enum["symbols"] = self.random.sample("ABCDE", self.random.randint(2, 5))
        enum.pop("default", None)
        if self.random.random() < 0.7:
            enum["default"] = self.random.choice(enum["symbols"])

    def _change_branches(self, union):
        others = union[1:]
        self.random.shuffle(others)
        if self.random.random() < 0.3:
            others = others[1:]
        elif label(added := self._type(2)) not in map(label, union):
            others.insert(0, added)
        union[1:] = others


def _is_plain(node):
    if isinstance(node, list):
        return True
    return "logicalType" not in node and node["type"] not in ("bytes", "fixed")
