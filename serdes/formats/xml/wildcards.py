"""The types of `xs:any`, whose element is given as XML text, and of `xs:anyAttribute`."""

from contextlib import suppress

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.bounds import Bound, passing
from wiretag.serdes.formats.by_name.model import Field, Items, Record, Scalar, Type
from wiretag.serdes.formats.xml.parsing import XSI, Element, in_utf8, joined, parse, split
from wiretag.serdes.formats.xml.simple_types import accepts, builtin
from wiretag.serdes.values.value_type import ScalarType

_TEXT = ScalarType(str)
_OF_DECLARATIONS = "http://www.w3.org/2000/xmlns/"


def element(node: Element, target: str | None) -> Type:
    allowed, namespace = _namespaces(node, target)

    def fits(text: str) -> bool:
        with suppress(ValueFault):
            return bool(allowed.holds(split(str(parse(in_utf8(text)).tag))[0]))
        return False

    demand = f"be one XML element, and {allowed.demand}"
    bound = passing(demand, fits, lambda random: f'<extra xmlns="{namespace}"/>')
    return Scalar("xs:any", _TEXT, bounds=(bound,))


def attributes(node: Element, target: str | None) -> Type:
    allowed, example = _namespaces(node, target)

    def fits(name: str) -> bool:
        namespace, local = split(name)
        is_name = joined(namespace, local.strip()) == name and accepts(builtin("NCName"), local)
        is_reserved = name == "xmlns" or namespace in (_OF_DECLARATIONS, split(XSI)[0])
        return is_name and not is_reserved and bool(allowed.holds(namespace))

    demand = f"be a name such as {{namespace}}name, and {allowed.demand}"
    bound = passing(demand, fits, lambda random: joined(example, f"a{random.randrange(10**6)}"))
    name, value = Scalar("a name", _TEXT, bounds=(bound,)), builtin("string")
    pair = Record("attribute", wire=None)
    pair.define([Field("name", name, key="name"), Field("value", value, key="value")])
    return Items("xs:anyAttribute", pair, is_repetition=True)


def _namespaces(node: Element, target: str | None) -> tuple[Bound, str]:
    """The bound on a namespace, and one that keeps to it."""
    words = node.get("namespace", "##any").split()
    if words == ["##any"]:
        return passing("be in any namespace", lambda namespace: True), "urn:extra"
    if words == ["##other"]:
        demand = f"be in a namespace other than {target or 'none'}"
        return passing(demand, lambda namespace: namespace not in ("", target)), "urn:extra"
    listed = [{"##targetNamespace": target or "", "##local": ""}.get(w, w) for w in words]
    demand = f"be in one of the namespaces {listed}"
    return passing(demand, listed.__contains__), next(iter(listed), "")
