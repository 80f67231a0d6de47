"""`forward` for an instance that its own library read.

The library says nothing of what it drops. So the class reads the old body again and writes it, and
what differs is merged into the JSON of the edited instance, as it is for dicts.
"""

from typing import Any

from wiretag.serdes.codec.nodes import Converted, Rest
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.forwarding import AnyValue, Whole
from wiretag.serdes.forwarding.errors import UnrecognisedPart
from wiretag.serdes.forwarding.pairing import ScalarPairing
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.forwarding.raw import Raw
from wiretag.serdes.forwarding.snapshot import DECLARED_NEW, Snapshot
from wiretag.serdes.typed.json_schema.deriving import class_json
from wiretag.serdes.typed.json_schema.instance_parts import (
    beside,
    is_record,
    names_of,
    parts_within,
)
from wiretag.serdes.typed.json_schema.reading import InstanceLoader
from wiretag.serdes.typed.json_schema.unseen import Comparison
from wiretag.serdes.typed.origins import Origins


class _WithSpellings(AnyValue):
    """Writes a number or a time as it came in, unless the handler changed it."""

    def __init__(self, names: set[str], spellings: dict[bytes, Any]) -> None:
        super().__init__(names)
        self._number = ScalarPairing(Converted(Rest(), spellings.get), lambda edited: edited)

    def hides(self, hidden: Any) -> bool:
        if isinstance(hidden, Raw) and hidden.data.startswith(b'"'):
            fraction = hidden.data.partition(b".")[2]
            digits = len(fraction) - len(fraction.lstrip(b"0123456789"))
            return bool(fraction[6:digits].strip(b"0"))
        return super().hides(hidden)


def note_parts(instance: Any, origins: Origins) -> None:
    """Of an instance that was just read. Each is its own source, for `event.carry` to name."""
    for part in (parts := parts_within(instance)):
        cls: Any = type(part)
        if is_record(cls):
            origins.held[id(part)] = names_of(cls).attributes
        if part is not instance and (is_record(cls) or isinstance(part, list | dict | set)):
            origins.link(part, part)
    origins.sources[id(instance)] = instance
    origins.parts_read = parts


def merged(
    schema: JsonSchema, comparison: Comparison, again: Any, edited: Any, body: bytes, origins: Any
) -> Any:
    """The plain value that goes out.

    `again` is the instance that `comparison` was made with, and `body` is the JSON of `edited`.
    """
    if comparison.refusals:
        raise comparison.refusals[0]
    encoding = schema._encoding
    value, snapshot = encoding.loads(body), Snapshot(comparison.seen, marked=False)
    if comparison.hidden is None:
        return value
    inner = _WithSpellings(schema._root.model.property_names, comparison.spellings)
    if origins is None:
        _require_unedited(value, comparison, inner)
    else:
        dumped = {id(part): plain for part, plain in comparison.pairs}
        twins = _twins(origins.parts_read, parts_within(again))
        for part, plain in beside(edited, value):
            source = origins.source(part)
            if source is not None and source is not DECLARED_NEW:
                source = dumped.get(id(twins.get(id(source))))
            if source is not None:
                snapshot.link(plain, source)
    pairing = Whole(inner)
    whole = Provenance(snapshot, value, pairing, comparison.hidden).merged()
    return encoding.loads_exactly(encoding.dumps(whole))


def _require_unedited(value: Any, comparison: Comparison, pairing: AnyValue) -> None:
    """No parts were noted, since the writer's schema gave no sign that any would hide data."""

    def hides(hidden: Any) -> bool:
        inner = hidden.values() if isinstance(hidden, dict) else hidden
        return pairing.hides(hidden) or (isinstance(hidden, dict | list) and any(map(hides, inner)))

    fields = comparison.hidden, comparison.seen, value
    if not all(isinstance(each, dict) for each in fields):
        fields = {"": comparison.hidden}, {"": comparison.seen}, {"": value}
    hidden, seen, now = fields
    for name, part in hidden.items():
        if isinstance(part, dict | list) and hides(part) and now.get(name) != seen[name]:
            raise UnrecognisedPart(
                "it was edited, and holds data that neither this class nor the writer's schema "
                "has a place for. Add that to the class, or publish event.value to drop it",
                name,
            )


def _twins(first: list[Any], second: list[Any]) -> dict[int, Any]:
    """The parts of two instances that were read from one body, unless the class is random."""
    if list(map(type, first)) != list(map(type, second)):
        return {}
    return dict(zip(map(id, first), second, strict=True))


def require_repeatable(schema: Any, instance: Any) -> None:
    """A message does not say whether its producer has run the class's serializers already."""
    library, loads = class_json(schema.source_class), schema._encoding.loads
    if not library.has_serializers:
        return

    def written(each: Any) -> Any:
        plain = loads(library.dump(each))
        for part, items in reversed(list(beside(each, plain))):
            if isinstance(part, set | frozenset):  # Their order can differ at each pass.
                items.sort(key=repr)
        return plain

    try:
        again = InstanceLoader(schema).build(library.dump(instance), None)
        if written(again) == written(instance):
            return
    except DecodeError:
        pass
    except Exception as error:
        raise EncodeError.of(error)  # noqa: B904
    raise UnrecognisedPart(
        f"the serializers of {type(instance).__name__} give another result at each pass, and the "
        "producer may have run them already. Forward with a class that lacks them, and make any "
        "change in the handler"
    )
