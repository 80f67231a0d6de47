from wiretag import Csv

COLUMNS = {
    "id": {"type": "integer"},
    "note": {"type": ["string", "null"]},
    "currency": {"type": "string", "default": "EUR"},
    "price": {"type": "number"},
}
ORDERS = {1: ["id", "note"], 2: ["id", "currency", "note"], 3: ["price", "currency", "id"]}


class CsvOrders:
    """Version 2 adds a column in the middle. Version 3 adds one, drops one and moves the rest."""

    def schema(self, version):
        columns = {name: COLUMNS[name] for name in ORDERS[version]}
        return Csv({"title": "shop.Order", "properties": columns, "required": ["id"]})

    def written(self, version, n):
        note = [None, "", f'a "note",\r\n{n}'][n % 3]
        order = {"id": n, "note": note, "currency": "SEK", "price": n + 0.5}
        return {name: order[name] for name in ORDERS[version]}

    def read(self, reader, writer, n):
        order = {
            name: each for name, each in self.written(writer, n).items() if name in ORDERS[reader]
        }
        if reader > 1:
            order.setdefault("currency", "EUR")
        return order


FORMATS = {"csv": CsvOrders()}
