from wiretag import JsonSchema

TEXT = {"type": "string"}


class JsonOrders:
    """Closed objects. Version 2 adds a property. Version 3 adds one inside, and drops one."""

    form = JsonSchema
    receipt = TEXT

    def schema(self, version):
        line = {"sku": TEXT} | ({"count": {"type": "integer", "default": 1}} if version > 2 else {})
        properties = {
            "id": {"type": "integer"},
            "receipt": self.receipt,
            "lines": {"type": "array", "items": _closed(line, "sku")},
            "note": TEXT,
            "currency": TEXT | {"default": "EUR"},
        }
        known = {name: properties[name] for name in self.written(version, 0)}
        return self.form({"title": "shop.Order", **_closed(known, "id")})

    def written(self, version, n):
        order = {
            "id": n,
            "receipt": self.receipt_for(n),
            "lines": [{"sku": f"sku {n}"} | ({"count": n} if version > 2 else {})],
            "note": f"note {n}",
            "currency": "SEK",
        }
        absent = {1: "currency", 2: None, 3: "note"}[version]
        return {name: value for name, value in order.items() if name != absent}

    def read(self, reader, writer, n):
        known = self.written(reader, n)
        order = {name: value for name, value in self.written(writer, n).items() if name in known}
        order["lines"] = [{"sku": f"sku {n}"}]
        if reader > 2:
            order["lines"][0]["count"] = n if writer > 2 else 1
        if reader > 1:
            order.setdefault("currency", "EUR")
        return order

    def receipt_for(self, n):
        return f"receipt {n}"


def _closed(properties, required):
    closed = {"required": [required], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


FORMATS = {"json_schema": JsonOrders()}
