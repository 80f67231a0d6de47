"""Apache Thrift's Python library, on classes like those that its compiler would generate."""

from thrift import TSerialization
from thrift.protocol import TBinaryProtocol, TCompactProtocol
from thrift.protocol.TBase import TBase
from thrift.Thrift import TType

FACTORIES = {
    "compact": [
        TCompactProtocol.TCompactProtocolFactory(),
        TCompactProtocol.TCompactProtocolAcceleratedFactory(fallback=False),
    ],
    "binary": [
        TBinaryProtocol.TBinaryProtocolFactory(),
        TBinaryProtocol.TBinaryProtocolAcceleratedFactory(fallback=False),
    ],
}
_TTYPES = {"i8": "BYTE", "enum": "I32", "binary": "STRING", "union": "STRUCT"}


class Apache:
    def __init__(self, root):
        self._root = root
        self._classes = {}
        self._spec(root)

    def write(self, value, factory):
        return TSerialization.serialize(self._theirs(self._root, value), factory)

    def read(self, body, factory):
        empty = self._classes[self._root.name]()
        return TSerialization.deserialize(empty, body, factory)

    def _spec(self, kind):
        """Containers are read as immutable ones, since they may be keys."""
        ttype = getattr(TType, _TTYPES.get(kind.kind, kind.kind.upper()))
        if kind.parts:
            return ttype, (*[item for part in kind.parts for item in self._spec(part)], True)
        if kind.is_scalar:
            return ttype, {"string": "UTF8", "binary": "BINARY"}.get(kind.kind)
        spec = [None] * (max(each.id for each in kind.fields) + 1)
        for each in kind.fields:
            inner, arguments = self._spec(each.type)
            spec[each.id] = (each.id, inner, each.name, arguments, None)
        members = {each.name: self._theirs(each.type, each.default) for each in kind.fields}
        members |= {
            "thrift_spec": tuple(spec),
            "__eq__": object.__eq__,
            "__hash__": object.__hash__,
        }
        cls = self._classes[kind.name] = type(kind.name, (TBase,), members)
        return ttype, [cls, cls.thrift_spec]

    def _theirs(self, kind, value):
        if value is None or kind.is_scalar:
            return kind.symbols.get(value, value)
        if kind.kind == "map":
            keys, items = kind.parts
            return _Map({self._theirs(keys, k): self._theirs(items, v) for k, v in _pairs(value)})
        if kind.parts:
            return tuple(self._theirs(kind.parts[0], item) for item in value)
        struct = self._classes[kind.name]()
        for each in kind.fields:
            setattr(struct, each.name, self._theirs(each.type, value.get(each.name, each.default)))
        return struct


class _Map(dict):
    __hash__ = object.__hash__


def comparable(kind, value):
    """A value of ours or Apache's, with numbers for symbols, and in an order of its own."""
    if value is None or kind.is_scalar:
        return kind.symbols.get(value, value)
    if kind.kind == "map":
        pairs = [tuple(map(comparable, kind.parts, pair)) for pair in _pairs(value)]
        return sorted(pairs, key=repr)
    if kind.parts:
        items = [comparable(kind.parts[0], item) for item in value]
        return items if kind.kind == "list" else sorted(items, key=repr)
    get = value.get if isinstance(value, dict) else value.__getattribute__
    return {each.name: comparable(each.type, get(each.name)) for each in kind.fields}


def _pairs(value):
    return value.items() if isinstance(value, dict) else [(e["key"], e["value"]) for e in value]
