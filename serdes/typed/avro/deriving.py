"""Derives an Avro schema from a class."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
)
from types import NoneType
from typing import Any, NamedTuple, cast
from uuid import UUID

from wiretag.serdes.codec.nodes import Reader, read_index
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.formats.avro import model
from wiretag.serdes.formats.avro.logical_types import logical_type
from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.model import Type
from wiretag.serdes.formats.avro.parse import Parser
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.typed import annotated, shapes
from wiretag.serdes.typed.class_fields import is_typed_dict
from wiretag.serdes.typed.defaults import steady_default
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.shapes import (
    ClassShape,
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    ShapeOption,
    TupleShape,
)
from wiretag.serdes.typed.text_types import is_text_type
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.values.json_scalars import scalar_to_json
from wiretag.serdes.values.times import Duration

_USUAL: dict[type, str] = {
    NoneType: "null",
    bool: "boolean",
    int: "long",
    float: "double",
    bytes: "bytes",
    str: "string",
    Decimal: "decimal",
    UUID: "uuid",
    date: "date",
    time: "time-micros",
    datetime: "timestamp-micros",
    Duration: "duration",
}
_UNDERLYING = {
    **dict.fromkeys(["decimal", "big-decimal"], "bytes"),
    **dict.fromkeys(["date", "time-millis"], "int"),
    "uuid": "string",
}
_USUAL_PRECISION = annotated.Precision(38, 9)
_KEYS = (str, UUID, date)
# Avro's own duration has neither a sign nor microseconds.
_TIMEDELTA = {"type": "long", "connect.name": "io.debezium.time.MicroDuration"}
_OTHER_VERSION = {IPv6Address: IPv4Address, IPv6Interface: IPv4Interface, IPv6Network: IPv4Network}
_REMEDY = "Or send the class as its own JSON, with JsonSchema.from_type(cls)"


class _Default(NamedTuple):
    value: Any
    """As a reader gives it."""
    json: Any
    branch: int


class UnderlyingReaders(Readers):
    """Reads with no logical types, since a schema's JSON gives defaults without them."""

    def __init__(self) -> None:
        super().__init__(Matcher())

    def default_json(self, kind: Type, encoded: bytes) -> Any:
        return _as_json(self.as_written(kind).decode(encoded))

    def _leaf(self, writer: Type, reader: Type) -> Reader:
        underlying = replace(writer, logical=None)
        return leaf_reader(underlying, underlying)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value.decode("latin-1") if isinstance(value, bytes) else scalar_to_json(value)


def derive(hint: Any) -> Any:
    """The schema's JSON. It is spelled twice: a default can be written only once its type is known,
    and then decides which branch of a union comes first."""
    speller = _Speller(shape_of(hint))
    speller.defaults = dict(_defaults(_parsed(speller.document()), speller))
    if refusals := list(speller.refusals.values()):
        listed = "".join(f"\n- {each}" for each in refusals)
        whole = f"{len(refusals)} fields have no Avro form:{listed}\n"
        raise SchemaError((whole if len(refusals) > 1 else f"{refusals[0]}. ") + _REMEDY)
    document = speller.document()
    _verify(_parsed(document), speller.defaults)
    return document


def records_by_name(shape: Shape) -> dict[str, ClassShape]:
    """By their full names in the schema."""
    speller = _Speller(shape)
    speller.document()
    return {name: each for name, each in speller.owners.items() if isinstance(each, ClassShape)}


def has_enum_form(option: EnumShape) -> bool:
    symbols = map(shapes.symbol_for, option.values)
    return _is_text(option) and all(map(shapes.is_symbol, symbols))


