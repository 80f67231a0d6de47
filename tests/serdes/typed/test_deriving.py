"""The schema that a class stands for."""

import datetime as dt
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Any, ClassVar, Final, Generic, Literal, NewType, Optional, TypeVar
from uuid import UUID, uuid4

import attrs
import fastavro
import msgspec
import pydantic
import pytest
from typing_extensions import TypeAliasType

from tests.serdes.formats.avro.helpers import array, decimal, logical, mapping
from tests.serdes.typed.support import carried, fields_of, module_of
from wiretag import Avro, Duration, IncompatibleSchema, Registry, SchemaError, check
from wiretag.typed import Aliases, AvroType, DefaultSymbol, Fixed, Float32, Int32, Name, Precision

T = TypeVar("T")
NOON = dt.datetime(2024, 5, 17, 12, tzinfo=dt.UTC)


class Stage(Enum):
    NEW = "new"
    IN_HAND = "in hand"


class Level(IntEnum):
    LOW = 10
    HIGH = 20


@dataclass(frozen=True)
class Point:
    x: int = 0


@dataclass
class Stamped:
    id: UUID = field(default_factory=uuid4)


def named(kind, name, **more):
    return {"type": kind, "name": name, **more}


POINT = named("record", "Point", fields=[{"name": "x", "type": "long", "default": 0}])
TYPES = [
    (bool, "boolean", True),
    (int, "long", 2**40),
    (Int32, "int", -5),
    (float, "double", 0.1),
    (Float32, "float", 0.5),
    (str, "string", "é"),
    (bytes, "bytes", b"\xff"),
    (None, "null", None),
    (UUID, logical("uuid", "string"), UUID(int=7)),
    (dt.date, logical("date", "int"), NOON.date()),
    (dt.time, logical("time-micros"), dt.time(1, 2, 3, 4)),
    (dt.datetime, logical("timestamp-micros"), NOON),
    (Annotated[dt.time, AvroType("time-millis")], logical("time-millis", "int"), dt.time(1)),
    (
        Annotated[dt.datetime, AvroType("local-timestamp-millis")],
        logical("local-timestamp-millis"),
        NOON.replace(tzinfo=None),
    ),
    (Annotated[int, AvroType("timestamp-nanos")], logical("timestamp-nanos"), 1),
    (Decimal, decimal(38, 9), Decimal("19.99")),
    (Annotated[Decimal, Precision(4, 2)], decimal(4, 2), Decimal("-19.99")),
    (
        Annotated[Decimal, AvroType("big-decimal")],
        logical("big-decimal", "bytes"),
        Decimal("1e-50"),
    ),
    (
        Annotated[list[Decimal | None], Precision(3)],
        array(["null", decimal(3)]),
        [None, Decimal(5)],
    ),
    (Annotated[bytes, Fixed(2, "Pair")], named("fixed", "Pair", size=2), b"ab"),
    (Annotated[UUID, Fixed(16)], named("fixed", "R_x", size=16, logicalType="uuid"), UUID(int=7)),
    (Duration, named("fixed", "R_x", size=12, logicalType="duration"), Duration(1, 2, 3)),
    (Stage, named("enum", "Stage", symbols=["new", "IN_HAND"]), Stage.IN_HAND),
    (Level, named("enum", "Level", symbols=["LOW", "HIGH"]), Level.HIGH),
    (Literal["a"] | Literal["b"], named("enum", "R_x", symbols=["a", "b"]), "b"),
    (
        Annotated[Literal["a"], DefaultSymbol("a")],
        named("enum", "R_x", symbols=["a"], default="a"),
        "a",
    ),
    (Literal[Level.LOW], named("enum", "R_x", symbols=["LOW"]), Level.LOW),
    (Literal["a-b", 1], ["string", "long"], "a-b"),
    (Optional[str], ["null", "string"], None),  # noqa: UP045
    (int | str, ["long", "string"], 1),
    (list[Point], array(POINT), [Point(1)]),
    (Sequence[str], array("string"), ["a"]),
    (tuple[str, ...] | str, [array("string"), "string"], ("string", "looks like a label")),
    (tuple[int, Point, int], array(["long", POINT]), (1, Point(2), 3)),
    (set[int], array("long"), {1, 2}),
    (frozenset[Point], array(POINT), frozenset([Point(1), Point(2)])),
    (Mapping[str, Point], mapping(POINT), {"a": Point(1)}),
    (dict[str, int] | Point, [mapping("long"), POINT], {"x": 1}),
    (dict[UUID, int], mapping("long"), {UUID(int=7): 1}),
    (dict[Stage, int], mapping("long"), {Stage.IN_HAND: 1}),
    (dict[Level, int], mapping("long"), {Level.LOW: 1}),
    (NewType("Sku", str), "string", "a"),
    (Final[Int32], "int", 1),
    (TypeAliasType("Many", list[T], type_params=(T,))[Int32], array("int"), [1]),
    ("list[int]", array("long"), [1]),
]


