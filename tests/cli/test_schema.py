"""`wiretag schema`, for classes and for tables."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import pytest
import sqlalchemy

from tests.cli.command import COMMAND, ENVIRONMENT
from tests.serdes.formats.avro.helpers import array, decimal, logical
from tests.serdes.typed.support import carried
from tests.services.postgres import PASSWORD
from wiretag import Avro, check
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.sql_tables.column_types import schema_of
from wiretag.cli.sql_tables.reflection import reflect


def schema(*arguments, cwd=None, command=COMMAND):
    done = subprocess.run(
        [*command, "schema", *arguments], cwd=cwd, capture_output=True, text=True, env=ENVIRONMENT
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture
def project(tmp_path):
    header = "from __future__ import annotations\nfrom dataclasses import dataclass\n"
    order = "print('hello')\n@dataclass\nclass Order:\n    id: Id\n"
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("Id = int")
    (tmp_path / "shop/events.py").write_text(f"{header}from . import Id\n{order}")
    (tmp_path / "my files").mkdir()
    (tmp_path / "my files/types.py").write_text(f"{header}Id = int\n{order}")
    (tmp_path / "broken.py").write_text("raise SystemExit('no settings')")
    return tmp_path


@pytest.mark.parametrize("place", ["shop.events", "shop/events.py", "my files/types.py"])
def test_a_class_by_its_module_or_its_file(project, place):
    done = schema(f"{place}:Order", cwd=project)
    fields = [{"name": "id", "type": "long"}]
    assert json.loads(done.stdout) == {"type": "record", "name": "Order", "fields": fields}


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("shop.events", "is not module:Class"),
        ("shop.events:Odrer", "shop.events has no Odrer"),
        ("shop:Id", "Id is not a dataclass"),
        ("broken:Order", "importing broken raised SystemExit: no settings"),
    ],
)
def test_what_is_no_class_is_status_2(project, source, problem):
    done = schema(source, cwd=project)
    assert (done.returncode, done.stdout) == (2, "")
    assert problem in done.stderr


class Database:
    def __init__(self, url):
        self.url = url
        self._engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)

    def run(self, *statements):
        with self._engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement)
            return [dict(row) for row in result.mappings()] if result.returns_rows else None

    def schema(self, table):
        return schema_of(reflect(self.url, table), None)

    def types(self, table):
        return {f["name"]: f["type"] for f in json.loads(self.schema(table).text)["fields"]}


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return Database(f"sqlite:///{tmp_path}/my #1.db")
    return Database(request.getfixturevalue("postgres").url)


def test_adding_and_dropping_nullable_columns_is_compatible(database):
    history = []
    for change in (
        'CREATE TABLE orders (id bigint PRIMARY KEY, "due date" date, total numeric(9,2) NOT NULL)',
        "ALTER TABLE orders ADD COLUMN due_date text DEFAULT 'soon'",
        'ALTER TABLE orders DROP COLUMN "due date"',
    ):
        database.run(change)
        history.append(database.schema("orders"))
        assert check(history[-1], history[:-1]).findings == ()
    assert len(set(history)) == 3
    assert database.types("orders") == {
        "id": "long",
        "total": decimal(9, 2),
        "due_date": ["null", "string"],
    }
    database.run("ALTER TABLE orders ADD COLUMN count integer NOT NULL DEFAULT 0")
    assert not check(database.schema("orders"), history).compatible


def test_awkward_names(database):
    database.run(
        """CREATE TABLE "my.table" ("1st" int, "a-b" int, "a b" int, "é""; --" int, "from" int)"""
    )
    done = schema("--table", database.url, "my.table")
    fields = json.loads(done.stdout)["fields"]
    assert Avro(done.stdout).name == "my_x2E_table"
    assert [each["name"] for each in fields][:3] == ["_x31_st", "a_x2D_b", "a_x20_b"]
    assert [f.get("column", f["name"]) for f in fields] == ["1st", "a-b", "a b", 'é"; --', "from"]
    for missing in "nothing", "no.where", 'x"; DROP TABLE "my.table':
        with pytest.raises(UsageError, match="has no table or view"):
            database.schema(missing)


def test_sqlites_types(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/a.db")
    database.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, r REAL NOT NULL, b BLOB NOT NULL, anything)",
        f"INSERT INTO t VALUES ({2**40}, 0.1, x'ff', 'text')",
    )
    assert list(database.types("t").values())[:3] == ["long", "double", "bytes"]
    [row] = database.run("SELECT * FROM t")
    assert carried(row, database.schema("t")) == row
    assert Avro(schema("--table", database.url, "t", "--name", "shop.T").stdout).name == "shop.T"


POSTGRES = {
    "smallint": ("1", "int"),
    "bigint": (2**40, "long"),
    "real": ("0.1", "double"),
    "boolean": ("true", "boolean"),
    "numeric(12, 2)": ("19.99", decimal(12, 2)),
    "numeric(3, -2)": ("12300", decimal(5, 0)),
    "numeric(2, 4)": ("0.0012", decimal(4, 4)),
    "numeric": ("0.333333333333333333333", logical("big-decimal", "bytes")),
    "sales.price": ("1.5", None),
    "varchar(9)": ("é", "string"),
    "bytea": ("a", "bytes"),
    "uuid": ("f47ac10b-58cc-4372-a567-0e02b2c3d479", logical("uuid", "string")),
    "date": ("2024-05-17", logical("date", "int")),
    "time": ("12:00:00.000001", logical("time-micros")),
    "timestamp": ("2024-05-17 12:00", logical("local-timestamp-micros")),
    "timestamptz": ("2024-05-17 12:00+02", logical("timestamp-micros")),
    "sales.status": ("paid", {"type": "enum", "name": "sales.status", "symbols": ["new", "paid"]}),
    "sales.status[]": ("{new}", array(["null", "sales.status"])),
    "sales.stage": ("in hand", "string"),
    "integer[]": ("{1,NULL}", array(["null", "int"])),
    "timestamptz[]": ("{2024-05-17}", array(["null", logical("timestamp-micros")])),
}


def test_postgresqls_types_hold_its_rows(postgres):
    database = Database(postgres.url)
    columns = ", ".join(f"c{place} {kind} NOT NULL" for place, kind in enumerate(POSTGRES))
    values = ", ".join(f"'{value}'" for value, _ in POSTGRES.values())
    database.run(
        "CREATE SCHEMA sales",
        "CREATE TYPE sales.status AS ENUM ('new', 'paid')",
        "CREATE TYPE sales.stage AS ENUM ('in hand')",
        "CREATE DOMAIN sales.price AS numeric(5, 1)",
        f"CREATE TABLE sales.everything ({columns})",
        "COMMENT ON COLUMN sales.everything.c0 IS 'A \"small\" one'",
        f"INSERT INTO sales.everything VALUES ({values})",
        "CREATE VIEW texts AS SELECT '1 day'::interval, '{}'::jsonb, '1:00'::timetz, point(1, 2)",
    )
    derived, types = database.schema("sales.everything"), database.types("sales.everything")
    assert derived.name == "sales.everything"
    assert json.loads(derived.text)["fields"][0]["doc"] == 'A "small" one'
    for (kind, (_, expected)), found in zip(POSTGRES.items(), types.values(), strict=True):
        assert expected in (found, None), kind
    table = sqlalchemy.Table(
        "everything", sqlalchemy.MetaData(), schema="sales", autoload_with=database._engine
    )
    with database._engine.connect() as connection:
        row = dict(connection.execute(table.select()).mappings().one())
    assert carried(row, derived) == row
    assert row["c8"] == Decimal("1.5")
    assert list(database.types("texts").values()) == [["null", "string"]] * 4


def test_the_password_is_never_shown(postgres):
    address = f"127.0.0.1:{postgres.port}"
    for url, problem in (
        (f"postgres://tester:hunter2@{address}/postgres", "password authentication failed"),
        (f"postgresql://tester@{address}/hunter2?password=hunter2&sslmode=hunter2", "cannot read"),
        (f"postgresql://tester:{PASSWORD}@{address}/nowhere", '"nowhere" does not exist'),
        (f"postgresql://tester:a@hunter2@{address}/postgres", "%40"),
        ("postgresql://tester:hunter2", "not valid"),
        (f"nosuch://tester:hunter2@{address}/postgres", "knows no database called nosuch"),
        (f"postgresql+pg8000://tester:hunter2@{address}/postgres", "install pg8000"),
        (f"postgresql+asyncpg://tester:hunter2@{address}/postgres", "a blocking one"),
    ):
        with pytest.raises(UsageError, match=problem) as caught:
            reflect(url, "orders")
        assert "hunter2" not in str(caught.value)
        assert PASSWORD not in str(caught.value)
    for arguments in ["orders", postgres.url], ["--table", "orders", postgres.url]:
        done = schema(*arguments)
        assert done.returncode == 2
        assert PASSWORD not in done.stderr


def test_a_sqlite_file_is_neither_made_nor_changed(tmp_path):
    for url in f"sqlite:///{tmp_path}/a.db", f"sqlite:///file:{tmp_path}/a.db?mode=rwc&uri=true":
        with pytest.raises(UsageError, match="there is no SQLite file"):
            reflect(url, "t")
    assert not list(tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute("CREATE TABLE t (id int)")
    before = (tmp_path / "a.db").read_bytes()
    assert reflect(url, "t").name == "t"
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]
    (tmp_path / "a.db").write_text("not a database, though it is long enough to have a header")
    with pytest.raises(UsageError, match="not a database"):
        reflect(url, "t")


def test_without_sqlalchemy_the_extra_is_named():
    program = "import sys; sys.modules['sqlalchemy'] = None; import wiretag.cli; wiretag.cli.main()"
    done = schema("--table", "sqlite:///a.db", "t", command=[sys.executable, "-c", program])
    assert done.returncode == 2
    assert "wiretag[sql]" in done.stderr
