"""Shorthand for XSDs."""

import json

import xmlschema

from tests.serdes.formats.stream import Stream
from wiretag import Xml

NIL = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"'


def xsd(body, more=""):
    return f'<schema xmlns="http://www.w3.org/2001/XMLSchema" {more}>{body}</schema>'


def complex_type(content, others=""):
    return Xml(
        xsd(f'<element name="R"><complexType>{content}</complexType></element>{others}'), "R"
    )


def elements(content, others=""):
    return complex_type(f"<sequence>{content}</sequence>", others)


def attributes(**types):
    return complex_type("".join(f'<attribute name="{n}" type="{t}"/>' for n, t in types.items()))


def element(name, kind, low=1, high=1, more=""):
    """`kind` is a type's name, or its definition."""
    start = f'<element name="{name}" minOccurs="{low}" maxOccurs="{high}" {more}'
    return f"{start}>{kind}</element>" if kind.startswith("<") else f'{start} type="{kind}"/>'


def restriction(base, *facets):
    inside = "".join(f'<{facet} value="{value}"/>' for facet, value in facets)
    return f'<simpleType><restriction base="{base}">{inside}</restriction></simpleType>'


def one_field(written, read=None):
    return Stream(*(elements(element("x", each)) for each in (written, read or written)))


def oracle(schema):
    [file] = json.loads(schema.text)["x-xsd"]["files"]
    return xmlschema.XMLSchema(file["xsd"])