@pytest.mark.parametrize(("hint", "kind", "value"), TYPES, ids=lambda each: str(each)[:30])
def test_each_type_has_its_form_and_comes_back_as_itself(hint, kind, value):
    plain = make_dataclass("R", [("x", hint)])
    assert fields_of(plain) == {"x": {"type": kind}}
    assert carried(plain(value)) == plain(value)
    assert type(carried(plain(value)).x) is type(value)


@pytest.mark.parametrize(("hint", "kind", "value"), TYPES, ids=lambda each: str(each)[:30])
def test_each_type_can_have_a_default(hint, kind, value):
    cls = attrs.define(type("R", (), {"__annotations__": {"x": hint}, "x": value}))
    assert carried(make_dataclass("R", [])(), reader=cls) == cls(value)
    fastavro.parse_schema(json.loads(Avro.from_type(cls).text))


def test_a_defaults_branch_comes_first_as_older_libraries_need():
    cls = make_dataclass("R", [("a", Point | None, Point(3)), ("b", int | Point | None, Point())])
    assert fields_of(cls) == {
        "a": {"type": [POINT, "null"], "default": {"x": 3}},
        "b": {"type": ["Point", "null", "long"], "default": {"x": 0}},
    }


@pytest.mark.parametrize(
    ("hint", "factory", "default"),
    [
        (list[int], list, []),
        (set[str], lambda: {"b", "a"}, ["a", "b"]),
        (Point, Point, {"x": 0}),
        (list[Point], lambda: [Point(4)], [{"x": 4}]),
        (list[Stage], lambda: [Stage.NEW], ["new"]),
        (dt.date, lambda: dt.date(1970, 1, 2), 1),
    ],
)
def test_a_factory_that_always_gives_the_same_is_a_default(hint, factory, default):
    cls = make_dataclass("R", [("x", hint, field(default_factory=factory))])
    assert fields_of(cls)["x"]["default"] == default


@pytest.mark.parametrize(
    ("hint", "factory"),
    [
        (UUID, uuid4),
        (str, lambda: uuid4().hex),
        (dt.datetime, lambda: dt.datetime.now(dt.UTC)),
        (dt.date, dt.date.today),
        (dt.date, lambda: dt.date.today()),
        (int, os.getpid),
        (list[int], lambda: [os.getpid() for _ in "a"]),
        (Stamped, Stamped),
        (list[Stamped], lambda: [Stamped()]),
        (int, lambda: pytest.fail("it was called")),
    ],
)
def test_any_other_factory_is_left_out(hint, factory):
    assert (
        "default"
        not in fields_of(make_dataclass("R", [("x", hint, field(default_factory=factory))]))["x"]
    )


def test_an_instance_with_such_a_factory_is_no_default_either():
    assert "default" not in fields_of(pydantic.create_model("R", x=(Stamped, Stamped())))["x"]


def test_the_four_libraries_agree():
    @dataclass
    class Dataclass:
        from_: Annotated[str, Name("from")]
        tags: list[str] = field(default_factory=list)
        id: UUID = field(default_factory=uuid4)
        _cache: Any = field(init=False, default=None)
        shared: ClassVar[int] = 1

    class Model(pydantic.BaseModel):
        from_: str = pydantic.Field(alias="from")
        tags: list[str] = []
        id: pydantic.UUID4 = pydantic.Field(default_factory=uuid4)
        secret: str = pydantic.Field("", exclude=True)

    @pydantic.dataclasses.dataclass
    class Validated:
        from_: str = pydantic.Field(alias="from")
        tags: list[str] = field(default_factory=list)
        id: UUID = field(default_factory=uuid4)

    class Struct(msgspec.Struct, kw_only=True):
        from_: str = msgspec.field(name="from")
        tags: list[str] = msgspec.field(default_factory=list)
        id: UUID = msgspec.field(default_factory=uuid4)

    @attrs.define
    class Attrs:
        _from: str = attrs.field(alias="from_")
        tags: list[str] = attrs.Factory(list)
        id: UUID = attrs.Factory(uuid4)

    for cls in Dataclass, Model, Validated, Struct, Attrs:
        assert fields_of(cls) == {
            "from": {"type": "string"},
            "tags": {"type": array("string"), "default": []},
            "id": {"type": logical("uuid", "string")},
        }
        value = cls(**{"from" if cls in (Model, Validated) else "from_": "a"})
        assert carried(value) == value


def test_pydantics_own_types_and_precision():
    class Model(pydantic.BaseModel):
        a: Decimal = pydantic.Field(max_digits=5, decimal_places=2)
        b: pydantic.condecimal(max_digits=6, decimal_places=1) | None
        c: pydantic.NaiveDatetime
        d: pydantic.PositiveInt

    kinds = [decimal(5, 2), ["null", decimal(6, 1)], logical("local-timestamp-micros"), "long"]
    assert [each["type"] for each in fields_of(Model).values()] == kinds


