"""Random schemas, random next versions of them, and random values."""

import copy
from random import Random

from tests.serdes.formats.json_schema.helpers import BOOL, INT, NUMBER, TEXT, array, mapping

NAMES = "abcdef"


class Events:
    """Schemas as people write them for events. Its values owe nothing to wiretag's sampler."""

    def __init__(self, seed):
        self.random = Random(seed)

    def schema(self, depth=0):
        kind = (
            "object" if depth == 0 else self.random.choice(["scalar"] * depth + [*"oam", "union"])
        )
        if kind in ("object", "o") and depth < 4:
            return self.record(depth)
        if kind in ("a", "m") and depth < 4:
            return (array if kind == "a" else mapping)(self.schema(depth + 1))
        if kind == "union" and depth < 3:
            tagged = [self.record(depth, tag) for tag in ("paid", "refund")]
            return {self.random.choice(["anyOf", "oneOf"]): [{"type": "null"}, *tagged]}
        return dict(self.random.choice([INT, NUMBER, TEXT, BOOL]))

    def record(self, depth, tag=None):
        names = self.random.sample(NAMES, self.random.randint(1, 4))
        properties = {name: self.schema(depth + 1) for name in names}
        made = {"type": "object", "properties": properties, "required": names[:1]}
        if tag:
            properties["tag"] = {"const": tag}
            made["required"].append("tag")
        return made | {"additionalProperties": self.random.random() < 0.25}

    def evolved(self, schema):
        """Optional properties come and go."""
        schema = dict(schema)
        for keyword in ("items", "additionalProperties"):
            if isinstance(schema.get(keyword), dict):
                schema[keyword] = self.evolved(schema[keyword])
        for keyword in {"anyOf", "oneOf"} & schema.keys():
            schema[keyword] = [self.evolved(each) for each in reversed(schema[keyword])]
        if "properties" in schema:
            schema["properties"] = {
                name: self.evolved(each)
                for name, each in schema["properties"].items()
                if name in schema["required"] or self.random.random() < 0.6
            }
            if self.random.random() < 0.4:
                added = self.random.choice([TEXT, array(INT)])
                schema["properties"]["added"] = added | {"default": self.value(added)}
        return schema

    def value(self, schema):
        random = self.random
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return self.value(random.choice(branches))
        if "properties" in schema:
            return {
                name: self.value(each)
                for name, each in schema["properties"].items()
                if name in schema["required"] or random.random() < 0.8
            }
        match schema.get("type"):
            case "array":
                return [self.value(schema["items"]) for _ in range(random.randrange(4))]
            case "object":
                keys = random.sample(["k1", "ké", "k 3"], random.randrange(3))
                return {key: self.value(schema["additionalProperties"]) for key in keys}
            case "integer":
                return random.randrange(-(2 ** random.randrange(64)), 2 ** random.randrange(65))
            case "number":
                return random.uniform(-1, 1) * 10.0 ** random.randrange(-9, 20)
            case "string":
                return "".join(random.choices('ab"\\\n[{é東🙂', k=random.choice([0, 3, 40, 300])))
            case "boolean":
                return random.random() < 0.5
        return schema.get("const")


def branch(schema, value):
    """The branch of one of those schemas that a value is."""
    for each in schema.get("anyOf") or schema.get("oneOf") or ():
        if each.get("properties", {}).get("tag", {}).get("const") == (value and value["tag"]):
            return each
    return schema


def as_read(schema, value):
    """What a reader with one of those schemas must make of a value."""
    schema = branch(schema, value)
    if isinstance(value, list):
        return [as_read(schema["items"], item) for item in value]
    if not isinstance(value, dict):
        return value
    known, others = schema.get("properties", {}), schema["additionalProperties"]
    read = {
        key: item if known.get(key, others) is True else as_read(known.get(key, others), item)
        for key, item in value.items()
        if key in known or others
    }
    return {name: each["default"] for name, each in known.items() if "default" in each} | read


