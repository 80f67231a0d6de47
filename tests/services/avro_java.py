"""Avro's Java library as an oracle. Each call starts one JVM, so pass cases in batches."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.services import unavailable

ROOT = Path(__file__).parents[2]


class Datum(NamedTuple):
    """One value in Avro's binary and JSON encodings, or why Java could not produce it."""

    body: bytes | None = None
    json: str | None = None
    error: str | None = None


class AvroJava:
    def __init__(self):
        if not (shutil.which("javac") and shutil.which("mvn")):
            unavailable("Avro's Java library: needs a JDK and Maven")
        fetch = subprocess.run(["make", "-C", ROOT / "tests/java"], capture_output=True)
        if fetch.returncode:
            unavailable("Avro's Java library: not downloaded; `make -C tests/java` says why")
        self._classpath = (ROOT / ".cache/avro.classpath").read_text()

    def rewrite(self, cases):
        """Reads each (writer text, reader text, body), and writes it again as the reader."""
        return self._ask(
            {"writer": writer, "reader": reader, "body": body.hex()}
            for writer, reader, body in cases
        )

    def random(self, schema, count, seed):
        """Values that Java made up and wrote."""
        return self.random_each([schema], count, seed)[0]

    def random_each(self, schemas, count, seed):
        """As `random`, with one list for each schema."""
        data = self._ask({"schema": schema, "count": count, "seed": seed} for schema in schemas)
        return [data[start : start + count] for start in range(0, len(data), count)]

    def reprint(self, schemas):
        """Each schema's text as Java's clients send it to a registry."""
        return [datum.json for datum in self._ask({"print": schema} for schema in schemas)]

    def compile_idl(self, paths):
        """For each file, its schemas' text by full name, the main one's by ""; or else an error."""
        data = self._ask({"idl": str(path)} for path in paths)
        return [datum.error or json.loads(datum.json) for datum in data]

    def read_containers(self, paths):
        """The records of these container files, one file after another."""
        return self._ask({"container": str(path)} for path in paths)

    def _ask(self, requests):
        java = subprocess.run(
            ["java", "-XX:TieredStopAtLevel=1", "-cp", self._classpath, "AvroOracle.java"],
            cwd=ROOT / "tests/java",
            input="\n".join(map(json.dumps, requests)).encode(),
            capture_output=True,
        )
        assert java.returncode == 0, java.stderr.decode()
        return [_datum(**json.loads(line)) for line in java.stdout.splitlines()]


def _datum(body=None, **texts):
    return Datum(None if body is None else bytes.fromhex(body), **texts)
