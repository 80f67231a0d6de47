import platform
import sys
from importlib import import_module

import pytest

from benchmarks.timing import print_table

RACES = {
    "avro": "Avro",
    "forwarding": "Avro relay",
    "typed": "Avro with classes",
    "encryption": "Avro, encrypted",
    "protobuf": "Protobuf",
    "thrift": "Thrift",
    "json_schema": "JSON Schema",
    "own_json": "A model's own JSON",
    "messagepack": "MessagePack",
    "csv_rows": "CSV",
    "xml_documents": "XML",
    "asn1": "ASN.1",
}
REPORTS = ["arrow", "protobuf_arrow", "evolutions", "sizes", "brokers", "kafka_overhead"]

print(f"{platform.python_implementation()} {platform.python_version()}, {platform.machine()}.")
print("Each peer's figure is its time as a multiple of wiretag's.")
for suite in sys.argv[1:] or [*RACES, *REPORTS]:
    module = import_module(f"benchmarks.{suite}")
    try:
        print_table(RACES[suite], module.races()) if suite in RACES else module.report()
    except pytest.skip.Exception as reason:
        print(f"Left out: {reason}")
