import platform
import sys
from importlib import import_module

from benchmarks.timing import print_table

SUITES = {
    "avro": "Avro",
    "forwarding": "Avro relay",
    "protobuf": "Protobuf",
    "thrift": "Thrift",
    "json_schema": "JSON Schema",
    "messagepack": "MessagePack",
    "typed": "Avro with classes",
}

print(f"{platform.python_implementation()} {platform.python_version()}, {platform.machine()}.")
print("Each peer's figure is its time as a multiple of wiretag's.")
for suite in sys.argv[1:] or SUITES:
    print_table(SUITES[suite], import_module(f"benchmarks.{suite}").races())
