"""Chooses the logical type that a generated class asks for, in place of one of Kafka Connect's."""

from wiretag.serdes.formats.avro.logical_types import logical_type
from wiretag.serdes.formats.avro.model import Type

_ASKED = {
    "org.apache.kafka.connect.data.Date": ("int", "date"),
    "org.apache.kafka.connect.data.Time": ("int", "time-millis"),
    "org.apache.kafka.connect.data.Timestamp": ("long", "timestamp-millis"),
    "io.debezium.time.Date": ("int", "date"),
    "io.debezium.time.IsoDate": ("int", "date"),
    "io.debezium.time.Time": ("int", "time-millis"),
    "io.debezium.time.MicroTime": ("long", "time-micros"),
    # These two come from columns that have no time zone.
    "io.debezium.time.Timestamp": ("long", "local-timestamp-millis"),
    "io.debezium.time.MicroTimestamp": ("long", "local-timestamp-micros"),
    "io.debezium.time.IsoTimestamp": ("long", "timestamp-micros"),
    "io.debezium.time.ZonedTimestamp": ("long", "timestamp-micros"),
    "io.debezium.data.VariableScaleDecimal": ("bytes", "big-decimal"),
}


def asked_for(kind: Type) -> Type:
    """The type itself, if there is none. Python's classes do not hold nanoseconds."""
    if kind.connect is None or kind.connect.name not in _ASKED:
        return kind
    underlying, name = _ASKED[kind.connect.name]
    return Type(underlying, logical_type({"logicalType": name}, underlying))


def is_timedelta(kind: Type) -> bool:
    name = kind.connect.name if kind.connect else None
    return name == "io.debezium.time.MicroDuration" and kind.kind == "long"
