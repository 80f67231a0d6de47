from decimal import Decimal

from wiretag import Xml

NOTE = '<element name="note" type="string" minOccurs="0"/>'
SIZES = '<element name="sizes" type="short" minOccurs="0" maxOccurs="unbounded"/>'
CURRENCY = '<attribute name="currency" type="string" default="EUR"/>'


class XmlOrders:
    """Version 2 adds an attribute. Version 3 adds a repeated element, and drops an element."""

    def schema(self, version):
        return Xml(f"""<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:shop">
            <element name="Order"><complexType><sequence>
                <element name="id" type="long"/> {SIZES if version == 3 else NOTE}
                <element name="total" type="decimal"/>
            </sequence>{CURRENCY * (version > 1)}</complexType></element></schema>""")

    def written(self, version, n):
        order = {
            "id": n,
            "note": [None, "", f" <note> {n}\r\n"][n % 3],
            "sizes": [n % 100] * (n % 3),
            "total": Decimal(f"{n}.50"),
            "currency": "SEK",
        }
        absent = {1: {"currency", "sizes"}, 2: {"sizes"}, 3: {"note"}}[version]
        return {name: value for name, value in order.items() if name not in absent}

    def read(self, reader, writer, n):
        order = {"note": None, "currency": "EUR", "sizes": []} | self.written(writer, n)
        return {name: order[name] for name in self.written(reader, n)}


FORMATS = {"xml": XmlOrders()}
