"""`wiretag dump`, read back by fastavro."""

import json
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID, uuid4

import fastavro
import pytest

from tests.cli.command import refuse, succeed
from tests.cli.test_schema import Database
from tests.services.postgres import PASSWORD
from wiretag import Avro
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.dump import dump
from wiretag.cli.sql_tables.reflection import reflect
from wiretag.cli.sql_tables.rows import encoded_rows

ID = "f47ac10b-58cc-4372-a567-0e02b2c3d479"
AS_REAL = struct.unpack("f", struct.pack("f", 0.1))[0]
POSTGRES = [
    ("bigint", "9223372036854775807", 2**63 - 1),
    ("real", "0.1", AS_REAL),
    ("real[]", "{0.1}", [AS_REAL]),
    ("double precision", "0.30000000000000004", 0.1 + 0.2),
    ("boolean", "false", False),
    ("numeric(40, 2)", "1" * 38 + ".01", Decimal("1" * 38 + ".01")),
    ("numeric(3, -2)", "12300", Decimal(12300)),
    ("char(3)", "é", "é  "),
    ("char(2)[]", "{a}", ["a "]),
    ("bytea", r"\x00ff", b"\0\xff"),
    ("uuid", ID, UUID(ID)),
    ("uuid[]", f"{{{ID}}}", [UUID(ID)]),
    ("oid", "4000000000", 4000000000),
    ("date", "0001-01-02", date(1, 1, 2)),
    ("time", "23:59:59.999999", time(23, 59, 59, 999999)),
    ("timestamp", "2024-05-17 12:00:00.000001", datetime(2024, 5, 17, 12, 0, 0, 1)),
    ("timestamptz", "2024-10-27 02:30+01", datetime(2024, 10, 27, 1, 30, tzinfo=UTC)),
    ("kinds.status", "paid", "paid"),
    ("kinds.status[]", "{new,NULL}", ["new", None]),
    ("kinds.stamp", "2024-05-17", date(2024, 5, 17)),
    ("kinds.stamp[]", "{2024-05-17}", [date(2024, 5, 17)]),
    ("kinds.price", "1.5", Decimal("1.50")),
    ("kinds.price[]", "{1.5}", [Decimal("1.50")]),
    ("kinds.prices", "{1.5}", [Decimal("1.50")]),
    ("kinds.currency", "EUR", "EUR"),
    ("kinds.currencies", "{EUR,X}", ["EUR", "X  "]),
    ("kinds.instant", "2024-10-27 02:30+01", datetime(2024, 10, 27, 1, 30, tzinfo=UTC)),
    ("kinds.document", "1.10", "1.10"),
    ("json", '{"a":  1.10000000000000000001}', '{"a":  1.10000000000000000001}'),
    ("jsonb", "null", "null"),
    ("jsonb[]", '{"[1]"}', ["[1]"]),
    ("interval", "1 month 2 days", "1 mon 2 days"),
    ("timetz", "01:00+02", "01:00:00+02"),
    ("int4range", "[1,3)", "[1,3)"),
    ("point", "(1,2)", "(1,2)"),
    ("bit(3)", "101", "101"),
    ("hstore", "a=>1,b=>NULL", {"a": "1", "b": None}),
    ("hstore[]", '{"a=>1"}', [{"a": "1"}]),
]
SQLITE = [
    ("INTEGER", "9223372036854775807", 2**63 - 1),
    ("REAL", "0.1 + 0.2", 0.1 + 0.2),
    ("BOOLEAN", "0", False),
    ("NUMERIC(9, 2)", "19.99", Decimal("19.99")),
    ("DECIMAL(20, 2)", "9007199254740993", Decimal(2**53 + 1)),
    ("TEXT", "'007'", "007"),
    ("BLOB", "x'00ff'", b"\0\xff"),
    ("DATE", "'2024-05-17'", date(2024, 5, 17)),
    ("TIME", "'12:00:00.000001000'", time(12, 0, 0, 1)),
    ("DATETIME", "'2024-05-17 12:00:00'", datetime(2024, 5, 17, 12)),
    ("JSON", "'12'", "12"),
    ("", "2.0", 2.0),
    ("", "9007199254740993", 2**53 + 1),
    ("", "'2'", "2"),
]


@pytest.fixture
def database(request, tmp_path):
    if request.param == "sqlite":
        return Database(f"sqlite:///{tmp_path}/shop.db")
    name, url = f"d{uuid4().hex}", request.getfixturevalue("postgres").url
    with Database(url)._engine.connect() as server:
        server.execution_options(isolation_level="AUTOCOMMIT")
        server.exec_driver_sql(f"CREATE DATABASE {name}")
        for setting in "extra_float_digits = -3", "TimeZone = 'Europe/Oslo'", "DateStyle = 'SQL'":
            server.exec_driver_sql(f"ALTER DATABASE {name} SET {setting}")
    return Database(url.removesuffix("postgres") + name)


def on(*databases):
    return pytest.mark.parametrize("database", databases, indirect=True)


def records(path):
    with path.open("rb") as file:
        return list(fastavro.reader(file))


