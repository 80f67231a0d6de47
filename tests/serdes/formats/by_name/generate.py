"""Random pairs of versions, as XSDs and as ASN.1 modules.

A version is drawn from the same seed as the one before it, but some of its choices differ.
"""

from random import Random

from tests.serdes.formats.asn1.helpers import module
from tests.serdes.formats.xml.helpers import element, restriction, xsd
from wiretag import Asn1, Xml

XML_SCALARS = [
    ["int", "long", "decimal", restriction("int", ("minInclusive", 0), ("maxExclusive", 9))],
    [
        "string",
        "token",
        restriction("string", ("maxLength", 3)),
        restriction("string", ("pattern", "[a-c]+")),
    ],
    [
        restriction("string", *(("enumeration", each) for each in symbols))
        for symbols in ("ab", "abc")
    ],
    ["boolean"],
    ["date"],
    ["hexBinary"],
    ['<simpleType><list itemType="%s"/></simpleType>' % each for each in ("short", "int")],  # noqa: UP031
]
ASN1_SCALARS = [
    [
        "INTEGER",
        "INTEGER (0..200)",
        "INTEGER (0..255)",
        "INTEGER (-70000..9)",
        "INTEGER (1..8, ...)",
    ],
    ["IA5String", "IA5String (SIZE (1..4))", 'IA5String (FROM ("a".."f"))', "UTF8String"],
    ["ENUMERATED { a, b, ... }", "ENUMERATED { a, b, ..., c }", "ENUMERATED { b, a }"],
    ["OCTET STRING", "OCTET STRING (SIZE (2))", "OCTET STRING (SIZE (0..3))"],
    ["BIT STRING", "BIT STRING (SIZE (9))"],
    ["BOOLEAN"],
    ["OBJECT IDENTIFIER"],
]


class Versions:
    def __init__(self, seed, is_newer):
        self._seed, self._is_newer = seed, is_newer

    def fixed(self, place, options):
        return Random(f"{self._seed} {place}").choice(options)

    def pick(self, place, options):
        is_changed = self._is_newer and Random(f"{self._seed} {place} changed").random() < 0.08
        return self.fixed(f"{place} again" if is_changed else place, options)

    def names(self, place):
        return [place + each for each in "abcd" if self.pick(place + each, [True, True, False])]

    def xml(self, place="", depth=2):
        attributes = "".join(
            f'<attribute name="{name}" type="{self.pick(name + "t", ["int", "long"])}" '
            + self.pick(name + "u", ["", "", 'use="required"', 'default="1"', 'default="2"'])
            + "/>"
            for name in self.names(place + "x")[:2]
        )
        return f"<complexType>{self._group(place, depth)}{attributes}</complexType>"

    def _group(self, place, depth, most=(1, 1, 1, "unbounded")):
        kind = self.pick(place + "k", ["sequence", "sequence", "choice"])
        parts = "".join(self._particle(name, depth) for name in self.names(place) or [place + "e"])
        low, high = self.pick(place + "l", [1, 1, 0]), self.pick(place + "h", most)
        return f'<{kind} minOccurs="{low}" maxOccurs="{high}">{parts}</{kind}>'

    def _particle(self, name, depth):
        shape = self.fixed(name + "s", ["scalar", "scalar", *["record", "group"] * bool(depth)])
        if shape == "group":
            return self._group(name, depth - 1, [1])
        kind = self.xml(name, depth - 1) if shape == "record" else self._scalar(name, XML_SCALARS)
        low, high = self.pick(name + "l", [0, 1]), self.pick(name + "h", [1, 1, 1, 3, "unbounded"])
        # xmlschema would ask a nil element for its required attributes.
        nillable = self.pick(name + "n", ["", "", 'nillable="true"']) * (shape == "scalar")
        return element(name, kind, low, high, nillable)

    def _scalar(self, name, families):
        return self.pick(name + "t", self.fixed(name + "f", families))

    def asn1(self, place="", depth=2, kind="SEQUENCE"):
        def components(names):
            return [self._component(name, depth, kind) for name in names]

        parts = components(self.names(place + "r")[:3] or [place + "e"])
        if self.pick(place + "m", [True, True, False]):
            parts += [
                "...",
                *components(place + each for each in "uvw"[: self.pick(place + "n", range(4))]),
            ]
        return f"{kind} {{ {', '.join(parts)} }}"

    def _component(self, name, depth, within):
        shape = self.fixed(name + "s", ["scalar", "scalar", *["SEQUENCE", "CHOICE"] * bool(depth)])
        kind = (
            self._scalar(name, ASN1_SCALARS)
            if shape == "scalar"
            else self.asn1(name, depth - 1, shape)
        )
        if self.fixed(name + "l", [False, False, True]):
            kind = f"SEQUENCE {self.pick(name + 'z', ['', '(SIZE (1..3))'])} OF {kind}"
        defaults = ["DEFAULT 1", "DEFAULT 2"] * (
            kind.startswith("INTEGER") and name[-1] not in "uvw"
        )
        presence = ["OPTIONAL"] if name[-1] in "uvw" else ["", "OPTIONAL", *defaults]
        return f"{name} {kind} {self.pick(name + 'o', presence) * (within != 'CHOICE')}"


def version(form, seed, is_newer):
    drawn = Versions(seed, is_newer)
    if form == "xml":
        return Xml(xsd(f'<element name="R">{drawn.xml()}</element>'))
    return Asn1(module(f"R ::= {drawn.asn1()}"), "R", form)
