"""An old service updates a row that a new one wrote, and the field that it cannot see stays."""

from decimal import Decimal

from shop import ORDER, V1, V2, deserialize, registry, serialize
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from wiretag import Deserializer, Serializer
from wiretag.adapters.sqlalchemy import VersionedRecord


def order_class(record: VersionedRecord) -> type:
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(primary_key=True)
        details: Mapped[dict] = mapped_column(record)

    return Order


NewOrder = order_class(VersionedRecord(serialize, Deserializer(registry, V2)))
OldOrder = order_class(VersionedRecord(Serializer(registry, V1), deserialize))
engine = create_engine("sqlite://")
NewOrder.metadata.create_all(engine)

with Session(engine) as session, session.begin():
    session.add(NewOrder(id=17, details=ORDER))

with Session(engine) as session, session.begin():
    order = session.get_one(OldOrder, 17)
    print(order.details)
    order.details["total"] -= Decimal(5)

with Session(engine) as session:
    print(session.get_one(NewOrder, 17).details)
