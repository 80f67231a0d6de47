"""Avro's logical types: what each annotates, and what it means."""

import math
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple


class Logical(NamedTuple):
    """A logical type, with its unit or its precision and scale."""

    name: str
    meaning: str
    """Types of one meaning can be read as each other."""
    per_second: int = 0
    precision: int = 0
    scale: int = 0

    def __str__(self) -> str:
        return f"decimal({self.precision}, {self.scale})" if self.name == "decimal" else self.name


_TICKS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
_ANNOTATED: dict[tuple[str, str, int | None], Logical] = {
    (logical.name, kind, size): logical
    for logical, kind, size in [
        (Logical("uuid", "uuid"), "string", None),
        (Logical("uuid", "uuid"), "fixed", 16),
        (Logical("duration", "duration"), "fixed", 12),
        (Logical("big-decimal", "amount"), "bytes", None),
        (Logical("date", "date", 1), "int", None),
        (Logical("time-millis", "time", 10**3), "int", None),
        (Logical("time-micros", "time", 10**6), "long", None),
        *(
            (Logical(f"{meaning}-{unit}", meaning, per_second), "long", None)
            for meaning in ("timestamp", "local-timestamp")
            for unit, per_second in _TICKS.items()
        ),
    ]
}


def logical_type(node: dict[str, Any], kind: str, size: int | None = None) -> Logical | None:
    """None also where it is unknown or invalid: the specification has those ignored."""
    name = node.get("logicalType")
    if name != "decimal":
        return _ANNOTATED.get((name, kind, size)) if isinstance(name, str) else None
    precision, scale = node.get("precision"), node.get("scale", 0)
    if kind not in ("bytes", "fixed") or type(precision) is not int or type(scale) is not int:
        return None
    most = 2**31 - 1 if size is None else min(2**31 - 1, (8 * size - 1) * math.log10(2))
    if not (0 < precision <= most and 0 <= scale <= precision):
        return None
    return Logical("decimal", "amount", precision=precision, scale=scale)


def near_miss(name: str) -> str | None:
    """The logical type of which `name` looks like a misspelling."""
    known = {"decimal", *(each for each, _, _ in _ANNOTATED)}
    close = get_close_matches(name[:100].lower().replace("_", "-"), known, n=1, cutoff=0.9)
    return close[0] if close and name not in known else None


_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_BY_CONNECT_NAME = {
    name: Logical(name, meaning, per_second)
    for name, meaning, per_second in [
        (f"{_CONNECT}Date", "date", 1),
        (f"{_CONNECT}Time", "time", 10**3),
        (f"{_CONNECT}Timestamp", "timestamp", 10**3),
        (f"{_DEBEZIUM}Date", "date", 1),
        (f"{_DEBEZIUM}Year", "year", 1),
        *(
            (f"{_DEBEZIUM}{prefix}{meaning.title()}", meaning, per_second)
            for meaning in ("time", "timestamp", "duration")
            for prefix, per_second in (("", 10**3), ("Micro", 10**6), ("Nano", 10**9))
        ),
    ]
}


_BY_NAME_OF_TEXT = {
    _DEBEZIUM + name: Logical(_DEBEZIUM + name, meaning)
    for name, meaning in [
        ("IsoDate", "date"),
        ("IsoTimestamp", "timestamp"),
        ("ZonedTimestamp", "timestamp"),
    ]
}


def connect_type(node: dict[str, Any], kind: str) -> Logical | None:
    """What Kafka Connect's `connect.name` says that a plain number, text or bytes stand for."""
    name, parameters = node.get("connect.name"), node.get("connect.parameters")
    if kind in ("int", "long") and isinstance(name, str):
        return _BY_CONNECT_NAME.get(name)
    if kind == "string" and isinstance(name, str):
        return _BY_NAME_OF_TEXT.get(name)
    if kind == "bytes" and name == f"{_CONNECT}Decimal" and isinstance(parameters, dict):
        with suppress(ValueError):
            return Logical(name, "amount", scale=int(str(parameters.get("scale"))))
    return None
