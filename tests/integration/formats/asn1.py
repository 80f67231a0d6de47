from wiretag import Asn1

ADDITIONS = [
    ', currency IA5String (SIZE (3)) DEFAULT "EUR"',
    ", sizes SEQUENCE OF INTEGER DEFAULT {}",
]


class Asn1Orders:
    """Version 2 adds a component and a symbol, and is UPER. Version 3 adds another, and is OER."""

    def schema(self, version):
        text = f"""Shop DEFINITIONS AUTOMATIC TAGS ::= BEGIN
            Order ::= SEQUENCE {{
                id INTEGER (0..MAX), note UTF8String OPTIONAL,
                status ENUMERATED {{ new, paid, ... {", held" * (version > 1)} }},
                ... {"".join(ADDITIONS[: version - 1])} }} END"""
        return Asn1(text, encoding=["der", "uper", "oer"][version - 1])

    def written(self, version, n):
        order = {
            "id": n,
            "note": f"note {n}" if n % 3 else None,
            "status": ["new", "paid", "held"][n % (2 if version == 1 else 3)],
            "currency": "SEK",
            "sizes": [n % 100],
        }
        return dict(list(order.items())[: 2 + version])

    def read(self, reader, writer, n):
        order = {"currency": "EUR", "sizes": []} | self.written(writer, n)
        if reader == 1 and order["status"] == "held":
            order["status"] = 2
        return {name: order[name] for name in self.written(reader, n)}


FORMATS = {"asn1": Asn1Orders()}
