"""Old code updates rows that new code wrote. It keeps their newer fields, or it raises."""

import asyncio
import copy
import gc
import pickle
import sys
import threading
import weakref
from dataclasses import dataclass, make_dataclass, replace
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import pytest
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError, StatementError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Session, defer, mapped_column
from sqlalchemy.orm.exc import StaleDataError

from tests.serdes.formats.protobuf.helpers import generated
from tests.serdes.support import record
from tests.serdes.versions import NESTED, new_order, old_order, version
from wiretag import Deserializer, EncodeError, Protobuf, Registry, Serializer
from wiretag.adapters.origins import value_of
from wiretag.adapters.sqlalchemy import VersionedRecord, event_of, kept_values, update_record
from wiretag.adapters.sqlalchemy.sessions import watcher_of


@dataclass
class Item:
    sku: str


@dataclass
class Order:
    id: int
    items: list[Item]


def mapped(name, registry, schema, into=None):
    class Base(DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = name
        id = mapped_column(sql.Integer, primary_key=True)
        label = mapped_column(sql.Text, unique=True)
        kind = mapped_column(sql.Text)
        order = mapped_column(
            "the order",
            VersionedRecord(
                Serializer(registry, schema), Deserializer(registry, schema, into=into)
            ),
        )
        __mapper_args__ = {"polymorphic_on": kind, "polymorphic_identity": "plain"}  # noqa: RUF012

    return Row


class Shop:
    """Row 1 is of the new version. `Old` and `New` map its table."""

    def __init__(self, engine, old, new, first, into=None):
        self.engine, self.statements = engine, []
        name, registry = f"t{uuid4().hex}", Registry("memory://")
        self.Old, self.New = mapped(name, registry, old, into), mapped(name, registry, new)
        self.New.metadata.create_all(engine)
        self.store(1, first)
        sql.event.listen(engine, "after_cursor_execute", lambda *a: self.statements.append(a[2]))

    def store(self, number, value):
        with Session(self.engine) as session, session.begin():
            session.merge(self.New(id=number, order=value))

    def stored(self, number=1):
        with Session(self.engine) as session:
            return session.get_one(self.New, number).order


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").url.replace("://", "+psycopg://")
    yield (engine := sql.create_engine(url))
    engine.dispose()


@pytest.fixture
def shop(engine):
    return Shop(engine, version("avro", 1), version("avro", 2), new_order())


@pytest.fixture
def session(engine):
    with Session(engine) as session:
        yield session


def edit(order):
    order["id"] = 8
    order["items"][0]["sku"] = "nib"
    return order


EDITED = edit(new_order())


def test_an_edit_in_place_is_saved_in_a_row_of_csv(engine, session):
    shop = Shop(engine, version("csv", 1), version("csv", 2), new_order("csv"))
    session.get(shop.Old, 1).order["sku"] = "nib"
    gc.collect()
    session.commit()
    assert shop.stored() == new_order("csv") | {"sku": "nib"}


@pytest.mark.parametrize("form", NESTED)
def test_an_edit_in_place_is_saved_in_every_format(engine, session, form):
    shop = Shop(engine, version(form, 1), version(form, 2), new_order())
    edit(session.get(shop.Old, 1).order)
    gc.collect()
    session.commit()
    assert shop.stored() == EDITED


def in_place_beside_another_column(session, row):
    row.label = "x"
    edit(row.order)


def assigned_again(session, row):
    row.order = edit(row.order)


def a_deep_copy(session, row):
    row.order = edit(copy.deepcopy(row.order))


def shallow_copies(session, row):
    first, second = row.order["items"]
    row.order = {**row.order, "id": 8, "items": [first | {"sku": "nib"}, second]}


def across_flushes(session, row):
    order = row.order
    order["id"] = 99
    session.flush()
    edit(order)


def across_a_commit(session, row):
    order = row.order
    session.commit()
    assert row.order is not order
    row.order = edit(order)


def flushed_and_refreshed(session, row):
    edit(row.order)
    session.flush()
    session.refresh(row)


def reloaded_by_a_query(session, row):
    edit(row.order)
    session.get(type(row), 1, populate_existing=True)


def again_after_a_rollback(session, row):
    order = edit(row.order)
    session.flush()
    session.rollback()
    assert row.order == old_order()
    row.order = order


def around_a_savepoint(session, row):
    edit(row.order)
    savepoint = session.begin_nested()
    row.order["id"] = 99
    savepoint.rollback()


def while_detached(session, row):
    session.expunge(row)
    edit(row.order)
    session.add(row)


def merged(session, row):
    session.expunge(row)
    edit(row.order)
    session.merge(row)


def merged_without_loading(session, row):
    session.expunge(row)
    edit(session.merge(row, load=False).order)


def deferred(session, row):
    session.expunge(row)
    edit(session.get(type(row), 1, options=[defer(type(row).order)]).order)


def as_an_event(session, row):
    event = session.scalar(sql.select(type(row).order))
    edit(event.value)
    row.order = event


def by_update_record(session, row):
    event = session.scalar(sql.select(type(row).order))
    for change in lambda order: order.update(id=99), edit:
        change(event.value)
        update_record(session, type(row).order, event, type(row).id == 1)


WAYS = [
    in_place_beside_another_column,
    assigned_again,
    a_deep_copy,
    shallow_copies,
    across_flushes,
    across_a_commit,
    flushed_and_refreshed,
    reloaded_by_a_query,
    again_after_a_rollback,
    around_a_savepoint,
    while_detached,
    merged,
    merged_without_loading,
    deferred,
    as_an_event,
    by_update_record,
]


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_edit_keeps_the_newer_fields(shop, session, way):
    row = session.get(shop.Old, 1)
    way(session, row)
    session.commit()
    assert shop.stored() == EDITED


@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_new_value_keeps_each_rows_own_fields(shop, session, is_loaded):
    shop.store(2, new_order() | {"currency": "SEK"})
    rows, shared = session.scalars(sql.select(shop.Old)).all(), {"id": 8, "items": []}
    if not is_loaded:
        session.commit()
    for row in rows:
        row.order = shared
        session.flush()
        assert row.order is shared
    session.commit()
    assert [shop.stored(n) for n in (1, 2)] == [shared | {"currency": c} for c in ("NOK", "SEK")]


def test_a_rebuilt_part_is_refused_until_it_is_named(engine, session):
    shop = Shop(engine, version("avro", 1), version("avro", 2), new_order(), into=Order)
    row = session.get(shop.Old, 1)
    row.order.items[0] = Item("nib")
    with pytest.raises(EncodeError, match=r"event\.replace"):
        session.commit()
    session.rollback()
    assert shop.stored() == new_order()
    event = event_of(row, "order")
    assert set(event.unseen) == {"currency", "items[].tax"}
    items = [event.replace(row.order.items[0], sku="nib"), row.order.items[1]]
    row.order = replace(row.order, id=8, items=items)
    session.commit()
    assert shop.stored() == EDITED


@pytest.mark.parametrize("number", [1, 2])
def test_a_record_of_another_type_is_not_stored_as_the_old_one(engine, session, number):
    placed, refunded = (make_dataclass(name, [("id", int)]) for name in ("Placed", "Refunded"))
    shop = Shop(engine, [placed, refunded], [placed, refunded], placed(1))
    (row := session.get(shop.Old, 1)).order = refunded(number)
    with pytest.raises(EncodeError, match="the event is Placed, and its value is now Refunded"):
        session.commit()
    session.rollback()
    for value in None, refunded(number):
        row.order = value
        session.flush()
    session.commit()
    assert shop.stored() == refunded(number)


def test_a_symbol_that_old_code_lacks_stays(engine, session):
    def schema(*symbols):
        status = {"type": "enum", "name": "Status", "symbols": symbols, "default": "NEW"}
        return record("Order", id="long", status=status)

    shop = Shop(engine, schema("NEW"), schema("NEW", "HELD"), {"id": 7, "status": "HELD"})
    session.get(shop.Old, 1).order = {"id": 8, "status": "NEW"}
    session.commit()
    assert shop.stored() == {"id": 8, "status": "HELD"}


def test_what_is_unchanged_or_rolled_back_is_not_written(shop, session):
    row = session.get(shop.Old, 1)
    edit(row.order)
    session.rollback()
    row.order = copy.deepcopy(row.order)
    session.commit()
    assert row.order == old_order()
    session.commit()
    assert [each for each in shop.statements if not each.startswith("SELECT")] == []
    row = weakref.ref(row)
    assert row() is None


def test_a_new_row_can_be_edited_copied_and_cleared(shop, session):
    source = session.get(shop.Old, 1)
    session.add_all(
        [fresh := shop.Old(id=2, order=old_order()), shop.Old(id=3, order=source.order)]
    )
    session.execute(sql.insert(shop.Old), [{"id": 4, "order": source.order}, {"id": 5}])
    edit(fresh.order)
    source.order = None
    session.commit()
    assert fresh.order == edit(old_order())
    assert [shop.stored(n) for n in (1, 3, 4, 5)] == [None, new_order(), new_order(), None]


def test_a_failed_flush_leaves_the_value_in_place(shop, session):
    session.add(row := shop.Old(id=1, order=old_order()))
    with pytest.raises(IntegrityError):
        session.commit()
    session.rollback()
    assert row.order == old_order()


def test_another_rows_record_does_not_replace_newer_fields(shop, session):
    session.add(other := shop.Old(id=2, order=old_order()))
    session.commit()
    session.get(shop.Old, 1).order = other.order
    with pytest.raises(StaleDataError):
        session.commit()


@pytest.mark.parametrize("in_core", [False, True])
def test_fields_that_were_stored_after_the_read_are_not_erased(shop, session, in_core):
    session.add(shop.Old(id=2, order=old_order()))
    session.commit()
    row = session.get(shop.Old, 2)
    event = event_of(row, "order")
    shop.store(2, new_order())
    edit(row.order)
    save = partial(update_record, session, shop.Old.order, event, shop.Old.id == 2)
    with pytest.raises(StaleDataError):
        save() if in_core else session.commit()
    session.rollback()
    assert shop.stored(2) == new_order()


def test_nobody_writes_between_the_check_and_the_update(shop, session):
    newer = threading.Thread(target=shop.store, args=[1, new_order() | {"currency": "SEK"}])

    @sql.event.listens_for(shop.engine, "after_cursor_execute")
    def after_the_check(connection, cursor, statement, *_):
        if newer.ident is None and statement.startswith("SELECT") and session._flushing:
            newer.start()
            newer.join(0.3)

    session.get(shop.Old, 1).order["id"] = 8
    session.commit()
    newer.join()
    assert shop.stored()["currency"] == "SEK"


def test_a_statement_that_would_overwrite_is_refused(shop, session):
    row, table, value = shop.Old, shop.Old.__table__, old_order()
    column, is_sqlite = table.c["the order"], shop.engine.name == "sqlite"
    insert = (sqlite if is_sqlite else postgresql).insert(row).values(id=1, order=value)
    upsert = partial(insert.on_conflict_do_update, index_elements=["id"])
    statements = [
        (sql.update(row).values(order=value), None),
        (sql.update(row).values(order=None), None),
        (sql.update(row), [{"id": 1, "order": value}]),
        (sql.update(table).values({column: session.scalar(sql.select(column))}), None),
        (sql.update(table).ordered_values((column, value)), None),
        (sql.update(table).values({column: sql.bindparam("v")}), [{"v": value}]),
        (sql.update(table), {column.key: value}),
        (upsert(set_={column.key: value}), None),
        (upsert(set_=insert.excluded), None),
        (upsert(set_={row.order: insert.excluded[column.key]}), None),
        (sql.select(row).from_statement(sql.update(row).values(order=value).returning(row)), None),
        (sql.select(row).from_statement(upsert(set_={column.key: value}).returning(row)), None),
        (sql.lambda_stmt(lambda: sql.update(row).values(order=sql.bindparam("v"))), {"v": value}),
        (insert.prefix_with("OR REPLACE"), None),
        (sql.select(sql.update(table).values({column: value}).returning(table.c.id).cte()), None),
    ]
    for statement, parameters in (
        statements[:-1] if is_sqlite else statements[:-2] + statements[-1:]
    ):
        for _ in "compiled", "cached":
            with pytest.raises(EncodeError, match="overwrite_records=True"):
                session.execute(statement, parameters)
    session.execute(sql.update(row).values(label="x"))
    session.execute(upsert(set_={"label": "y"}))
    session.commit()
    assert shop.stored() == new_order()
    session.execute(statements[0][0].execution_options(overwrite_records=True))
    session.commit()
    assert shop.stored()["currency"] == ""


def test_a_merged_row_keeps_its_fields_after_the_detached_one_is_gone(shop, session):
    with Session(shop.engine) as first:
        detached = first.get(shop.Old, 1)
    edit(detached.order)
    session.merge(detached)
    del detached
    gc.collect()
    session.commit()
    assert shop.stored() == EDITED


def test_a_deleted_rows_fields_go_with_it(shop, session):
    session.delete(session.get(shop.Old, 1))
    session.add(shop.Old(id=1, order=old_order()))
    session.commit()
    assert shop.stored()["currency"] == ""


def test_an_event_brings_its_fields_and_a_copy_of_its_value_is_new(shop, session):
    old, new = (each.order.type for each in (shop.Old, shop.New))
    data = new.serializer(sent := new_order() | {"currency": "SEK"})
    session.get(shop.Old, 1).order = old.deserializer.read(data)
    session.add(shop.Old(id=2, order=old.deserializer.read(data)))
    session.add(shop.Old(id=3, order=dict(old.deserializer.read(data).value)))
    session.add(shop.Old(id=4, order=value_of(old.deserializer.read(data), old.deserializer)))
    session.commit()
    assert [shop.stored(n) for n in (1, 2, 4)] == [sent] * 3
    assert shop.stored(3)["currency"] == ""


@pytest.mark.parametrize(("form", "into"), [*((form, None) for form in NESTED), ("avro", Order)])
def test_an_events_value_is_refused_if_it_would_lose_fields(engine, session, form, into):
    shop = Shop(engine, version(form, 1), version(form, 2), new_order(), into)
    old, new = (each.order.type for each in (shop.Old, shop.New))
    value = old.deserializer.read(new.serializer(new_order())).value
    for store in (
        lambda: session.add(shop.Old(id=2, order=value)),
        lambda: setattr(session.get(shop.Old, 1), "order", value),
        lambda: session.execute(sql.insert(shop.Old), {"id": 2, "order": value}),
    ):
        with pytest.raises((EncodeError, StatementError), match="Give the row the Event"):
            store(), session.commit()
        session.rollback()
    session.add(shop.Old(id=2, order=old.deserializer.read(old.serializer(value)).value))
    session.commit()
    assert shop.stored(2)["id"] == new_order()["id"]


def test_a_copy_that_the_event_made_is_saved_in_its_own_row_only(shop, session):
    row = session.get(shop.Old, 1)
    row.order = edit(event_of(row, "order").replace(row.order))
    session.commit()
    assert shop.stored() == EDITED
    session.add(shop.Old(id=2, order=event_of(row, "order").replace(row.order)))
    with pytest.raises(EncodeError, match="Give the row the Event"):
        session.commit()


@pytest.mark.parametrize("how", ["get", "query"])
def test_a_row_that_was_let_go_of_is_loaded_afresh(shop, engine, how):
    def load():
        return session.get(shop.Old, 1) if how == "get" else session.scalar(sql.select(shop.Old))

    with Session(engine, expire_on_commit=False) as session:
        for number in 20, 30:
            load().order["id"] += 1
            assert load().order["id"] != 7  # An edited row stays.
            session.commit()
            shop.store(1, new_order() | {"id": number})
            assert load().order["id"] == number
        shop.store(1, new_order() | {"id": 40})  # In the midst of this session's transaction.
        row = load()
        assert row.order["id"] == 40
        assert load() is row
        del row
        session.commit()
        assert not session.identity_map


@pytest.mark.parametrize("expire", ["refresh", "expire"])
def test_an_edit_that_an_autoflush_passed_over_is_not_discarded_in_silence(shop, session, expire):
    discard = partial(getattr(session, expire), row := session.get(shop.Old, 1))
    edit(row.order)
    discard()  # With no query between, plain SQLAlchemy discards a change too.
    assert row.order == old_order()
    session.scalar(sql.select(1))
    discard()
    edit(row.order)
    session.scalar(sql.select(shop.Old.id))
    with pytest.raises(EncodeError, match=r"call session.flush\(\) first"):
        discard()
    edit(row.order)
    session.scalar(sql.select(shop.Old.id))
    session.flush()
    discard()
    session.commit()
    assert shop.stored() == EDITED


def test_an_event_that_was_stored_may_be_edited_afterwards(shop, session):
    old, new = (each.order.type for each in (shop.Old, shop.New))
    event = old.deserializer.read(new.serializer(new_order()))
    session.add(shop.Old(id=2, order=event))
    session.commit()
    edit(event.value)
    session.commit()
    assert shop.stored(2) == new_order()
    assert new.deserializer(old.serializer.forward(event)) == EDITED


KEPT = "after its row had expired"


@pytest.mark.parametrize("expire", ["commit", "rollback", "expire_all", "refresh", "query"])
def test_an_edit_to_a_kept_value_is_refused_until_it_is_assigned(shop, session, expire):
    order = (row := session.get(shop.Old, 1)).order
    {
        "refresh": partial(session.refresh, row),
        "query": partial(session.get, shop.Old, 1, populate_existing=True),
    }.get(expire, getattr(session, expire))()
    session.commit()
    edit(order)
    for _ in range(2):
        with pytest.raises(EncodeError, match=KEPT):
            session.commit()
    row.order = order
    session.commit()
    assert shop.stored() == EDITED


@pytest.mark.parametrize("reader", ["dicts", "dataclass", "slots", "generated"])
def test_so_is_one_to_a_part_whose_row_is_gone(engine, session, reader):
    shop = shop_of(engine, reader)
    order = session.get(shop.Old, 1).order
    item = (order["items"] if reader == "dicts" else order.items)[0]
    del order
    for _ in range(3):
        session.commit()
        gc.collect()
    item.update(sku="nib") if reader == "dicts" else setattr(item, "sku", "nib")
    del item
    with pytest.raises(EncodeError, match=KEPT):
        session.commit()
    session.rollback()
    session.commit()
    assert shop.stored() == new_order()


def shop_of(engine, reader):
    if reader == "generated":
        old = Protobuf(generated(version("protobuf", 1).text, version("protobuf", 1).name))
        return Shop(engine, old, version("protobuf", 2), new_order())
    item = make_dataclass("Item", [("sku", str)], slots=True)
    slots = make_dataclass("Order", [("id", int), ("items", list[item])], slots=True)
    into = {"dicts": None, "dataclass": Order, "slots": slots}[reader]
    return Shop(engine, version("avro", 1), version("avro", 2), new_order(), into)


def test_so_is_one_to_a_new_rows_value_in_a_later_session(shop, session):
    with Session(shop.engine) as first:
        first.add(row := shop.Old(id=2, order=(order := old_order())))
        first.commit()
    edit(order)
    session.add(row)
    with pytest.raises(EncodeError, match=KEPT):
        session.commit()


def test_a_kept_value_may_be_edited_for_another_use(shop, session):
    order = session.get(shop.Old, 1).order
    session.commit()
    for number in 2, 3:
        order["id"] = number
        session.add(shop.Old(id=number, order=order))
        session.commit()
    order["id"] = 4
    session.execute(sql.insert(shop.Old), {"id": 4, "order": order})
    session.commit()
    order["id"] = 5
    with Session(shop.engine) as other, other.begin():
        other.add(shop.Old(id=5, order=order))
    session.commit()
    order["id"] = 6
    session.close()
    session.commit()
    assert shop.stored() == new_order()
    assert [shop.stored(n) for n in range(2, 6)] == [new_order() | {"id": n} for n in range(2, 6)]


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
@pytest.mark.parametrize("expire", ["commit", "expire_all"])
@pytest.mark.parametrize("reader", ["dicts", "dataclass", "slots", "generated"])
def test_a_scan_lets_go_of_what_it_has_passed(engine, session, monkeypatch, reader, expire):
    monkeypatch.setattr(kept_values, "PARTS_PER_COMMIT", 10)
    shop = shop_of(engine, reader)
    for _ in range(200):
        assert session.get(shop.Old, 1).order
        getattr(session, expire)()
        gc.collect(1)
    assert len(watcher_of(session).kept._parts) < 50


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_scan_that_keeps_every_value_is_linear_and_misses_no_edit(shop, session, monkeypatch):
    compared = []
    monkeypatch.setattr(kept_values, "PARTS_PER_COMMIT", 10)
    monkeypatch.setattr(kept_values, "same", lambda a, b: compared.append(1) or a == b)
    orders = []
    for _ in range(200):
        orders.append(session.get(shop.Old, 1).order)
        session.commit()
    assert len(compared) < 200 * 50
    edit(orders[0])
    with pytest.raises(EncodeError, match=KEPT):
        session.commit(), session.close()


def test_a_bulk_save_of_a_detached_row_refuses_an_edit_in_place(shop, session):
    with Session(shop.engine) as other:
        detached = other.get(shop.Old, 1)
    detached.label = "x"
    session.bulk_save_objects(iter([detached]))
    session.commit()
    assert session.scalar(sql.select(shop.Old.label)) == "x"
    edit(detached.order)
    with pytest.raises(EncodeError, match=r"session\.add"):
        session.bulk_save_objects([detached])
    session.rollback()
    session.add(detached)
    session.commit()
    assert shop.stored() == EDITED


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_an_async_session_keeps_and_guards_the_newer_fields(shop):
    async def main():
        engine = create_async_engine(shop.engine.url, poolclass=sql.NullPool)
        async with AsyncSession(engine) as session:
            edit((await session.get(shop.Old, 1)).order)
            await session.commit()
            with pytest.raises(EncodeError, match="overwrite_records"):
                await session.execute(sql.update(shop.Old).values(order=old_order()))

    asyncio.run(main())
    assert shop.stored() == EDITED


def test_a_subclass_in_a_joined_table(shop, session):
    class Special(shop.Old):
        __tablename__ = f"t{uuid4().hex}"
        id = mapped_column(sql.ForeignKey(shop.Old.id), primary_key=True)
        __mapper_args__ = {"polymorphic_identity": "special"}  # noqa: RUF012

    Special.__table__.create(shop.engine)
    session.add(Special(id=2, order=session.get(shop.Old, 1).order))
    session.commit()
    edit(session.get(shop.Old, 2).order)
    session.commit()
    assert session.scalar(sql.select(shop.New.order).where(shop.New.id == 2)).value == EDITED


def test_a_row_from_a_cache_of_pickles(shop, session, monkeypatch):
    shop.Old.__qualname__ = "CachedRow"
    monkeypatch.setitem(sys.modules, "cached_rows", SimpleNamespace(CachedRow=shop.Old))
    shop.Old.__module__ = "cached_rows"
    with Session(shop.engine) as first:
        cached = pickle.dumps(first.get(shop.Old, 1))
    row = pickle.loads(cached)
    row.order["id"] = 8
    session.add(row)
    session.commit()
    assert shop.stored() == new_order() | {"id": 8}