@on("sqlite", "postgres")
def test_values_are_exact_and_the_schema_is_the_tables(database, tmp_path):
    cases = SQLITE
    if database.url.startswith("postgres"):
        cases = [(kind, f"'{text}'", value) for kind, text, value in POSTGRES]
        database.run(
            "CREATE EXTENSION hstore",
            "CREATE SCHEMA kinds",
            "CREATE TYPE kinds.status AS ENUM ('new', 'paid')",
            "CREATE DOMAIN kinds.stamp AS date",
            "CREATE DOMAIN kinds.price AS numeric(8, 2)",
            "CREATE DOMAIN kinds.prices AS numeric(8, 2)[]",
            "CREATE DOMAIN kinds.currency AS char(3)",
            "CREATE DOMAIN kinds.currencies AS char(3)[]",
            "CREATE DOMAIN kinds.instant AS timestamptz(3)",
            "CREATE DOMAIN kinds.document AS json",
        )
    columns = ", ".join(f'"c {place}" {case[0]}' for place, case in enumerate(cases))
    database.run(
        f'CREATE TABLE "my ""t"" :x" ({columns})',
        f'INSERT INTO "my ""t"" :x" VALUES ({", ".join(case[1] for case in cases)})',
        'INSERT INTO "my ""t"" :x" DEFAULT VALUES',
    )
    done = succeed("dump", database.url, 'my "t" :x', path := tmp_path / "t.avro")
    assert "Dumped 2 rows" in done.stderr
    full, empty = records(path)
    for (kind, _, expected), value in zip(cases, full.values(), strict=True):
        assert (type(value), value) == (type(expected), expected), kind
    assert set(empty.values()) == {None}
    with path.open("rb") as file:
        written = fastavro.reader(file).metadata["avro.schema"]
    assert Avro(written) == Avro(succeed("schema", "--table", database.url, 'my "t" :x').stdout)


@on("sqlite", "postgres")
def test_java_reads_a_dump_of_many_blocks(database, avro_java, tmp_path, capsys):
    database.run(
        "CREATE TABLE t (id int NOT NULL, amount numeric NOT NULL)",
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10001) "
        "INSERT INTO t SELECT i, 0.125 FROM n",
    )
    dump(database.url, "t", path := tmp_path / "t.avro", name="shop.T", codec="zstd")
    assert "raw bytes" in " ".join(capsys.readouterr().err.split())
    read = avro_java.read_containers([path])
    assert [json.loads(each.json)["id"] for each in read] == list(range(1, 10002))
    schema = database.schema("t")
    assert schema.resolve(schema).reader.decode(read[0].body)["amount"] == Decimal("0.125")


REFUSED = {
    "sqlite": [
        ("INTEGER", "1.5"),
        ("INTEGER", "'many'"),
        ("BOOLEAN", "2"),
        ("NUMERIC(9, 2)", "0.125"),
        ("NUMERIC(9, 2)", "'n/a'"),
        ("TEXT", "x'41'"),
        ("DATETIME", "1715947200"),
        ("DATETIME", "'2024-05-17 12:00:00+02:00'"),
        ("DATETIME", "'2024-05-17 12:00:00.0000001'"),
        ("DATETIME", "'2024-05-17+02:00'"),
        ("TIME", "'12:30.5'"),
        ("DATE", "'2024-05-17 12:00:00'"),
    ],
    "postgres": [
        ("numeric", "'NaN'"),
        ("integer[]", "'{{1},{2}}'"),
        ("timestamp", "'infinity'"),
        ("timestamptz", "'-infinity'"),
        ("timestamptz", "'0044-03-15 12:00+00 BC'"),
        ("timestamp", "'0044-03-15 12:00:00.5 BC'"),
        ("timestamp", "'12000-01-01'"),
        ("date", "'0044-03-15 BC'"),
        ("date[]", "'{infinity}'"),
        ("time", "'24:00'"),
    ],
}


@on("sqlite", "postgres")
def test_a_value_that_would_change_is_refused_and_leaves_no_file(database, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for number, (kind, value) in enumerate(REFUSED[database.url.split(":")[0].removesuffix("ql")]):
        database.run(
            f"CREATE TABLE t{number} (id int PRIMARY KEY, odd {kind})",
            f"INSERT INTO t{number} VALUES (1, NULL), (7, {value})",
        )
        with pytest.raises(UsageError, match=r"row with id=7: odd.*view"):
            dump(database.url, f"t{number}", folder / "t.avro")
    assert list(folder.iterdir()) == []


@on("postgres")
def test_a_file_is_replaced_only_by_force_and_no_password_is_shown(database, tmp_path):
    database.run("CREATE TABLE t (id int)")
    (path := tmp_path / "t.avro").write_text("precious")
    assert "--force replaces it" in refuse("dump", database.url, "t", path)
    assert PASSWORD not in refuse("dump", "t", path, database.url)
    assert path.read_text() == "precious"
    dump(database.url, "t", path, force=True)
    assert records(path) == []


@on("postgres")
def test_rows_that_a_policy_hides_are_left_out_only_on_request(database, tmp_path):
    role, path = f"r{uuid4().hex}", tmp_path / "t.avro"
    database.run(
        "CREATE TABLE t AS SELECT generate_series(1, 2) AS id",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY p ON t USING (id = 1)",
        f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'",
        f"GRANT SELECT ON t TO {role}",
    )
    url = database.url.replace("tester", role)
    with pytest.raises(UsageError, match=r"add \?options=-crow_security=on to the URL"):
        dump(url, "t", path)
    dump(f"{url}?options=-crow_security=on", "t", path)
    assert records(path) == [{"id": 1}]


@on("sqlite")
def test_a_database_whose_driver_may_change_values_is_refused(database):
    database.run("CREATE TABLE t (id int)")
    table = reflect(database.url, "t")._replace(dialect="mysql")
    with pytest.raises(UsageError, match="only PostgreSQL and SQLite"):
        next(encoded_rows(None, table, database.schema("t")))
