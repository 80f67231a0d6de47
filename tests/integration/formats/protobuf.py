from datetime import UTC, datetime, timedelta

from wiretag import Protobuf

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIELDS = {
    "id": "int64 id = 1;",
    "note": "optional string note = 2;",
    "currency": "string currency = 3;",
    "status": "Status status = 4;",
    "placed": "google.protobuf.Timestamp placed = 5;",
    "counts": "repeated sint32 counts = 6;",
}


class ProtobufOrders:
    """Version 2 adds a field and a symbol. Version 3 adds a field and drops one."""

    def schema(self, version):
        return Protobuf(f"""
            syntax = "proto3";
            package shop;
            import "google/protobuf/timestamp.proto";
            message Order {{ {" ".join(FIELDS[name] for name in self.written(version, 0))} }}
            enum Status {{ UNKNOWN = 0; NEW = 1; PAID = 2; {"HELD = 3;" if version > 1 else ""} }}
        """)

    def written(self, version, n):
        order = {
            "id": n,
            "note": f"note {n}" if n % 3 else None,
            "currency": "SEK",
            "status": ["NEW", "PAID", "HELD"][n % (2 if version == 1 else 3)],
            "placed": EPOCH + timedelta(days=20_000, milliseconds=n),
            "counts": [n, -n],
        }
        absent = {1: {"currency", "placed"}, 2: {"placed"}, 3: {"note"}}[version]
        return {name: value for name, value in order.items() if name not in absent}

    def read(self, reader, writer, n):
        order = {"note": None, "currency": "", "placed": None} | self.written(writer, n)
        if reader == 1 and order["status"] == "HELD":
            order["status"] = 3
        return {name: order[name] for name in self.written(reader, n)}


FORMATS = {"protobuf": ProtobufOrders()}