def test_names_and_aliases_let_a_class_and_its_fields_be_renamed():
    @Name("shop.Purchase")
    @dataclass
    class Old:
        state: Literal["new"]
        at: Point

    @Name("shop.Order")
    @Aliases("Purchase")
    @dataclass
    class New:
        stage: Annotated[Literal["new"], Aliases("state")] | None
        at: Point

    assert check(New, Old, level="BACKWARD").findings == ()
    assert carried(Old("new", Point(1)), reader=New) == New("new", Point(1))
    assert '"shop.Point"' in Avro.from_type(New).canonical_form
    assert Avro.from_type(type("Sub", (New,), {})).name == "Sub"


def test_check_and_the_registry_take_classes():
    old, new = make_dataclass("R", [("a", int)]), make_dataclass("R", [("a", int), ("b", int)])
    assert [each.path for each in check(new, [old]).findings] == ["b"]
    registry = Registry("memory://")
    assert registry.register("s", old) == registry.lookup("s", Avro.from_type(old)).id
    with pytest.raises(IncompatibleSchema):
        registry.register("s", new)


def test_generic_classes():
    @dataclass
    class Box(Generic[T]):
        item: T
        more: list[T]

    class Model(pydantic.BaseModel, Generic[T]):
        item: T
        more: list[T]

    class PointBox(Box[Point]):
        pass

    for given, cls in (Box[Point], Box), (PointBox, PointBox), (Model[Point], Model[Point]):
        assert fields_of(given) == {"item": {"type": POINT}, "more": {"type": array("Point")}}
        value = cls(item=Point(1), more=[Point(2)])
        assert carried(value, given) == value
    assert Avro.from_type(Model[Point]).name == "Model"


SOURCE = """
from __future__ import annotations
import datetime, enum, uuid
from dataclasses import dataclass, field

@dataclass
class Node:
    class Kind(enum.Enum):
        LEAF = enum.auto()

    kind: Kind
    next: Node | None = None
    owner: Owner | None = None
    tags: frozenset[str] = frozenset(["red", "green", "blue", "black"])
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    day: datetime.date = field(default_factory=datetime.date.today)

@dataclass
class Owner:
    nodes: list[Node]

if __name__ == "__main__":
    import sys, wiretag
    registry = wiretag.Registry("memory://")
    wiretag.Deserializer(registry, Node)(wiretag.Serializer(registry, Node)(Node(Node.Kind.LEAF)))
    assert not {"attr", "msgspec", "pydantic"} & set(sys.modules)
    print(wiretag.Avro.from_type(Node).text)
"""


def test_the_schema_is_the_same_in_any_module_and_run_and_imports_no_library():
    module = module_of(SOURCE)
    for seed in "12":
        command, variables = [sys.executable, "-c", SOURCE], os.environ | {"PYTHONHASHSEED": seed}
        assert Avro(subprocess.check_output(command, env=variables)) == Avro.from_type(module.Node)
    leaf = module.Node(module.Node.Kind.LEAF)
    value = module.Node(leaf.kind, leaf, module.Owner([leaf]))
    assert carried(value) == value


@pytest.mark.parametrize(
    ("hint", "problem"),
    [
        (Any, "Any has no Avro form"),
        (list, "Any has no Avro form"),
        (dict[str, complex], "complex has no Avro form"),
        (dict[float, str], "keys are text"),
        (list[int] | set[str], "the union has array twice"),
        (UUID | str, "the union has string twice"),
        ("Nowhere", "cannot be resolved"),
        (Annotated[float, Precision(5)], "does not apply"),
        (Annotated[str, AvroType("int")], "does not apply"),
        (Annotated[Decimal, Precision(2, 5)], "Avro has no decimal"),
        (Annotated[UUID, Fixed(4)], "Avro has no uuid"),
        (Point | make_dataclass("Point", []), "two different types are called Point"),
    ],
)
def test_a_type_with_no_avro_form_names_its_field(hint, problem):
    outer = make_dataclass("Outer", [("inner", make_dataclass("Inner", [("x", hint)]))])
    with pytest.raises(SchemaError, match=rf"Outer\.inner: Inner\.x: .*{problem}"):
        Avro.from_type(outer)


@pytest.mark.parametrize(
    ("hint", "default", "problem"),
    [(str, None, "does not fit"), (tuple[str | bytes, ...], (b"a",), "another branch")],
)
def test_a_default_that_avro_cannot_hold(hint, default, problem):
    with pytest.raises(SchemaError, match=rf"R\.x: .*{problem}"):
        Avro.from_type(make_dataclass("R", [("x", hint, default)]))