class _Speller:
    def __init__(self, root: Shape) -> None:
        self.defaults: dict[tuple[str, str], _Default] = {}
        self.owners: dict[str, object] = {}
        """What each named type comes from."""
        self.refusals: dict[tuple[str, str], str] = {}
        """By record and field. Each such field is spelled as null, so that the rest are judged."""
        self._root = root
        self._path = ""
        is_class = len(root) == 1 and isinstance(root[0], ClassShape | EnumShape)
        self._namespace = shapes.class_name(root[0].cls).rpartition(".")[0] if is_class else ""
        self._defined: set[str] = set()
        self._within = ""
        self._field_names = ["Value"]
        """For a type that has no name: that of its record and field, then the earlier ones."""

    def document(self) -> Any:
        self._defined.clear()
        return self._type(self._root)

    def _type(self, shape: Shape, first: int = 0) -> Any:
        options = sorted(shape, key=lambda each: each != shapes.NONE)
        options.insert(0, options.pop(first))
        # An address's text says which version it is, so both share one branch.
        options = [o for o in options if ScalarShape(_OTHER_VERSION.get(o.cls, type)) not in shape]
        branches = [self._option(each) for each in options]
        _require_distinct(options, branches)
        return branches if len(branches) > 1 else branches[0]

    def _option(self, option: ShapeOption) -> Any:
        match option:
            case ClassShape():
                return self._record(option)
            case EnumShape():
                return self._symbols(option)
            case ListShape(item=item):
                return {"type": "array", "items": self._type(item)}
            case TupleShape(parts=parts):
                return {"type": "array", "items": self._type(tuple(dict.fromkeys(sum(parts, ()))))}
            case DictShape(key=key, item=item):
                if not shapes.has_integer_keys(option) and not all(map(_is_key, key)):
                    raise SchemaError(
                        f"a map's keys are text or integers, not {shapes.spelled(key)}. Use one "
                        "of those, or a list of records"
                    )
                return {"type": "map", "values": self._type(item)}
            case ScalarShape():
                return self._scalar(option)
        raise SchemaError(option.reason)

    def _record(self, record: ClassShape) -> Any:
        record = record.with_avro_names
        name, node = self._class(record.cls, "record", record)
        if isinstance(node, dict):
            outer = self._within, self._field_names
            self._within = name.rpartition(".")[0]
            names = [name, *node.get("aliases", ())]
            node["fields"] = [self._field(record, names, each) for each in record.written.values()]
            self._within, self._field_names = outer
        return node

    def _field(self, record: ClassShape, record_names: list[str], field: shapes.ClassField) -> Any:
        own = field.name, *field.aliases
        self._field_names = [f"{whole}_{name}" for whole in record_names for name in own]
        place, outer, defined = (record_names[0], field.name), self._path, set(self._defined)
        default = self.defaults.get(place)
        self._path += f"{'.'.join(place)}: "
        try:
            _require_avro_field(record, field)
            kind = self._type(field.shape, default.branch if default else 0)
        except SchemaError as error:
            self.refusals.setdefault(place, f"{self._path}{error}")
            self._defined = defined
            return {"name": f"refused_{list(self.refusals).index(place)}", "type": "null"}
        finally:
            self._path = outer
        node = {"name": field.name, "type": kind}
        node |= {"default": default.json} if default else {}
        node |= {"confluent:tags": sorted(field.tags)} if field.tags else {}
        return node | ({"aliases": list(field.aliases)} if field.aliases else {})

    def _symbols(self, option: EnumShape) -> Any:
        symbols, given = list(map(shapes.symbol_for, option.values)), option.marks
        is_enum = issubclass(option.cls, Enum)
        if is_enum and option.values == tuple(cast(Any, option.cls)):
            given = (*annotated.class_marks(option.cls), *given)
            _, node = self._class(option.cls, "enum", option.cls)
        elif has_enum_form(option):
            node = self._unnamed("enum", option)
        else:
            return self._scalar(ScalarShape(option.cls, given))
        if isinstance(node, dict):
            default = annotated.last(annotated.DefaultSymbol, given)
            node |= {"symbols": symbols} | ({"default": default.symbol} if default else {})
        return node

    def _scalar(self, option: ScalarShape) -> Any:
        if option.cls is timedelta:
            return dict(_TIMEDELTA)
        if is_text_type(option.cls) or issubclass(option.cls, Flag):
            return "long" if issubclass(option.cls, Flag) else "string"
        if option.cls not in _USUAL:
            raise SchemaError(_no_form(option))
        chosen = annotated.last(annotated.AvroType, option.marks)
        name = chosen.name if chosen else _USUAL[option.cls]
        logical: dict[str, Any] = {} if name in model.PRIMITIVES else {"logicalType": name}
        if name == "decimal":
            precision = annotated.last(annotated.Precision, option.marks) or _USUAL_PRECISION
            logical |= {"precision": precision.digits, "scale": precision.scale}
        fixed = annotated.last(annotated.Fixed, option.marks)
        if fixed is None and option.cls is not Duration:
            kind, size = _UNDERLYING.get(name, "long"), None
            node = {"type": kind} | logical if logical else name
        else:
            kind, size = "fixed", fixed.size if fixed else 12
            if fixed and fixed.name:
                _, node = self._named(kind, fixed.name, fixed.aliases, (logical, size))
            else:
                node = self._unnamed(kind, (logical, size))
            node = node | {"size": size} | logical if isinstance(node, dict) else node
        if logical and logical_type(logical, kind, size) is None:
            raise SchemaError(f"Avro has no {name} with {', '.join(map(str, option.marks))}")
        return node

    def _class(self, cls: type, kind: str, owner: object) -> tuple[str, Any]:
        aliases = annotated.aliases_in(annotated.class_marks(shapes.unparametrized(cls)))
        return self._named(kind, shapes.class_name(cls), aliases, owner)

    def _unnamed(self, kind: str, owner: object) -> Any:
        name, *aliases = self._field_names
        while self.owners.get(self._qualified(name), owner) != owner:
            name += "_"
        return self._named(kind, name if "." in name else f".{name}", tuple(aliases), owner)[1]

    def _named(
        self, kind: str, name: str, aliases: tuple[str, ...], owner: object
    ) -> tuple[str, Any]:
        """The full name, and the start of its definition; or a reference, if it has one."""
        name = self._qualified(name)
        if self.owners.setdefault(name, owner) != owner:
            raise SchemaError(f"two different types are called {name}; give one a Name")
        namespace, _, short = name.rpartition(".")
        if name in self._defined:
            return name, name if namespace or not self._within else f".{name}"
        self._defined.add(name)
        node: dict[str, Any] = {"type": kind, "name": short}
        node |= {"namespace": namespace} if namespace != self._within else {}
        return name, node | ({"aliases": list(aliases)} if aliases else {})

    def _qualified(self, name: str) -> str:
        return (name if "." in name else f"{self._namespace}.{name}").removeprefix(".")