class Keywords:
    """Any keywords in any combination, over so few names and numbers that they often meet."""

    def __init__(self, seed):
        self.random = Random(seed)

    def document(self):
        return {**self.schema(0), "definitions": {"d": self.schema(1, refers=False)}}

    def schema(self, depth, refers=True):
        if depth and self.random.random() < 0.1:
            return self.random.choice([True, False, {"$ref": "#/definitions/d"} if refers else {}])
        kind = self.random.choice(["string", "integer", "number", "object", "object", "array"])
        made = {"type": kind} if self.random.random() < 0.8 else {}
        for _ in range(self.random.randrange(4 - min(depth, 2))):
            made |= self.keyword(kind, depth, refers)
        return made

    def keyword(self, kind, depth, refers=True):
        random, size = self.random, self.random.randrange(4)

        def inner():
            return self.schema(depth + 1, refers) if depth < 3 else {}

        def some():
            return [inner() for _ in range(random.randint(1, 3))]

        number = {
            **dict.fromkeys(["minimum", "maximum"], lambda: size * 1.5),
            **dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], lambda: size),
            "multipleOf": lambda: random.choice([0.5, 1, 2, 3]),
        }
        own = {
            "integer": number,
            "number": number,
            "string": {
                **dict.fromkeys(["minLength", "maxLength"], lambda: size),
                "pattern": lambda: random.choice(["^a", "b$", "^[ab]{1,2}$"]),
            },
            "array": {
                **dict.fromkeys(["minItems", "maxItems"], lambda: size),
                **dict.fromkeys(["additionalItems", "contains"], inner),
                "items": lambda: random.choice([{"allOf": [inner()]}, some()]),
                "uniqueItems": lambda: True,
            },
            "object": {
                **dict.fromkeys(["minProperties", "maxProperties"], lambda: size),
                "properties": lambda: {name: inner() for name in random.sample("abc", size)},
                "required": lambda: random.sample("abc", size // 2 + 1),
                "additionalProperties": lambda: random.choice([False, inner()]),
                "patternProperties": lambda: {random.choice(["^a", "^x"]): inner()},
                "dependencies": lambda: {"a": random.choice([["b"], inner()])},
                "propertyNames": lambda: {"maxLength": size},
            },
        }[kind]
        general = {
            **dict.fromkeys(["anyOf", "oneOf", "allOf"], some),
            **dict.fromkeys(["not", "if"], inner),
            "enum": lambda: [self.value(2) for _ in range(3)],
        }
        table = general if random.random() < 0.25 else own
        word = random.choice(list(table))
        return {word: table[word]()} | ({"then": inner(), "else": inner()} if word == "if" else {})

    def evolved(self, document):
        """With one keyword changed, added or removed, somewhere."""
        document = copy.deepcopy(document)
        places = [document]
        for place in places:
            for word, part in place.items():
                named = word in ("properties", "patternProperties", "definitions", "dependencies")
                parts = part.values() if named else part if isinstance(part, list) else [part]
                places += [each for each in parts if isinstance(each, dict) and word != "enum"]
        place = self.random.choice(places)
        if (words := [w for w in place if w != "definitions"]) and self.random.random() < 0.5:
            del place[self.random.choice(words)]
        else:
            place |= self.keyword(place.get("type", "object"), 2, refers=False)
        return document

    def value(self, depth=0):
        random, kind = self.random, self.random.randrange(6 if depth < 2 else 4)
        if kind == 4:
            return [self.value(depth + 1) for _ in range(random.randrange(4))]
        if kind == 5:
            return {k: self.value(depth + 1) for k in random.sample("abcx", random.randrange(4))}
        texts = ["", "a", "b", "ab", "ba", "abb", "aaab"]
        return random.choice([texts, range(-1, 7), [0.5, 1.25, 1.5, 4.5], [None, True]][kind])
