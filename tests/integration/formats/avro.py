from datetime import UTC, datetime, timedelta
from decimal import Decimal

from wiretag import Avro

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class AvroOrders:
    """Version 2 adds a field and a symbol. Version 3 adds a field and drops one."""

    def schema(self, version):
        symbols = ["UNKNOWN", "NEW", "PAID", "HELD"][: 3 if version == 1 else 4]
        status = {"type": "enum", "name": "Status", "symbols": symbols, "default": "UNKNOWN"}
        money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
        instant = {"type": "long", "logicalType": "timestamp-millis"}
        fields = [
            {"name": "id", "type": "long"},
            {"name": "note", "type": ["null", "string"], "default": None},
            {"name": "currency", "type": "string", "default": "EUR"},
            {"name": "status", "type": status},
            {"name": "placed", "type": instant, "default": 0},
            {"name": "total", "type": money},
        ]
        fields = [field for field in fields if field["name"] in self.written(version, 0)]
        return Avro({"type": "record", "name": "shop.Order", "fields": fields})

    def written(self, version, n):
        order = {
            "id": n,
            "note": f"note {n}" if n % 3 else None,
            "currency": "SEK",
            "status": ["NEW", "PAID", "HELD"][n % (2 if version == 1 else 3)],
            "placed": EPOCH + timedelta(days=20_000, milliseconds=n),
            "total": Decimal(n).scaleb(-2),
        }
        absent = {1: {"currency", "placed"}, 2: {"placed"}, 3: {"note"}}[version]
        return {name: value for name, value in order.items() if name not in absent}

    def read(self, reader, writer, n):
        order = {"note": None, "currency": "EUR", "placed": EPOCH} | self.written(writer, n)
        if reader == 1 and order["status"] == "HELD":
            order["status"] = "UNKNOWN"
        return {name: order[name] for name in self.written(reader, n)}


FORMATS = {"avro": AvroOrders()}
