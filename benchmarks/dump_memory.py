"""The peak memory of `wiretag dump`, on SQLite and PostgreSQL. Needs Linux.

python -m benchmarks.dump_memory
"""

import re
import subprocess
import sys
from tempfile import TemporaryDirectory

from sqlalchemy import NullPool, create_engine

from tests.services.postgres import Postgres

SIZES = (100_000, 1_000_000)
CREATE = """CREATE TABLE {table} (
    id bigint PRIMARY KEY, total numeric(12, 2), placed timestamp, paid boolean, note text)"""
FILL = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
    INSERT INTO {table} SELECT i, i / 4.0, '2026-01-31 09:00:00', true, i || '{note}' FROM n"""
# The process reports on itself, since a child's ru_maxrss starts at its parent's.
MEASURED = """import atexit, wiretag.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
wiretag.cli.main()"""


def peak_megabytes(url: str, rows: int, folder: str) -> float:
    table = f"orders_{rows}"
    with create_engine(url, poolclass=NullPool).begin() as connection:
        for statement in CREATE, FILL:
            connection.exec_driver_sql(statement.format(table=table, rows=rows, note="x" * 300))
    command = [sys.executable, "-c", MEASURED, "dump", url, table, f"{folder}/out.avro", "--force"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"Dumped {rows:,} rows" in done.stderr, done.stderr
    return int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) * 1024 / 1e6


def main() -> None:
    print(f"| Peak MB | {' | '.join(f'{rows:,} rows' for rows in SIZES)} |")
    print("|---|" + "--:|" * len(SIZES))
    with Postgres() as postgres, TemporaryDirectory() as folder:
        for name, url in ("SQLite", f"sqlite:///{folder}/shop.db"), ("PostgreSQL", postgres.url):
            cells = " | ".join(f"{peak_megabytes(url, rows, folder):.0f}" for rows in SIZES)
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