def _defaults(
    records: dict[str, model.Record], speller: _Speller
) -> Iterator[tuple[tuple[str, str], _Default]]:
    types, writers = ValueTypes(), Writers()
    readers, underlying = Readers(Matcher()), UnderlyingReaders()
    refused = {speller.owners[name] for name, _ in speller.refusals}
    fields = [
        (name, field, declared)
        for name, record in records.items()
        for field, declared in zip(
            record.fields, cast(ClassShape, speller.owners[name]).written.values(), strict=True
        )
        if (name, declared.name) not in speller.refusals
        and not _reaches_refusal(declared.shape, refused)
    ]
    for _, field, declared in fields:
        if declared.none_is_absent:  # Another field's default may leave this key out.
            field.default = writers.writer(model.PRIMITIVES["long"]).encode(0)
    for name, field, declared in fields:
        try:
            with _at(name, field.name):
                if (default := steady_default(declared.member)) is MISSING:
                    continue
                encoded = writers.writer(field.type).encode(
                    flatten(default, types.of(field.type), as_held=True)
                )
        except SchemaError as error:
            speller.refusals[name, field.name] = str(error)
            continue
        value = readers.as_written(field.type).decode(encoded)
        branch = read_index(encoded)[0] if isinstance(field.type, model.Union) else 0
        json = underlying.default_json(field.type, encoded)
        yield (name, field.name), _Default(value, json, branch)


