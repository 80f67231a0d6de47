"""The formats' public names, for type checkers. At run time `wiretag` finds them in the table."""

from wiretag.serdes.formats.asn1 import Asn1 as Asn1
from wiretag.serdes.formats.avro import Avro as Avro, Duration as Duration
from wiretag.serdes.formats.csv import Csv as Csv
from wiretag.serdes.formats.json_schema import JsonSchema as JsonSchema
from wiretag.serdes.formats.messagepack import MessagePack as MessagePack
from wiretag.serdes.formats.protobuf import Protobuf as Protobuf
from wiretag.serdes.formats.thrift import Thrift as Thrift
from wiretag.serdes.formats.xml import Xml as Xml
