"""Classes as teams that send bare JSON write them."""

import enum
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Generic, Literal, TypeVar
from uuid import UUID, uuid4

import attrs
import msgspec
import pydantic
from pydantic import BaseModel, ConfigDict, Field, computed_field, field_serializer
from pydantic.alias_generators import to_camel

from wiretag import Deserializer, JsonSchema, Registry, Serializer

T = TypeVar("T")
PLACED = datetime(2024, 5, 17, 12, 30, tzinfo=timezone(timedelta(hours=2)))


def serdes(cls, registry=None, **options):
    registry = registry or Registry("memory://")
    schema = JsonSchema.from_type(cls)
    serialize = Serializer(registry, schema, subject="events")
    return serialize, Deserializer(registry, schema, into=cls, **options)


def model(name="Order", /, config=None, **fields):
    return pydantic.create_model(name, __config__=config, **fields)


class Status(enum.Enum):
    NEW = "new"
    PAID = "paid in full"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


class Line(BaseModel):
    sku: str = Field(min_length=1, max_length=8)
    count: int = Field(1, gt=0)
    price: Decimal = Field(ge=0, decimal_places=2)


class Card(BaseModel):
    kind: Literal["card"] = "card"
    last4: str = Field(pattern=r"^\d{4}$")


class Cash(BaseModel):
    kind: Literal["cash"] = "cash"


class Order(BaseModel):
    """An order."""

    id: UUID = Field(default_factory=uuid4)
    placed: datetime
    status: Status = Status.NEW
    lines: list[Line]
    payment: Card | Cash = Field(discriminator="kind")
    page: pydantic.HttpUrl | None = None
    details: dict[str, Any] = {}
    note: str | None = None

    @computed_field
    def total(self) -> Decimal:
        return sum((line.price * line.count for line in self.lines), Decimal(0))


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Page(BaseModel, Generic[T]):
    items: list[T]


class Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, serialize_by_alias=True)
    order_id: int
    first_line: Line


class ByName(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=False, extra="forbid"
    )
    order_id: int
    inner_part: Camel | None = None


class Open(BaseModel, extra="allow"):
    id: int


class Stamped(BaseModel):
    at: datetime
    card: str

    @field_serializer("at")
    def seconds(self, at) -> int:
        return int(at.timestamp())

    @field_serializer("card")
    def mask(self, card):
        return "****" + card[-4:]


class Localised(BaseModel):
    at: datetime

    @field_serializer("at")
    def local(self, at) -> str:
        return at.strftime("%d/%m/%Y")


class Scalars(BaseModel):
    naive: pydantic.NaiveDatetime
    day: date
    at: time
    wait: timedelta
    amount: Decimal
    address: pydantic.IPvAnyAddress
    path: PurePosixPath
    tags: set[str] = {"b", "a"}
    pair: tuple[int, str]
    by_number: dict[int, float]
    blob: pydantic.Base64Bytes = b""
    anything: Any = None
    total: Decimal = 0
    word: str = Field("José", pattern=r"^\w+$")
    letter: bytes = Field("é".encode(), min_length=2)
    step: float = Field(0.1 + 0.2, multiple_of=0.1)
    rights: Rights = Rights.READ | Rights.WRITE
    by_level: dict[Level, int] = {Level.LOW: 1}


class Lines(pydantic.RootModel[list[Line]]):
    pass


@pydantic.dataclasses.dataclass
class Checked:
    count: Annotated[int, Field(ge=0)]


@dataclass
class Point:
    x: int
    y: float = 0.0


@dataclass
class Route:
    points: list[Point]
    at: datetime
    price: Decimal
    tags: list[str] = field(default_factory=list)
    stops: dict[str, list[time | None]] = field(default_factory=dict)


class Struct(msgspec.Struct, rename="camel", omit_defaults=True):
    order_id: Annotated[int, msgspec.Meta(gt=0)]
    start: Point | None = None


@attrs.define
class Parcel:
    weight: float
    status: Status = Status.NEW


LINE = Line(sku="pen", price=Decimal("19.90"))
ORDER = Order(
    placed=PLACED,
    lines=[LINE, Line(sku='é"\n', count=3, price=5)],
    payment=Card(last4="4242"),
    page="https://example.org/a",
    details={"a": [1, None, {"b": 2.5}]},
)
CAMEL = Camel(orderId=1, firstLine=LINE)
MODELS = [
    ORDER,
    Tree(name="a", children=[Tree(name="b", children=[Tree(name="c")])]),
    Page[Line](items=[LINE]),
    CAMEL,
    ByName(order_id=1, inner_part=CAMEL),
    Open(id=1, more={"a": 1}),
    Stamped(at=datetime(2024, 5, 17, tzinfo=UTC), card="4242424242424242"),
    Scalars(
        naive=datetime(2024, 5, 17),
        day=date(2024, 5, 17),
        at=time(12, 30),
        wait=timedelta(seconds=1.5),
        amount=Decimal("1E+3"),
        address="192.0.2.1",
        path="/a",
        tags={"a"},  # The order of more would differ between runs.
        pair=(1, "a"),
        by_number={7: 1e16},
        blob=b"aGk=",
    ),
    Lines([LINE]),
]
OTHERS = [
    Route([Point(1, 2.5)], PLACED, Decimal("19.90")),
    Struct(1, Point(1)),
    Parcel(1.5, Status.PAID),
]