def _reaches_refusal(shape: Shape, refused: set[object]) -> bool:
    return bool(refused) and any(r.with_avro_names in refused for r in shapes.records_within(shape))


def _require_avro_field(record: ClassShape, field: shapes.ClassField) -> None:
    if not shapes.is_symbol(field.name):
        why = "is a TypedDict's key" if is_typed_dict(record.cls) else "cannot be respelled here"
        raise SchemaError(f"it is not a valid name in Avro, and {why}. Give the field another")
    if is_typed_dict(record.cls) and not field.member.required and not field.none_is_absent:
        raise SchemaError(
            "Avro has only null for both None and a key that is left out. Make the key Required, "
            "or take None out of its type"
        )


def _require_distinct(options: list[ShapeOption], branches: list[Any]) -> None:
    """Of a union, in which a value must tell its branch."""
    kinds = [each if isinstance(each, str) else each.get("name", each["type"]) for each in branches]
    for kind in ("array", "map", *model.PRIMITIVES):
        if kinds.count(kind) > 1:
            raise SchemaError(f"the union has {kind} twice. Keep one of those types")
    classes = {each.cls for each in options}
    dicts = [each for each in options if isinstance(each, ClassShape | DictShape)]
    if len(dicts) > 1 and any(map(is_typed_dict, classes)):
        raise SchemaError("a TypedDict's value does not say which branch it is. Use a dataclass")
    is_counted = any(cls is timedelta or issubclass(cls, Flag) for cls in classes)
    if is_counted and (classes & {float, Decimal} or "int" in kinds):
        raise SchemaError("a whole number could be taken for another type of the union. Keep one")


def _is_key(option: ShapeOption) -> bool:
    return option.cls in _KEYS or is_text_type(option.cls) or _is_text(option)


def _verify(records: dict[str, model.Record], defaults: dict[tuple[str, str], _Default]) -> None:
    """JSON cannot name a branch, so a union inside a default takes the first that fits."""
    readers = Readers(Matcher())
    for name, record in records.items():
        for field in record.fields:
            if field.default is not None:
                value = readers.as_written(field.type).decode(field.default)
                if not same(value, defaults[name, field.name].value):
                    raise SchemaError(
                        f"{name}.{field.name}: Avro would read its default as another branch"
                    )


def _parsed(document: Any) -> dict[str, model.Record]:
    parser = Parser(strict=True)
    parser.parse(document)
    return {name: each for name, each in parser.named.items() if isinstance(each, model.Record)}


def _is_text(option: ShapeOption) -> bool:
    return isinstance(option, EnumShape) and (option.cls is str or issubclass(option.cls, Enum))


@contextmanager
def _at(record: str, field: str) -> Iterator[None]:
    try:
        yield
    except (RecursionError, MemoryError):
        raise
    except SchemaError as error:
        raise SchemaError(f"{record}.{field}: {error}") from None
    except EncodeError as error:
        raise SchemaError(f"{record}.{field}: its default does not fit: {error.located}") from None
    except Exception as error:
        raise SchemaError(f"{record}.{field}: its default raised {type(error).__name__}") from error


def _no_form(option: ScalarShape) -> str:
    name = "Any" if option == shapes.ANY else option.cls.__name__
    if hasattr(option.cls, "get_secret_value"):
        return (
            f"{name} has no Avro form, since a message would hold either the secret or asterisks. "
            "To send the secret, declare the field as str or bytes, with Field(repr=False); to "
            "leave it out, use Field(exclude=True)"
        )
    return (
        f"{name} has no Avro form. Declare the field as a type that has one, such as str, bytes, "
        "a number or a dataclass"
    )
