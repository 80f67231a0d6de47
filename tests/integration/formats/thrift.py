from wiretag import Thrift

FIELDS = {
    "id": "1: required i64 id",
    "note": "2: optional string note",
    "currency": '4: string currency = "EUR"',
    "status": "3: Status status",
    "sizes": "5: list<i16> sizes = []",
}


class ThriftOrders:
    """Version 2 adds a field and a symbol. Version 3 adds a field, drops one, and is binary."""

    def schema(self, version):
        symbols = "NEW, PAID" if version == 1 else "NEW, PAID, HELD"
        fields = ", ".join(FIELDS[name] for name in self.written(version, 0))
        idl = f"namespace * shop enum Status {{ {symbols} }} struct Order {{ {fields} }}"
        return Thrift(idl, protocol="binary" if version == 3 else "compact")

    def written(self, version, n):
        order = {
            "id": n,
            "note": f"note {n}" if n % 3 else None,
            "currency": "SEK",
            "status": ["NEW", "PAID", "HELD"][n % (2 if version == 1 else 3)],
            "sizes": [n % 100],
        }
        absent = {1: {"currency", "sizes"}, 2: {"sizes"}, 3: {"note"}}[version]
        return {name: value for name, value in order.items() if name not in absent}

    def read(self, reader, writer, n):
        order = {"note": None, "currency": "EUR", "sizes": []} | self.written(writer, n)
        if reader == 1 and order["status"] == "HELD":
            order["status"] = 2
        return {name: order[name] for name in self.written(reader, n)}


FORMATS = {"thrift": ThriftOrders()}
